"""Cutting passages of any length into windows that the encoder can read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import RbertError
from .pieces import Floats, Ints

Segments = tuple[tuple[int, int], ...]
Output = tuple[Ints, Floats]
"""Some rows of the model's output: their numbers and their values."""


class Window(NamedTuple):
    """One input sequence for the encoder, and what to read from its output."""

    ids: Ints
    """(pieces,): ids of word pieces or, after another encoder, rows of its table of states."""
    features: Floats
    """(pieces, features): how much of each learned vector to add to a piece's embedding."""
    ranges: Ints
    """(rows, k, 2): the ranges of states for each output row, in the order of `Reducer.reads`."""
    rows: Ints
    """(rows,): where these rows belong in the model's output."""


@dataclass(frozen=True)
class Cutter:
    """Chooses the pieces of a passage that go into a window. No argument is ever cut."""

    size: int
    """The usual number of text pieces in a window."""
    limit: int
    """The number that a window may grow to for a pair that needs it."""
    overlap: float = 0.5
    """The share of a window that the next one repeats."""

    @classmethod
    def of(cls, max_length: int, max_pieces: int, reserved: int) -> "Cutter":
        return cls(min(max_pieces, max_length) - reserved, max_length - reserved)

    def around(self, length: int, pair: list[list[int]]) -> Segments:
        """Centre a window on two ranges. Past the limit, leave out the middle of their gap."""
        (start, first_end), (second_start, second_end) = pair[0], pair[-1]
        end = max(first_end, second_end)
        if end - start <= self.limit:
            size = max(self.size, end - start)
            low = max(0, min((start + end - size) // 2, length - size))
            return ((low, min(low + size, length)),)
        needed = end - start - max(0, second_start - first_end)
        if needed > self.limit:
            raise RbertError(
                f"Two entities hold {needed} word pieces, but the encoder reads {self.limit} at "
                "most. Shorten the entities, or choose an encoder with longer inputs."
            )
        spare = self.limit - needed
        return (start, first_end + spare // 2), (second_start - (spare + 1) // 2, end)

    def share(self, length: int, pairs: Ints) -> Iterator[tuple[Segments, Ints]]:
        """Group pairs (pairs, 2, 2) by the overlapping window in which each is most central.
        Single ranges, (ranges, 1, 2), are grouped likewise.

        YIELDS: Each window's segments and the indices of its pairs.
        """
        if length <= self.size:
            yield ((0, length),), np.arange(len(pairs))
            return
        stride = max(1, int(self.size * (1 - self.overlap)))
        groups = defaultdict(list)
        for index, pair in enumerate(pairs.tolist()):
            start, end = pair[0][0], max(pair[0][1], pair[-1][1])
            low = round((start + end - self.size) / 2 / stride) * stride
            low = max(0, min(low, length - self.size))
            fits = low <= start and end <= low + self.size
            groups[((low, low + self.size),) if fits else self.around(length, pair)].append(index)
        for segments, indices in groups.items():
            yield segments, np.array(indices)


def cut(values: np.ndarray, segments: Segments, before: int = 0, after: int = 0) -> np.ndarray:
    """Join the segments of per-piece values, between entries for the start and end tokens."""
    parts = [values[start:end] for start, end in segments]
    joined = np.empty((sum(map(len, parts)) + 2, *values.shape[1:]), values.dtype)
    joined[0], joined[-1] = before, after
    np.concatenate(parts, out=joined[1:-1])
    return joined


def relocate(positions: Ints, segments: Segments) -> Ints:
    """Turn positions in a passage into positions in the window that `cut` makes of it."""
    (start, end), (resume, _) = segments[0], segments[-1]
    moved = positions + (1 - start)
    if len(segments) > 1:
        moved[positions >= resume] -= resume - end
    return moved
