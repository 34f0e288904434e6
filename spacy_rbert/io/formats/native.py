"""Our own JSON Lines: a text, its entities and its relations, by character offset."""

from collections.abc import Iterator
from typing import Any, ClassVar

from spacy.tokens import Doc

from ...doc.entities import entity_spans
from ...doc.relation import get_rels, span_to_dict
from .json_records import JsonFormat, Part
from .record import UNTYPED, Mention, Record


class Entity(Part):
    start: int
    end: int
    label: str | None = None
    text: str | None = None
    kb_id: str = ""

    def mention(self) -> Mention:
        return Mention(self.start, self.end, self.label or UNTYPED, self.text, self.kb_id)


class _Relation(Part):
    head: Entity
    tail: Entity
    label: str


class Native(JsonFormat):
    name: ClassVar[str] = "jsonl"

    text: str
    ents: list[Entity]
    rels: list[_Relation] | None = None

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "ents" in value or "rels" in value

    def records(self, place: str) -> Iterator[Record]:
        record = Record(
            place, self.text, [entity.mention() for entity in self.ents], exact_offsets=True
        )
        record.relations_annotated = self.rels is not None
        if not self.ents:  # A script writes the same for a text that nobody has looked at.
            record.status = "submitted"
        at = {(mention.start, mention.end): mention for mention in record.mentions}
        for rel in self.rels or []:
            head, tail = (at.get((arg.start, arg.end)) for arg in (rel.head, rel.tail))
            record.link(head, tail, rel.label)
        yield record


def to_native(doc: Doc, spans_key: str | None = None) -> dict[str, Any]:
    """Write a Doc as a record that `convert` reads back."""
    ents = [span_to_dict(span) for span in entity_spans(doc, spans_key)]
    return {"text": doc.text, "ents": ents, "rels": list(get_rels(doc))}
