"""Which spans of a Doc can be arguments, and which pairs of them the model judges."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from spacy.tokens import Doc, Span
from spacy.util import registry

from ..errors import require
from .sentences import sentence_numbers

Pair = tuple[int, int]

OVERLAPPING_KEY = "rbert_entities"
"""The span group in which `convert` keeps entities that `doc.ents` cannot hold."""

NUMERIC_TYPES = {"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"}
"""What spaCy's English recognisers find beside names. A model that was trained on other types
alone would take these for names, and relate them."""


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

    @cached_property
    def sentence_of(self) -> list[int]:
        return sentence_numbers(self.doc)

    @cached_property
    def _indices(self) -> dict[Pair, int]:
        return {(span.start_char, span.end_char): i for i, span in enumerate(self.spans)}

    def index(self, span: Span) -> int:
        """Find the entity with a span's character offsets. Returns -1 if there is none."""
        return self._indices.get((span.start_char, span.end_char), -1)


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
    max_width: int
    types: frozenset[frozenset[str]] | None

    def __call__(self, doc: Doc, spans: Sequence[Span]) -> list[Pair]:
        sentence_of = sentence_numbers(doc)
        pairs = []
        narrow = [i for i, span in enumerate(spans) if len(span) <= self.max_width]
        for position, i in enumerate(narrow):
            first = spans[i]
            for j in map(narrow.__getitem__, range(position + 1, len(narrow))):
                sentences, tokens = distance(first, spans[j], sentence_of)
                if sentences > self.max_sentences or tokens > self.max_tokens:
                    break
                if self._allows(first, spans[j]):
                    pairs.append((i, j))
        return pairs

    def objections(self, first: Span, second: Span, sentence_of: Sequence[int]) -> list[str]:
        """Say which settings keep a pair out, and what they would have to be."""
        sentences, tokens = distance(first, second, sentence_of)
        width = max(len(first), len(second))
        needs = [
            (sentences > self.max_sentences, f"max_sentences = {sentences}"),
            (tokens > self.max_tokens, f"max_tokens = {tokens}"),
            (width > self.max_width, f"max_width = {width}"),
            (not self._allows(first, second), f'["{first.label_}", "{second.label_}"] in types'),
        ]
        return [setting for needed, setting in needs if needed]

    def _allows(self, first: Span, second: Span) -> bool:
        return self.types is None or frozenset((first.label_, second.label_)) in self.types


def why_no_candidate(item: Candidates, suggester: Suggester, i: int, j: int) -> str:
    """Give the reason that two of a Doc's entities, by index, are not a candidate pair."""
    if min(i, j) < 0:
        return "an argument is not in doc.ents or the spans_key group"
    if i == j:
        return "both arguments are the same span"
    if barred := [item.named[k].label_ for k in (i, j) if k in item.barred]:
        return f"the model knows no type {barred[0]}: name one that it knows in entity_map"
    if not isinstance(suggester, PairSuggester):
        return "the suggester leaves it out"
    first, second = item.named[min(i, j)], item.named[max(i, j)]
    return "needs " + " and ".join(suggester.objections(first, second, item.sentence_of))


@registry.misc("spacy_rbert.PairSuggester.v1")
def build_pair_suggester(
    *,
    max_sentences: int = 0,
    max_tokens: int = 64,
    max_width: int = 100,
    types: list[list[str]] | None = None,
) -> Suggester:
    """Build the default suggester.

    max_sentences: The most sentence boundaries between two entities.
    max_tokens: The most tokens between them.
    max_width: The most tokens in an entity. A half-trained recogniser can mark whole pages.
    types: The pairs of entity types to keep, each in either order. None keeps all.
    """
    require(
        min(max_sentences, max_tokens, max_width) >= 0,
        "Set the suggester's max_sentences, max_tokens and max_width to 0 or more.",
    )
    require(
        types is None or (types and all(len(pair) == 2 for pair in types)),
        'The suggester\'s types are pairs. Write them as [["PERSON", "ORG"], ["ORG", "ORG"]].',
    )
    allowed = None if types is None else frozenset(map(frozenset, types))
    return PairSuggester(max_sentences, max_tokens, max_width, allowed)
