"""SpERT's JSON: a sentence's tokens, entities by token offset, and relations by entity index."""

from collections.abc import Iterator
from typing import Any, ClassVar

from .json_records import JsonFormat, Part
from .record import Record, tokenised_record


class _Entity(Part):
    type: str
    start: int
    end: int


class _Relation(Part):
    type: str
    head: int
    tail: int


class Spert(JsonFormat):
    name: ClassVar[str] = "spert"

    tokens: list[str]
    entities: list[_Entity]
    relations: list[_Relation] | None = None

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "tokens" in value and "entities" in value

    def records(self, place: str) -> Iterator[Record]:
        record = tokenised_record(place, [self.tokens])
        record.mentions = [record.token_mention(e.start, e.end, e.type) for e in self.entities]
        record.relations_annotated = self.relations is not None
        at = dict(enumerate(record.mentions))
        for rel in self.relations or []:
            record.link(at.get(rel.head), at.get(rel.tail), rel.type)
        yield record
