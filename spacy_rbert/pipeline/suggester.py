"""The rules for which pairs of entities are candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from spacy.tokens import Doc, Span
from spacy.util import registry

from ..doc.candidates import Pair, Suggester, distance
from ..doc.concepts import Grouping
from ..doc.sentences import sentence_numbers
from ..errors import require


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


@dataclass(frozen=True)
class DocumentSuggester:
    """Suggests pairs at any distance, but no more than a fixed number for each entity."""

    neighbours: int
    main_concepts: int
    max_entities: int

    reason = "needs more neighbours or main_concepts in the suggester"

    def __call__(self, doc: Doc, spans: Sequence[Span]) -> list[Pair]:
        count = len(spans)
        require(
            count <= self.max_entities,
            f"The text {doc[:10].text[:50]!r} has {count:,} entities, and the suggester takes "
            f"{self.max_entities:,}. Split it into chapters, or raise max_entities.",
        )
        pairs = [(i, j) for i in range(count) for j in range(i + 1, count)[: self.neighbours]]
        if count > self.neighbours + 1:
            grouping, starts = Grouping(doc, spans), np.array([span.start for span in spans])
            for main in grouping.by_mentions()[: self.main_concepts]:
                pairs += _closest_pairs(grouping, starts, main)
        return pairs


def _closest_pairs(grouping: Grouping, starts: np.ndarray, main: int) -> list[Pair]:
    """For each other concept, find its mention and the main concept's that lie closest."""
    own = np.array(grouping.members[main])
    after = starts[own].searchsorted(starts)
    beside = own[np.stack([after - 1, after]).clip(0, len(own) - 1)]
    distances = np.abs(starts[beside] - starts)
    nearest, distance_of = (
        beside[distances.argmin(axis=0), np.arange(len(starts))],
        distances.min(0),
    )
    by_distance = distance_of.tolist().__getitem__
    others = (min(members, key=by_distance) for members in grouping.members)
    return [(i, j) for i in others if (j := nearest.item(i)) != i]


@registry.misc("spacy_rbert.DocumentSuggester.v1")
def build_document_suggester(
    *, neighbours: int = 64, main_concepts: int = 32, max_entities: int = 20_000
) -> Suggester:
    """Build the suggester for whole documents.

    neighbours: How many of the following entities each one is paired with.
    main_concepts: How many of the most mentioned concepts are also paired with every other
        concept, by their two closest mentions.
    max_entities: A Doc with more is refused.
    """
    require(
        min(neighbours, main_concepts, max_entities) >= 0,
        "Set the suggester's neighbours, main_concepts and max_entities to 0 or more.",
    )
    return DocumentSuggester(neighbours, main_concepts, max_entities)
