"""Which spans of a Doc can be arguments, and which pairs of them the model judges."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from spacy.tokens import Doc, Span
from spacy.util import registry

from .errors import require
from .sentences import sentence_starts

Pair = tuple[int, int]

OVERLAPPING_KEY = "rbert_entities"
"""The span group in which `convert` keeps entities that `doc.ents` cannot hold."""


class Suggester(Protocol):
    def __call__(self, doc: Doc, spans: Sequence[Span]) -> Iterable[Pair]:
        """Return the pairs to judge, as indices into `spans`, which are in text order."""


@dataclass(frozen=True)
class Candidates:
    """What the model gets for one Doc."""

    doc: Doc
    spans: Sequence[Span]
    types: Sequence[int]
    """For each span, its entity type's number from 1, or 0 for an unknown type."""
    pairs: Sequence[Pair]
    """Indices into `spans`, the lower first."""


def entity_spans(doc: Doc, spans_key: str | None) -> list[Span]:
    """List a Doc's entities in text order, the outer first, and one for each stretch of tokens."""
    if spans_key is None and OVERLAPPING_KEY not in doc.spans:
        return list(doc.ents)
    unique: dict[Pair, Span] = {}
    for span in doc.spans.get(spans_key or OVERLAPPING_KEY, ()):
        if len(span):
            unique.setdefault((span.start, -span.end), span)
    return [unique[key] for key in sorted(unique)]


def has_entity_annotation(doc: Doc, spans_key: str | None) -> bool:
    """Tell whether anything looked for entities in the Doc, even if it found none."""
    if spans_key is not None:
        return spans_key in doc.spans
    return OVERLAPPING_KEY in doc.spans or doc.has_annotation("ENT_IOB")


def distance(first: Span, second: Span, sentence_of: Sequence[int]) -> tuple[int, int]:
    """Count the sentence boundaries and the tokens between two spans in text order."""
    if second.start < first.end:
        return 0, 0
    return sentence_of[second.start] - sentence_of[first.end - 1], second.start - first.end


@dataclass(frozen=True)
class PairSuggester:
    """Suggests the pairs that are near enough and, optionally, of the right entity types."""

    max_sentences: int
    max_tokens: int
    types: frozenset[frozenset[str]] | None

    def __call__(self, doc: Doc, spans: Sequence[Span]) -> list[Pair]:
        sentence_of = sentence_starts(doc).cumsum().tolist()
        pairs = []
        for i, first in enumerate(spans):
            for j in range(i + 1, len(spans)):
                sentences, tokens = distance(first, spans[j], sentence_of)
                if sentences > self.max_sentences or tokens > self.max_tokens:
                    break
                if self._allows(first, spans[j]):
                    pairs.append((i, j))
        return pairs

    def _allows(self, first: Span, second: Span) -> bool:
        return self.types is None or frozenset((first.label_, second.label_)) in self.types


@registry.misc("spacy_rbert.PairSuggester.v1")
def build_pair_suggester(
    *, max_sentences: int = 0, max_tokens: int = 64, types: list[list[str]] | None = None
) -> Suggester:
    """Build the default suggester.

    max_sentences: The most sentence boundaries between two entities.
    max_tokens: The most tokens between them.
    types: The pairs of entity types to keep, each in either order. None keeps all.
    """
    require(
        max_sentences >= 0 and max_tokens >= 0,
        "The suggester's max_sentences and max_tokens are distances. Set them to 0 or more.",
    )
    require(
        types is None or (types and all(len(pair) == 2 for pair in types)),
        'The suggester\'s types are pairs. Write them as [["PERSON", "ORG"], ["ORG", "ORG"]].',
    )
    allowed = None if types is None else frozenset(map(frozenset, types))
    return PairSuggester(max_sentences, max_tokens, allowed)
