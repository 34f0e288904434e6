"""A Doc's sentences as a network's input: word pieces, or the states that an encoder gave them."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc

from ...doc.sentences import sentence_bounds, text_layout
from .pieces import Floats, Ints, Pieces, WordPieces

MAX_STATES = 512
"""The longest window over states. Layers without position embeddings set no limit of their own."""


def token_offsets(doc: Doc) -> Ints:
    """Give each token's first character and the one after its last, (tokens, 2)."""
    return doc.to_array([IDX, LENGTH]).astype(np.int64).reshape(-1, 2).cumsum(axis=1)


class Passages:
    """Gives the units of runs of a Doc's sentences."""

    start_id = end_id = 0
    max_length = MAX_STATES

    def __init__(self, doc: Doc, like: "Passages | None" = None) -> None:
        """like: Other passages of the Doc, whose sentences need not be found again."""
        self.bounds: list[int] = like.bounds if like else sentence_bounds(doc)
        self.tokens: Ints = like.tokens if like else token_offsets(doc)

    def sentence_of(self, token: int) -> int:
        return bisect_right(self.bounds, token) - 1

    def characters(self, first: int, last: int) -> tuple[int, int]:
        """Give the character offsets of sentences `first` to `last`."""
        return self.tokens[self.bounds[first], 0], self.tokens[self.bounds[last + 1] - 1, 1]

    def split(self, first: int, last: int) -> Pieces:
        """Give the units of sentences `first` to `last`."""
        raise NotImplementedError


class TextPassages(Passages):
    """Splits the text into word pieces when asked. With `plain`, markup reads as white space."""

    def __init__(
        self, doc: Doc, pieces: WordPieces, plain: bool = False, like: Passages | None = None
    ) -> None:
        super().__init__(doc, like)
        self.pieces = pieces
        self.start_id, self.end_id = pieces.start_id, pieces.end_id
        self.max_length = pieces.max_length
        layout = text_layout(doc)
        self._text, self._plain = layout.plain if plain else layout.text, plain

    def split(self, first: int, last: int) -> Pieces:
        start, end = self.characters(first, last)
        text = self._text[start:end]
        return self.pieces.split(text.rstrip() if self._plain else text, start)


class EncodedPassages(Passages):
    """The units are rows of a table of states. Row 0 is zeros, and starts and ends a window."""

    units: Pieces
    """Those of all the sentences that were encoded."""

    def split(self, first: int, last: int) -> Pieces:
        low, high = self.units.starts.searchsorted(self.characters(first, last))
        return Pieces(*(values[low:high] for values in self.units))


class Encoded(NamedTuple):
    """What an encoder hands to the networks after it."""

    table: Floats
    """(1 + units, width)"""
    passages: Sequence[EncodedPassages]
    """One for each Doc."""
