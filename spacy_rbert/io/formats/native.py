"""Our own JSON Lines: a text, its entities, and its relations or facts, by character offset."""

from collections.abc import Iterator
from typing import Any, ClassVar

from spacy.tokens import Doc

from ...doc.entities import Offsets, entity_spans
from ...doc.relation import get_rels
from ...doc.stored import span_to_dict
from .json_records import JsonFormat, Part
from .record import UNTYPED, Group, Mention, Record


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


class _Concept(Part):
    kb_id: str = ""
    mentions: list[Entity] = []
    concept: int | None = None
    """Its place in the record's `concepts`, as `extract` writes it."""


class _Fact(Part):
    head: str | _Concept
    tail: str | _Concept
    label: str


class Native(JsonFormat):
    name: ClassVar[str] = "jsonl"

    text: str
    ents: list[Entity]
    rels: list[_Relation] | None = None
    facts: list[_Fact] | None = None
    concepts: list[_Concept] = []

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "ents" in value or "rels" in value or "facts" in value

    def records(self, place: str) -> Iterator[Record]:
        record = Record(
            place, self.text, [entity.mention() for entity in self.ents], exact_offsets=True
        )
        record.relations_annotated = self.rels is not None or self.facts is not None
        if not self.ents:  # A script writes the same for a text that nobody has looked at.
            record.status = "submitted"
        at = {(mention.start, mention.end): mention for mention in record.mentions}
        for rel in self.rels or []:
            head, tail = (at.get((arg.start, arg.end)) for arg in (rel.head, rel.tail))
            record.link(head, tail, rel.label)
        by_id = record.groups_by_id() if self.facts else {}
        for fact in self.facts or []:
            one, other = (self._group(arg, at, by_id) for arg in (fact.head, fact.tail))
            record.link_concepts(one, other, fact.label)
        yield record

    def _group(
        self, given: str | _Concept, at: dict[Offsets, Mention], by_id: dict[str, Group]
    ) -> Group:
        concept = _Concept(kb_id=given) if isinstance(given, str) else given
        if concept.concept in range(len(self.concepts)):
            concept = self.concepts[concept.concept or 0]
        places = [(mention.start, mention.end) for mention in concept.mentions]
        if places:
            return Group(tuple(at[place] for place in places if place in at), concept.kb_id)
        return by_id.get(concept.kb_id, Group((), concept.kb_id))


def to_native(doc: Doc, spans_key: str | None = None) -> dict[str, Any]:
    """Write a Doc as a record that `convert` reads back."""
    ents = [span_to_dict(span) for span in entity_spans(doc, spans_key)]
    return {"text": doc.text, "ents": ents, "rels": list(get_rels(doc))}
