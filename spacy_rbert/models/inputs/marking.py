"""The three ways of showing text to the encoder: a pair at a time, all entities at once, or
plain tokens for an entity recogniser."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from spacy.attrs import IDX, IS_DIGIT, IS_LOWER, IS_TITLE, IS_UPPER, LENGTH
from spacy.tokens import Doc

from ...doc.candidates import Candidates
from .pieces import Ints, WordPieces
from .windows import Cutter, Passages, Segments, Window, cut, relocate


class Layout(Protocol):
    def n_features(self, n_types: int) -> int:
        """Count the learned vectors that can be added to a piece's embedding."""

    def n_rows(self, item: Any) -> int:
        """Count the rows of output for one Doc."""

    def windows(self, item: Any, pieces: WordPieces, n_features: int) -> Iterator[Window]:
        """Make the windows for one Doc. Their rows count from 0."""


@dataclass(frozen=True)
class _Passage:
    """A run of sentences, with the entities in it and the pairs that start in its first."""

    ids: Ints
    ranges: Ints
    """(entities, 2)"""
    types: Sequence[int]
    pairs: Ints
    """(pairs, 2): indices into `ranges` and `types`."""
    rows: Ints


def _passages(candidates: Candidates, pieces: WordPieces) -> Iterator[_Passage]:
    if not candidates.pairs:
        return
    text = Passages(candidates.doc, pieces)
    firsts = [text.sentence_of(span.start) for span in candidates.spans]
    lasts = [text.sentence_of(span.end - 1) for span in candidates.spans]
    chars = np.array([(span.start_char, span.end_char) for span in candidates.spans])
    pairs = np.array(candidates.pairs)
    groups = defaultdict(list)
    for row, (i, j) in enumerate(candidates.pairs):
        groups[firsts[i], max(lasts[i], lasts[j])].append(row)
    for (first, last), row_list in groups.items():
        low, high = bisect_left(firsts, first), bisect_left(firsts, last + 1)
        ids, ranges = text.split(first, last, chars[low:high])
        rows = np.array(row_list)
        yield _Passage(ids, ranges, candidates.types[low:high], pairs[rows] - low, rows)


@dataclass(frozen=True)
class PerPair:
    """The paper's input: a window for each pair, with `$` around the first entity and `#` around
    the second. The ranges are the start token and the two entities, markers included."""

    max_pieces: int
    markers: bool
    typed_markers: bool
    end_token: bool

    def n_features(self, n_types: int) -> int:
        return 1 + n_types * self.typed_markers

    def n_rows(self, item: Candidates) -> int:
        return len(item.pairs)

    def windows(self, item: Candidates, pieces: WordPieces, n_features: int) -> Iterator[Window]:
        cutter = Cutter.of(pieces, self.max_pieces, 1 + self.end_token + 4 * self.markers)
        marker_ids = [pieces.marker_id(symbol) for symbol in "$#" if self.markers]
        for passage in _passages(item, pieces):
            for index, pair in enumerate(passage.pairs):
                segments = cutter.around(len(passage.ids), passage.ranges[pair].tolist())
                ids = cut(passage.ids, segments, pieces.start_id, pieces.end_id).tolist()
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
                yield Window(np.array(ids), features, np.array([[[0, 1], *ranges]]), rows)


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


@dataclass(frozen=True)
class SinglePass:
    """One window for many pairs. Entities are marked by vectors added to their own pieces, so
    marking costs no pieces. The ranges are the gap, the start token and the two entities."""

    max_pieces: int

    INSIDE, FIRST, LAST = range(3)

    def n_features(self, n_types: int) -> int:
        return 3 + n_types

    def n_rows(self, item: Candidates) -> int:
        return len(item.pairs)

    def windows(self, item: Candidates, pieces: WordPieces, n_features: int) -> Iterator[Window]:
        cutter = Cutter.of(pieces, self.max_pieces, 2)
        for passage in _passages(item, pieces):
            features = np.zeros((len(passage.ids), n_features), np.float32)
            for (start, end), number in zip(passage.ranges.tolist(), passage.types, strict=True):
                if end > start:
                    features[start:end, self.INSIDE] += 1
                    features[start, self.FIRST] += 1
                    features[end - 1, self.LAST] += 1
                    if number:
                        features[start:end, self.LAST + number] += 1
            pairs = passage.ranges[passage.pairs]
            ranges = np.zeros((len(pairs), 4, 2), np.int64)
            ranges[:, 2:] = pairs
            ranges[:, 0, 0] = pairs[:, 0, 1]
            ranges[:, 0, 1] = np.maximum(pairs[:, 0, 1], pairs[:, 1, 0])
            for segments, indices in cutter.share(len(passage.ids), pairs):
                rows = passage.rows[indices]
                window = _window(pieces, segments, passage.ids, features, ranges[indices], rows)
                window.ranges[:, 1] = 0, 1
                yield window


@dataclass(frozen=True)
class PlainTokens:
    """A row for each token. Added vectors tell an uncased encoder about capitals and digits."""

    max_pieces: int

    SHAPES = (IS_LOWER, IS_TITLE, IS_UPPER, IS_DIGIT)
    PIECES_PER_TOKEN = 8

    def n_features(self, n_types: int) -> int:
        return len(self.SHAPES)

    def n_rows(self, item: Doc) -> int:
        return len(item)

    def windows(self, item: Doc, pieces: WordPieces, n_features: int) -> Iterator[Window]:
        if not len(item):
            return
        cutter = Cutter.of(pieces, self.max_pieces, 2)
        text = Passages(item, pieces)
        table = item.to_array([IDX, LENGTH, *self.SHAPES]).astype(np.int64)
        chars, shapes = table[:, :2].cumsum(axis=1), table[:, 2:].astype(np.float32)
        for sentence in range(len(text.bounds) - 1):
            rows = np.arange(text.bounds[sentence], text.bounds[sentence + 1])
            ids, ranges = text.split(sentence, sentence, chars[rows])
            owners = ranges[:, 1].searchsorted(np.arange(len(ids)), side="right")
            features = shapes[rows[owners.clip(max=len(rows) - 1)]]
            # A token's vector is the mean of its first pieces, so any token fits a window.
            ranges[:, 1] = np.minimum(ranges[:, 1], ranges[:, 0] + self.PIECES_PER_TOKEN)
            for segments, indices in cutter.share(len(ids), ranges[:, None].repeat(2, axis=1)):
                yield _window(pieces, segments, ids, features, ranges[indices, None], rows[indices])


def _window(
    pieces: WordPieces,
    segments: Segments,
    ids: Ints,
    features: np.ndarray,
    ranges: Ints,
    rows: Ints,
) -> Window:
    ids = cut(ids, segments, pieces.start_id, pieces.end_id)
    return Window(ids, cut(features, segments), relocate(ranges, segments), rows)
