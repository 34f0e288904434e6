"""The pairs of entities that a relation model judges."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Protocol

from spacy.tokens import Doc, Span

from .concepts import Grouping
from .entities import entity_spans
from .sentences import sentence_numbers

Pair = tuple[int, int]


class Suggester(Protocol):
    def __call__(self, doc: Doc, spans: Sequence[Span]) -> Iterable[Pair]:
        """Return the pairs to judge, as indices into `spans`, which are in text order."""


@dataclass(frozen=True)
class Candidates:
    """What the model gets for one Doc."""

    doc: Doc
    spans: Sequence[Span]
    named: Sequence[Span]
    """The same spans, with the labels that `entity_map` gives them."""
    types: Sequence[int]
    """For each span, its entity type's number from 1, or 0 for an unknown type."""
    pairs: Sequence[Pair]
    """Indices into `spans`, the lower first."""
    barred: Collection[int] = ()
    """The spans that are in no pair, for having a numeric type that the model does not know."""
    source: Doc | None = None
    """Another Doc of the same text, if that is the one that an upstream component encoded."""
    _shared: dict[str, Grouping] = field(default_factory=dict, compare=False, repr=False)
    """Copies that differ in their pairs or types share the work of grouping the spans."""

    @classmethod
    def all_pairs(cls, doc: Doc) -> "Candidates":
        """Take every pair of the Doc's entities, with no types."""
        spans = entity_spans(doc, None)
        return cls(doc, spans, spans, [0] * len(spans), list(combinations(range(len(spans)), 2)))

    @property
    def concepts(self) -> Grouping:
        if not self._shared:
            self._shared["concepts"] = Grouping(self.doc, self.spans)
        return self._shared["concepts"]

    @cached_property
    def sentence_of(self) -> list[int]:
        return sentence_numbers(self.doc)

    @cached_property
    def _indices(self) -> dict[Pair, int]:
        return {(span.start_char, span.end_char): i for i, span in enumerate(self.spans)}

    def index(self, span: Span) -> int:
        """Find the entity with a span's character offsets. Returns -1 if there is none."""
        return self._indices.get((span.start_char, span.end_char), -1)


def distance(first: Span, second: Span, sentence_of: Sequence[int]) -> tuple[int, int]:
    """Count the sentence boundaries and the tokens between two spans in text order."""
    if second.start < first.end:
        return 0, 0
    return sentence_of[second.start] - sentence_of[first.end - 1], second.start - first.end


def why_no_candidate(item: Candidates, suggester: Suggester, i: int, j: int) -> str:
    """Give the reason that two of a Doc's entities, by index, are not a candidate pair."""
    if min(i, j) < 0:
        return "an argument is not in doc.ents or the spans_key group"
    if i == j:
        return "both arguments are the same span"
    if barred := [item.named[k].label_ for k in (i, j) if k in item.barred]:
        return f"the model knows no type {barred[0]}: name one that it knows in entity_map"
    if isinstance(reason := getattr(suggester, "reason", None), str):
        is_one = item.concepts.concepts_of[i] == item.concepts.concepts_of[j]
        return "both arguments mention one concept" if is_one else reason
    if not hasattr(suggester, "objections"):
        return "the suggester leaves it out"
    first, second = item.named[min(i, j)], item.named[max(i, j)]
    return "needs " + " and ".join(suggester.objections(first, second, item.sentence_of))
