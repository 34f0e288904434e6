"""The ways of showing a Doc to a network: a pair at a time, all its entities at once, its
candidate spans, or its plain text."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from spacy.attrs import IS_DIGIT, IS_LOWER, IS_TITLE, IS_UPPER
from spacy.tokens import Doc

from ...doc.candidates import Candidates
from ...doc.spans import SpanCandidates
from ...errors import require
from .passages import Passages, TextPassages
from .pieces import Floats, Ints, WordPieces
from .windows import Cutter, Segments, Window, cut, relocate

PAIR_RANGES: tuple[str, ...] = "gap", "start", "first", "second"
_GAP, _START, _FIRST, _SECOND = range(4)

SHAPES = IS_LOWER, IS_TITLE, IS_UPPER, IS_DIGIT
"""Added vectors tell an uncased encoder these things about each piece's token."""


@dataclass(frozen=True)
class Layout:
    max_pieces: int

    names = ("span",)  # type: tuple[str, ...]
    """The ranges that each row of a window has."""
    first_type = 3
    """Which of the learned vectors is that of the first entity type."""

    def __post_init__(self) -> None:
        require(self.max_pieces >= 16, "The model's max_pieces must be 16 or more. Try 128.")

    def n_features(self, n_types: int) -> int:
        """Count the learned vectors that can be added to a piece's embedding or state."""
        return 0

    def features_for(self, types: Sequence[int], n_old: int) -> list[int]:
        """Say which of a trained model's vectors each one is, when its `n_old` types change.

        types: Each entity type's former index, or -1 if it is new.
        """
        old = list(range(self.n_features(n_old)))
        if self.n_features(1) == self.n_features(0):
            return old
        first = self.first_type
        moved = [first + index if index >= 0 else -1 for index in types]
        return old[:first] + moved + old[first + n_old :]

    def n_rows(self, item: Any) -> int:
        """Count the rows of output for one item."""
        raise NotImplementedError

    def sentences(self, item: Any, text: Passages) -> Sequence[int]:
        """List the sentences whose states an item's windows read."""
        return range(len(text.bounds) - 1)

    def passages(self, item: Any, pieces: WordPieces) -> Any:
        """Prepare an item's text for a network that reads word pieces."""
        return TextPassages(item.doc, pieces)

    def windows(self, item: Any, text: Any, n_features: int) -> Iterator[Window]:
        """Make the windows for one item. Their rows count from 0."""
        raise NotImplementedError


class _Passage(NamedTuple):
    """A run of sentences, with the entities in it and the pairs that it is read for."""

    ids: Ints
    ranges: Ints
    """(entities, 2)"""
    types: Sequence[int]
    pairs: Ints
    """(pairs, 2): indices into `ranges` and `types`."""
    rows: Ints


def _pairs_by_sentences(
    item: Candidates, text: Passages, join: bool
) -> dict[tuple[int, int], list[int]]:
    """Group the rows of a Doc's pairs by the first and the last sentence that they need.

    join: Whether runs of sentences that overlap become one.
    """
    firsts = [text.sentence_of(span.start) for span in item.spans]
    lasts = [text.sentence_of(span.end - 1) for span in item.spans]
    groups = defaultdict(list)
    for row, (i, j) in enumerate(item.pairs):
        groups[firsts[i], max(lasts[i], lasts[j])].append(row)
    if not join:
        return groups
    runs: list[tuple[int, int, list[int]]] = []
    for (first, last), rows in sorted(groups.items()):
        if runs and first <= runs[-1][1]:
            first, earlier_last, earlier_rows = runs.pop()
            earlier_rows += rows
            last, rows = max(last, earlier_last), earlier_rows
        runs.append((first, last, rows))
    return {(first, last): rows for first, last, rows in runs}


def _passages(item: Candidates, text: Passages, join: bool = False) -> Iterator[_Passage]:
    starts = [span.start for span in item.spans]
    chars = np.array([(span.start_char, span.end_char) for span in item.spans])
    pairs = np.array(item.pairs)
    for (first, last), row_list in _pairs_by_sentences(item, text, join).items():
        low, high = (bisect_left(starts, text.bounds[sentence]) for sentence in (first, last + 1))
        pieces, rows = text.split(first, last), np.array(row_list)
        ranges = pieces.ranges(chars[low:high])
        yield _Passage(pieces.ids, ranges, item.types[low:high], pairs[rows] - low, rows)


