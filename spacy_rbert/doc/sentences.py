"""Sentence boundaries for Docs that may have none, and the tokens that are only layout."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, IDX, IS_SPACE, ORTH, SENT_START, SPACY
from spacy.tokens import Doc, Span

from .breaks import BLANK_LINE, TAG, find_breaks, without_markup

CONTEXT = 100
_INSIDE_ENTITY = 1  # spaCy's number for the I of IOB.

Flags = NDArray[np.bool_]


class TextLayout(NamedTuple):
    """What a Doc's text says about its tokens, whatever annotation they have."""

    text: str
    plain: str
    """The text with a space for each character of its line breaks and HTML tags."""
    starts: Flags
    """The tokens that start a sentence."""
    filler: Flags
    """White space and HTML tags. No entity starts or ends with these."""
    dividers: Flags
    """Blank lines. No entity holds one."""


_layouts: WeakKeyDictionary[Doc, tuple[bytes, TextLayout]] = WeakKeyDictionary()


def text_layout(doc: Doc) -> TextLayout:
    """Read a Doc's layout. Several steps need it, so it is kept until the tokens change."""
    if (layout := _known_layout(doc)) is None:
        layout = _read_layout(doc)
        _layouts[doc] = _token_bytes(doc), layout
    return layout


def text_of(doc: Doc) -> str:
    """Give `doc.text`, which spaCy would put together anew from the tokens."""
    return layout.text if (layout := _known_layout(doc)) else doc.text


def _known_layout(doc: Doc) -> TextLayout | None:
    known = _layouts.get(doc)
    return known[1] if known and known[0] == _token_bytes(doc) else None


def _token_bytes(doc: Doc) -> bytes:
    return doc.to_array([ORTH, SPACY]).tobytes()


def _read_layout(doc: Doc) -> TextLayout:
    text = doc.text
    offsets, is_space = doc.to_array([IDX, IS_SPACE]).astype(np.int64).reshape(-1, 2).T
    words = (is_space == 0).nonzero()[0]
    starts = np.zeros(len(doc), np.bool_)
    firsts = offsets[words].searchsorted(find_breaks(text, doc.lang_))
    # White space belongs to the sentence before it, or else to the first one.
    starts[words[firsts[(firsts > 0) & (firsts < len(words))]]] = True
    filler, dividers = is_space == 1, np.zeros(len(doc), np.bool_)
    for tag in TAG.finditer(text):
        first, end = offsets.searchsorted(tag.span())
        filler[first:end] = True
    for line in BLANK_LINE.finditer(text):
        dividers[offsets.searchsorted(line.start(), side="right") - 1] = True
    return TextLayout(text, without_markup(text), starts, filler, dividers)


def sentence_starts(doc: Doc) -> Flags:
    """Flag each sentence's first token. Where the Doc does not say, its text decides, but never
    in the middle of an entity."""
    known, iob = doc.to_array([SENT_START, ENT_IOB]).view(np.int64).reshape(-1, 2).T
    starts = known == 1
    starts[:1] = True
    if not known[1:].all():
        starts |= text_layout(doc).starts & (known == 0) & (iob != _INSIDE_ENTITY)
    return starts


def count_sentences(doc: Doc) -> int:
    return int(sentence_starts(doc).sum())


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
    start, end = max(start, low - CONTEXT), min(end, high + CONTEXT)
    while end > high and first.doc[end - 1].is_space:
        end -= 1
    return first.doc[start:end]
