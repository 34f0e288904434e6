"""Prodigy's `rel.manual` export. Character offsets are used, since `token_end` varies."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from .json_records import JsonFormat, Part
from .native import Entity
from .record import Mention, Record


class _Relation(Part):
    label: str | None = None
    head: int | None = None
    child: int | None = None
    head_span: Entity | None = None
    child_span: Entity | None = None


class _Token(Part):
    start: int
    end: int


class Prodigy(JsonFormat):
    name: ClassVar[str] = "prodigy"
    repeats: ClassVar[bool] = True

    text: str
    answer: str | None = None
    view: str | None = Field(None, alias="_view_id")
    spans: list[Entity] = []
    relations: list[_Relation] | None = None
    tokens: list[_Token] = []

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "text" in value and ("spans" in value or "answer" in value)

    def records(self, place: str) -> Iterator[Record]:
        record = Record(place, self.text, [span.mention() for span in self.spans])
        if self.answer is None:
            record.status = "unknown"
        elif self.answer.strip().lower() != "accept":
            record.unusable = f"the answer is {self.answer!r}"
        record.relations_annotated = bool(self.relations) or self._asked_for_relations()
        for rel in self.relations or []:
            head = self._argument(record, rel.head_span, rel.head)
            record.link(head, self._argument(record, rel.child_span, rel.child), rel.label)
        yield record

    def _asked_for_relations(self) -> bool:
        if self.view in ("ner", "ner_manual", "spans", "spans_manual"):
            return False
        return self.relations is not None or self.view == "relations"

    def _argument(self, record: Record, span: Entity | None, token: int | None) -> Mention | None:
        """Find an argument among the spans. A bare token can be one too."""
        if span is not None:
            mention = span.mention()
            found = [m for m in record.mentions if m[:2] == mention[:2]]
        elif token is not None and 0 <= token < len(self.tokens):
            mention = Mention(self.tokens[token].start, self.tokens[token].end)
            found = [m for m in record.mentions if m.start <= mention.start < m.end]
        else:
            return None
        if not found:
            record.mentions.append(mention)
        return found[0] if found else mention