def pair_ranges(pairs: Ints) -> Ints:
    """Turn entities' ranges (pairs, 2, 2) into (pairs, 4, 2), in the order of `PAIR_RANGES`."""
    ranges = np.empty((len(pairs), len(PAIR_RANGES), 2), np.int64)
    ranges[:, _GAP, 0] = pairs[:, 0, 1]
    ranges[:, _GAP, 1] = np.maximum(pairs[:, 0, 1], pairs[:, 1, 0])
    ranges[:, _START] = 0, 1
    ranges[:, [_FIRST, _SECOND]] = pairs
    return ranges


@dataclass(frozen=True)
class PairLayout(Layout):
    names = PAIR_RANGES

    def n_rows(self, item: Candidates) -> int:
        return len(item.pairs)

    def sentences(self, item: Candidates, text: Passages) -> Sequence[int]:
        runs = _pairs_by_sentences(item, text, join=True)
        return [sentence for first, last in runs for sentence in range(first, last + 1)]


@dataclass(frozen=True)
class PerPair(PairLayout):
    """The paper's input: a window for each pair, with `$` around the first entity and `#` around
    the second. An entity's range includes its markers."""

    markers: bool
    typed_markers: bool
    end_token: bool

    first_type = 1

    def n_features(self, n_types: int) -> int:
        return 1 + n_types * self.typed_markers

    def windows(self, item: Candidates, text: TextPassages, n_features: int) -> Iterator[Window]:
        cutter = Cutter.of(text.max_length, self.max_pieces, 1 + self.end_token + 4 * self.markers)
        marker_ids = [text.pieces.marker_id(symbol) for symbol in "$#" if self.markers]
        for passage in _passages(item, text):
            for index, pair in enumerate(passage.pairs):
                segments = cutter.around(len(passage.ids), passage.ranges[pair].tolist())
                ids = cut(passage.ids, segments, text.start_id, text.end_id).tolist()
                ranges = relocate(passage.ranges[pair], segments).tolist()
                if self.markers:
                    ranges = _insert_markers(ids, ranges, marker_ids)
                if not self.end_token:
                    ids.pop()
                features = np.zeros((len(ids), n_features), np.float32)
                for (start, end), entity in zip(ranges, pair, strict=True):
                    if self.typed_markers and passage.types[entity]:
                        features[[start, end - 1], passage.types[entity]] = 1
                rows = passage.rows[index : index + 1]
                yield Window(np.array(ids), features, pair_ranges(np.array([ranges])), rows)


def _insert_markers(ids: list[int], ranges: list[list[int]], markers: list[int]) -> list[list[int]]:
    """Put markers around two ranges, in place, and return the ranges with their markers."""
    events = []
    for entity, (start, end) in enumerate(ranges):
        # At one position, entities close (the inner first) before others open (the outer first).
        events.append((start, 1, entity, entity, 0))
        events.append((end, 0 if end > start else 2, -entity, entity, 1))
    marked = [[0, 0], [0, 0]]
    for shift, (position, _, _, entity, side) in enumerate(sorted(events)):
        ids.insert(position + shift, markers[entity])
        marked[entity][side] = position + shift + side
    return marked


def n_entity_marks(n_types: int) -> int:
    return 3 + n_types


def entity_marks(length: int, n_features: int, ranges: Ints, types: Sequence[int]) -> Floats:
    """Mark the pieces that are inside an entity, its first, its last, and of each type."""
    features = np.zeros((length, n_features), np.float32)
    for (start, end), number in zip(ranges.tolist(), types, strict=True):
        if end > start:
            features[start:end, 0] += 1
            features[start, 1] += 1
            features[end - 1, 2] += 1
            if number:
                features[start:end, 2 + number] += 1
    return features


@dataclass(frozen=True)
class SinglePass(PairLayout):
    """One window for many pairs. Entities are marked by vectors added to their own pieces, so
    marking costs no pieces."""

    mark_start: bool = False
    """Whether the window's start gets a vector too. Among states, it is otherwise all zeros."""
    join_sentences: bool = True
    """Whether all the pairs in a stretch of related sentences share its windows. Otherwise each
    pair sees its own sentences and no others, which is how a model of format 1 was trained."""

    def n_features(self, n_types: int) -> int:
        return n_entity_marks(n_types) + self.mark_start

    def windows(self, item: Candidates, text: Passages, n_features: int) -> Iterator[Window]:
        cutter = Cutter.of(text.max_length, self.max_pieces, 2)
        for passage in _passages(item, text, self.join_sentences):
            features = entity_marks(len(passage.ids), n_features, passage.ranges, passage.types)
            pairs = passage.ranges[passage.pairs]
            for segments, indices in cutter.share(len(passage.ids), pairs):
                ids, marks = _cut_inputs(text, segments, passage.ids, features)
                if self.mark_start:
                    marks[0, -1] = 1
                ranges = pair_ranges(relocate(pairs[indices], segments))
                yield Window(ids, marks, ranges, passage.rows[indices])


