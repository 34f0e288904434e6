"""doccano's JSON Lines with relations: entities have ids, and relations refer to them."""

from collections.abc import Iterator
from typing import Any, ClassVar

from ...errors import require
from .json_records import JsonFormat, Part
from .record import Mention, Record


class _Entity(Part):
    id: str
    label: str
    start_offset: int
    end_offset: int


class _Relation(Part):
    from_id: str
    to_id: str
    type: str | None = None


class Doccano(JsonFormat):
    name: ClassVar[str] = "doccano"
    repeats: ClassVar[bool] = True

    text: str
    entities: list[_Entity]
    relations: list[_Relation] | None = None

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "text" in value and "entities" in value and "tokens" not in value

    def records(self, place: str) -> Iterator[Record]:
        record = Record(place, self.text, browser_offsets=True, status="unknown")
        record.relations_annotated = self.relations is not None
        by_id: dict[str, Mention] = {}
        for entity in self.entities:
            mention = Mention(entity.start_offset, entity.end_offset, entity.label)
            require(
                by_id.setdefault(entity.id, mention) == mention,
                f"{place}: two entities have the id {entity.id}. Give each its own.",
            )
            record.mentions.append(mention)
        for rel in self.relations or []:
            record.link(by_id.get(rel.from_id), by_id.get(rel.to_id), rel.type)
        yield record
