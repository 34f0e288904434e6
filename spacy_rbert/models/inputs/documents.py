"""Showing a network the pairs of a whole document, among states that an encoder gave its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...doc.candidates import Candidates
from .layouts import PAIR_RANGES, PairLayout, entity_marks, n_entity_marks, pair_ranges
from .passages import Passages
from .pieces import Floats, Ints
from .windows import Window

PAIRS_TOGETHER = 1024
MAX_GAP = 128
"""The most states between two entities that are read. Nor are they across two sentence breaks."""
MAX_START = 64
MAX_BREAKS = 7
MANY_MENTIONS = 16

_GAP, _START = map(PAIR_RANGES.index, ("gap", "start"))
_N_CONCEPT_MARKS = 4


@dataclass(frozen=True)
class Document(PairLayout):
    """A window holds only the states that its pairs read, so two entities can be any distance
    apart. `start` is the document's first sentence, and `breaks` is a range whose length counts
    the sentence breaks between the two entities."""

    max_pieces: int = 2**30
    names = (*PAIR_RANGES, "breaks")

    def n_features(self, n_types: int) -> int:
        return n_entity_marks(n_types) + _N_CONCEPT_MARKS

    def sentences(self, item: Candidates, text: Passages) -> Sequence[int]:
        return range(len(text.bounds) - 1) if item.pairs else ()

    def windows(self, item: Candidates, text: Passages, n_features: int) -> Iterator[Window]:
        units = text.split(0, len(text.bounds) - 2)
        entities = units.ranges(np.array([(s.start_char, s.end_char) for s in item.spans]))
        sentences = np.array([text.sentence_of(span.start) for span in item.spans])
        features = entity_marks(len(units.ids), n_features, entities, item.types)
        marks = _concept_marks(item, sentences)
        for (start, end), own in zip(entities.tolist(), marks, strict=True):
            features[start:end, -_N_CONCEPT_MARKS:] = own
        # At least one state, in a text that has none: row 0 of the table is zeros.
        ids, features = np.append(units.ids, 0), np.pad(features, ((0, 1), (0, 0)))
        title = max(1, min(MAX_START, len(text.split(0, 0).ids)))
        for first in range(0, len(item.pairs), PAIRS_TOGETHER):
            pairs = np.array(item.pairs[first : first + PAIRS_TOGETHER])
            breaks = np.diff(sentences[pairs]).clip(0, MAX_BREAKS)
            ranges = pair_ranges(entities[pairs])
            ranges[:, _START] = 0, title
            is_far = (breaks > 1) | (np.diff(ranges[:, _GAP]) > MAX_GAP)
            ranges[is_far[:, 0], _GAP] = 0
            read = _covered(ranges)
            counted = np.pad(breaks, ((0, 0), (1, 0)))[:, None]
            ranges = np.concatenate([read.searchsorted(ranges), counted], axis=1)
            yield Window(ids[read], features[read], ranges, first + np.arange(len(pairs)))


def _concept_marks(item: Candidates, sentences: Ints) -> Floats:
    """Say of each entity what its own words cannot: how often its concept is mentioned, whether
    that is the most mentioned of its type, is in the first sentence, and is new here."""
    marks = np.zeros((len(item.spans), _N_CONCEPT_MARKS), np.float32)
    seen_types = set()
    for number in item.concepts.by_mentions():
        members = item.concepts.members[number]
        kind = item.named[members[0]].label
        count = np.log2(min(len(members), MANY_MENTIONS))
        own = count, kind not in seen_types, sentences[members[0]] == 0, 0
        marks[members] = np.maximum(marks[members], own)
        marks[members[0], -1] = 1
        seen_types.add(kind)
    return marks


def _covered(ranges: Ints) -> Ints:
    """List the positions that lie in any of the ranges, in order."""
    starts, ends = ranges.reshape(-1, 2).T
    size = ends.max() + 1
    depth = np.bincount(starts, minlength=size) - np.bincount(ends, minlength=size)
    return depth.cumsum().nonzero()[0]
