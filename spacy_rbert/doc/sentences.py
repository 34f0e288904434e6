"""Sentence boundaries for Docs that may have none."""

from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc, Span

CONTEXT = 100
_SENTENCIZER = Sentencizer()


def sentence_starts(doc: Doc) -> NDArray[np.bool_]:
    """Flag each sentence's first token. Punctuation decides where the Doc itself does not say."""
    known = doc.to_array(SENT_START).view(np.int64)
    starts = known == 1
    starts[:1] = True
    if not known[1:].all():
        starts |= (known == 0) & _SENTENCIZER.predict([doc])[0]
    return starts


def sentence_numbers(doc: Doc) -> list[int]:
    """Give each token's sentence, counting from 0."""
    return (sentence_starts(doc).cumsum() - 1).tolist()


def sentence_bounds(doc: Doc) -> list[int]:
    """List each sentence's first token, and then the Doc's length."""
    return [*sentence_starts(doc).nonzero()[0].tolist(), len(doc)]


def sentence_around(first: Span, second: Span, bounds: list[int]) -> Span:
    """Give the sentences that hold two spans, with no more than `CONTEXT` tokens on each side."""
    low, high = min(first.start, second.start), max(first.end, second.end)
    start, end = bounds[bisect_right(bounds, low) - 1], bounds[bisect_left(bounds, high)]
    return first.doc[max(start, low - CONTEXT) : min(end, high + CONTEXT)]
