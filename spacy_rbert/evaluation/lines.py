"""Laying a Doc's tokens out in lines, with estimated widths."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from spacy.tokens import Span

from ..doc.sentences import sentence_starts

FONT_SIZE = 16
SPACE = 5.0


class Box(NamedTuple):
    line: int
    left: float
    right: float


def text_width(text: str, size: float) -> float:
    """Estimate a text's width in a sans-serif font. The drawing then holds the text to it."""
    return size * sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0.0
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in "ijl'|":
        return 0.23
    if character in "ftrI.,;:!()[]/- ":
        return 0.3
    if character in "mwMW@%":
        return 0.84
    return 0.68 if character.isupper() else 0.55


def lay_out(
    passage: Span, padding: Mapping[int, float], entities: Iterable[tuple[int, int]], width: float
) -> dict[int, Box]:
    """Give a box to each token, by index. Sentences and short entities are kept on one line."""
    widths = {
        token.i: padding.get(token.i, 0.0)
        + (0.0 if token.is_space else min(width, text_width(token.text, FONT_SIZE)))
        for token in passage
    }
    starts = sentence_starts(passage.doc)
    needed, rest = {}, 0.0
    for token in reversed(passage):
        rest += widths[token.i] + SPACE
        needed[token.i] = rest if starts[token.i] else widths[token.i]
        rest = 0.0 if starts[token.i] else rest
    for start, end in entities:
        if (own := sum(widths[i] + SPACE for i in range(start, end))) < width / 2:
            needed[start] = max(needed[start], own)
    boxes, line, x = {}, 0, 0.0
    for token in passage:
        if x and x + needed[token.i] > width:
            line, x = line + 1, 0.0
        boxes[token.i] = Box(line, x, x + widths[token.i])
        x += widths[token.i] + SPACE * bool(token.whitespace_ or (x and token.is_space))
        if x and "\n" in token.text:
            line, x = line + 1, 0.0
    return boxes
