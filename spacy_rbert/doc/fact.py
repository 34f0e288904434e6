"""`Fact`, and the `doc._.facts` extension, which reads facts off a Doc's relations and entities."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from spacy.tokens import Doc, Span

from ..errors import require
from .concepts import Concept, group_mentions
from .entities import entity_spans, in_text_order
from .relation import ReadOnly, Relation, get_rels, set_rels, symmetric_labels


class Fact(ReadOnly):
    """A labelled link from one concept to another, as a Doc's relations state it.

    It is also a read-only, JSON-ready dict.
    """

    __slots__ = ()

    def __init__(
        self, head: Concept, tail: Concept, label: str, evidence: Iterable[Relation]
    ) -> None:
        ranked = tuple(sorted(evidence, key=lambda rel: -rel.score))
        super().__init__(head=head, label=label, tail=tail, score=ranked[0].score, evidence=ranked)

    @property
    def head(self) -> Concept:
        return self["head"]

    @property
    def tail(self) -> Concept:
        return self["tail"]

    @property
    def label(self) -> str:
        return self["label"]

    @property
    def score(self) -> float:
        return self["score"]

    @property
    def evidence(self) -> tuple[Relation, ...]:
        """The relations that state the fact, the best first."""
        return self["evidence"]

    def __hash__(self) -> int:  # type: ignore[override]
        return hash((self.head, self.label, self.tail))

    def __repr__(self) -> str:
        link = f"{self.head.name!r} -{self.label}-> {self.tail.name!r}"
        return f"Fact({link}, score={self.score:.2f})"


def get_facts(doc: Doc) -> tuple[Fact, ...]:
    """Read a Doc's facts, in the order that its text first states them."""
    if not (rels := get_rels(doc)):
        return ()
    spans = _mentions(doc, rels)
    at = {(span.start, span.end): i for i, span in enumerate(spans)}
    pairs = [(at[r.head.start, r.head.end], at[r.tail.start, r.tail.end]) for r in rels]
    keys = group_mentions(doc, spans, apart=pairs)

    symmetric = symmetric_labels(doc)
    evidence: dict[tuple[Hashable, Hashable, str], list[Relation]] = {}
    for rel, (head, tail) in zip(rels, pairs, strict=True):
        link, mirrored = (keys[head], keys[tail], rel.label), (keys[tail], keys[head], rel.label)
        is_known = rel.label in symmetric and mirrored in evidence
        evidence.setdefault(mirrored if is_known else link, []).append(rel)

    mentions = defaultdict(list)
    for key, span in zip(keys, spans, strict=True):
        mentions[key].append(span)
    concepts = {key: Concept(mentions[key]) for key in {keys[i] for pair in pairs for i in pair}}
    return tuple(
        Fact(concepts[head], concepts[tail], label, stated)
        for (head, tail, label), stated in evidence.items()
    )


def set_facts(doc: Doc, facts: Iterable[Mapping[str, Any]]) -> None:
    """Replace a Doc's relations with the evidence of `Fact`s, or of their dicts from JSON."""
    facts = list(facts)
    require(
        all(isinstance(fact, Mapping) and fact.get("evidence") for fact in facts),
        "doc._.facts takes a list of facts with their evidence. To add one, add a Relation "
        "between two of its mentions to doc._.rels.",
    )
    set_rels(doc, [rel for fact in facts for rel in fact["evidence"]])


def _mentions(doc: Doc, rels: Iterable[Relation]) -> list[Span]:
    """List the relations' arguments and the other entities, from wherever those came."""
    arguments = [span for rel in rels for span in (rel.head, rel.tail)]
    entities = entity_spans(doc, None)
    elsewhere = set(map(_place, arguments)) - set(map(_place, entities))
    for name, group in doc.spans.items() if elsewhere else ():
        if not elsewhere.isdisjoint(map(_place, group)):
            entities += entity_spans(doc, name)
    return in_text_order(arguments + entities)


def _place(span: Span) -> tuple[int, int, int]:
    return span.start, span.end, span.label


Doc.set_extension("facts", getter=get_facts, setter=set_facts, force=True)