@dataclass(frozen=True)
class Spans(Layout):
    """A row for each candidate span. The window has a state for each token: its first piece's."""

    def n_rows(self, item: SpanCandidates) -> int:
        return len(item.bounds)

    def windows(self, item: SpanCandidates, text: Passages, n_features: int) -> Iterator[Window]:
        cutter = Cutter.of(text.max_length, self.max_pieces, 2)
        first_rows = np.ascontiguousarray(item.bounds[:, 0]).searchsorted(text.bounds).tolist()
        for sentence in range(len(text.bounds) - 1):
            rows = np.arange(first_rows[sentence], first_rows[sentence + 1])
            if not len(rows):
                continue
            start, end = text.bounds[sentence : sentence + 2]
            pieces = text.split(sentence, sentence)
            first, after = pieces.ranges(text.tokens[start:end]).T
            ids = np.append(pieces.ids, 0)[np.where(first < after, first, -1)]
            features = np.zeros((len(ids), 0), np.float32)
            yield from _span_windows(text, cutter, ids, features, item.bounds[rows] - start, rows)


class ShapedPieces(NamedTuple):
    """The word pieces of a sentence, or of a whole document."""

    ids: Ints
    shapes: Floats
    """(pieces, len(SHAPES))"""


def token_shapes(doc: Doc) -> Floats:
    return doc.to_array(list(SHAPES)).reshape(-1, len(SHAPES)).astype(np.float32)


def piece_shapes(n_pieces: int, ranges: Ints, shapes: Floats) -> Floats:
    """Give each piece the shape of its token, from the tokens' ranges of pieces and shapes."""
    owners = ranges[:, 1].searchsorted(np.arange(n_pieces), side="right")
    return shapes[np.minimum(owners, len(shapes) - 1)]


@dataclass(frozen=True)
class PlainPieces(Layout):
    """A row for each word piece."""

    whole_documents: bool = False
    """Whether the text is a document and not a sentence. Its windows then overlap less."""

    def n_features(self, n_types: int) -> int:
        return len(SHAPES)

    def n_rows(self, item: ShapedPieces) -> int:
        return len(item.ids)

    def passages(self, item: ShapedPieces, pieces: WordPieces) -> WordPieces:
        return pieces

    def windows(self, item: ShapedPieces, text: WordPieces, n_features: int) -> Iterator[Window]:
        overlap = 0.25 if self.whole_documents else 0.5
        cutter = replace(Cutter.of(text.max_length, self.max_pieces, 2), overlap=overlap)
        rows = np.arange(len(item.ids))
        yield from _span_windows(text, cutter, item.ids, item.shapes, rows[:, None] + (0, 1), rows)


@dataclass(frozen=True)
class PlainTokens(Layout):
    """A row for each token of a Doc."""

    PIECES_PER_TOKEN = 8

    def n_features(self, n_types: int) -> int:
        return len(SHAPES)

    def n_rows(self, item: Doc) -> int:
        return len(item)

    def passages(self, item: Doc, pieces: WordPieces) -> TextPassages:
        return TextPassages(item, pieces)

    def windows(self, item: Doc, text: TextPassages, n_features: int) -> Iterator[Window]:
        cutter, shapes = Cutter.of(text.max_length, self.max_pieces, 2), token_shapes(item)
        for sentence in range(len(text.bounds) - 1):
            rows = np.arange(text.bounds[sentence], text.bounds[sentence + 1])
            pieces = text.split(sentence, sentence)
            ranges = pieces.ranges(text.tokens[rows])
            features = piece_shapes(len(pieces.ids), ranges, shapes[rows])
            # A token's vector is the mean of its first pieces, so any token fits a window.
            ranges[:, 1] = np.minimum(ranges[:, 1], ranges[:, 0] + self.PIECES_PER_TOKEN)
            yield from _span_windows(text, cutter, pieces.ids, features, ranges, rows)


def _span_windows(
    text: Passages | WordPieces,
    cutter: Cutter,
    ids: Ints,
    features: Floats,
    spans: Ints,
    rows: Ints,
) -> Iterator[Window]:
    """Make the windows of a sentence whose rows each read one range, (rows, 2)."""
    ranges = spans[:, None]
    for segments, indices in cutter.share(len(ids), ranges):
        inputs = _cut_inputs(text, segments, ids, features)
        yield Window(*inputs, relocate(ranges[indices], segments), rows[indices])


def _cut_inputs(
    text: Passages | WordPieces, segments: Segments, ids: Ints, features: Floats
) -> tuple[Ints, Floats]:
    return cut(ids, segments, text.start_id, text.end_id), cut(features, segments)
