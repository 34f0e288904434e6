"""The stretches of tokens that an entity recogniser judges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from .sentences import sentence_starts, text_layout

MIN_WIDTH = 10
"""A recogniser considers spans of at least this many tokens, however short its gold ones are."""


class SpanCandidates(NamedTuple):
    """What a span model gets for one Doc."""

    doc: Doc
    bounds: NDArray[np.int64]
    """(spans, 2): each span's first token and the one after its last, in text order."""


def find_span_candidates(doc: Doc, max_width: int = MIN_WIDTH) -> SpanCandidates:
    """List the spans that lie in one sentence and one paragraph, and start and end with a word."""
    layout = text_layout(doc)
    # Two tokens with the same number have no sentence break or blank line between them.
    stretch = (sentence_starts(doc) | layout.dividers).cumsum()
    stretch[layout.filler] = -1
    firsts = (stretch >= 0).nonzero()[0]
    lasts = firsts[:, None] + np.arange(max_width)
    padded = np.concatenate([stretch, np.full(max_width, -1)])
    rows, columns = (padded[lasts] == stretch[firsts, None]).nonzero()
    return SpanCandidates(doc, np.stack([firsts[rows], firsts[rows] + columns + 1], axis=1))
