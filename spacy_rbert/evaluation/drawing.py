"""Drawing a passage as SVG: a labelled bar over each entity, and arrows between the bars."""

import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from textwrap import shorten
from typing import NamedTuple

from spacy.tokens import Span

from .lines import FONT_SIZE, Box, lay_out, text_width

WIDTH, MARGIN = 900, 24
SMALL, BAR, LEVEL, PORT = 11, 17, 21, 13
"""In pixels: the labels' font, a bar's height, an arrow's height, and the gap between arrows."""

Key = tuple[int, int]
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f]")


class Arrow(NamedTuple):
    head: Span
    tail: Span
    text: str
    colour: str
    dashed: bool = False
    mutual: bool = False
    """Whether it has a head at both ends."""


class _Bar(NamedTuple):
    entity: Span
    left: float
    right: float
    lane: int


class _Stretch(NamedTuple):
    """The part of an arrow that lies on one line. An end with no bar runs off to the margin."""

    arrow: Arrow
    text: str
    xs: tuple[float, float]
    bars: tuple[_Bar | None, _Bar | None]


def hue(label: str) -> int:
    return zlib.crc32(label.encode()) * 47 % 360


def draw(passage: Span, entities: Iterable[Span], arrows: Sequence[Arrow]) -> str:
    ends = [span for arrow in arrows for span in arrow[:2]]
    spans = {_key(span): span for span in [*ends, *entities]}
    ports = Counter(map(_key, ends))
    padding: defaultdict[int, float] = defaultdict(float)
    for key, span in spans.items():
        least = max(text_width(span.label_, SMALL) + 10, PORT * ports[key])
        extra = max(0.0, least - text_width(span.text, FONT_SIZE)) / len(span)
        for i in range(*key):
            padding[i] = max(padding[i], min(extra, WIDTH / 2) + 3 * (i in (key[0], key[1] - 1)))
    boxes = lay_out(passage, padding, spans, WIDTH - 2 * MARGIN)
    tokens = defaultdict(list)
    for token in passage:
        tokens[boxes[token.i].line].append((token.text, boxes[token.i]))
    bars = _bars(spans.values(), boxes)
    stretches = _stretches(arrows, bars)
    canvas = _Canvas(_is_right_to_left(passage.text))
    for line, words in tokens.items():
        canvas.add_line(words, bars[line], stretches[line])
    return canvas.svg()


def _key(span: Span) -> Key:
    return span.start, span.end


def _is_right_to_left(text: str) -> bool:
    directions = Counter(map(unicodedata.bidirectional, text))
    return directions["R"] + directions["AL"] > directions["L"]


def _take_level(taken: list[list[tuple[float, float]]], left: float, right: float) -> int:
    """Claim an interval on the lowest level above all the claims that it overlaps."""
    level = max(
        (n + 1 for n, claims in enumerate(taken) if any(a < right and left < b for a, b in claims)),
        default=0,
    )
    if level == len(taken):
        taken.append([])
    taken[level].append((left, right))
    return level


def _bars(spans: Iterable[Span], boxes: dict[int, Box]) -> defaultdict[int, list[_Bar]]:
    bars = defaultdict(list)
    lanes: defaultdict[int, list] = defaultdict(list)
    for span in sorted(spans, key=len):
        by_line = defaultdict(list)
        for i in range(span.start, span.end):
            by_line[boxes[i].line].append(boxes[i])
        for line, own in by_line.items():
            left, right = own[0].left, own[-1].right
            bars[line].append(_Bar(span, left, right, _take_level(lanes[line], left, right)))
    return bars


def _stretches(
    arrows: Sequence[Arrow], bars: dict[int, list[_Bar]]
) -> defaultdict[int, list[_Stretch]]:
    anchors: dict[Key, tuple[int, _Bar]] = {}
    placed = [(line, bar) for line in bars for bar in bars[line]]
    for line, bar in sorted(placed, key=lambda item: item[1].right - item[1].left):
        anchors[_key(bar.entity)] = line, bar  # A wrapped entity's widest bar comes last.
    # Each arrow gets its own place on a bar, in the order that avoids crossings.
    ports = defaultdict(list)
    for index, arrow in enumerate(arrows):
        for side in 0, 1:
            own, other = (s.start + s.end for s in (arrow[:2] if side == 0 else arrow[1::-1]))
            order = other > own, -other, -index if other > own else index
            ports[_key(arrow[:2][side])].append((order, index, side))
    x_of = {}
    for key, uses in ports.items():
        bar = anchors[key][1]
        for n, (_, index, side) in enumerate(sorted(uses)):
            x_of[index, side] = bar.left + (bar.right - bar.left) * (n + 0.5) / len(uses)
    stretches = defaultdict(list)
    for index, arrow in enumerate(arrows):
        (head_line, head), (tail_line, tail) = anchors[_key(arrow.head)], anchors[_key(arrow.tail)]
        xs = x_of[index, 0], x_of[index, 1]
        if head_line == tail_line:
            stretches[head_line].append(_Stretch(arrow, arrow.text, xs, (head, tail)))
            continue
        edges = (WIDTH - 1.2 * MARGIN, -0.8 * MARGIN)[:: 1 if head_line < tail_line else -1]
        to, source = (shorten(s.text, 32, placeholder="…") for s in (arrow.tail, arrow.head))
        out, back = ("with", "with") if arrow.mutual else ("to", "from")
        leaving = _Stretch(arrow, f"{arrow.text} ({out} {to})", (xs[0], edges[0]), (head, None))
        arriving = _Stretch(
            arrow, f"{arrow.text} ({back} {source})", (edges[1], xs[1]), (None, tail)
        )
        stretches[head_line].append(leaving)
        stretches[tail_line].append(arriving)
    return stretches


class _Canvas:
    def __init__(self, mirrored: bool) -> None:
        self._mirrored = mirrored
        self._shapes: list[str] = []
        self._texts: list[str] = []
        self._height = 0.0

    def svg(self) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {self._height + 4:.0f}" '
            f'width="{WIDTH}" style="display:block;max-width:100%;height:auto;background:#fff" '
            'font-family="Helvetica,Arial,sans-serif" text-anchor="middle">'
            f"{''.join(self._shapes)}{''.join(self._texts)}</svg>"
        )

    def add_line(
        self, words: list[tuple[str, Box]], bars: list[_Bar], stretches: list[_Stretch]
    ) -> None:
        taken: list[list[tuple[float, float]]] = []
        placed = []
        for stretch in sorted(stretches, key=lambda s: abs(s.xs[0] - s.xs[1])):
            half = text_width(stretch.text, SMALL) / 2
            middle = min(max(sum(stretch.xs) / 2, half - MARGIN), WIDTH - MARGIN - half)
            left, right = min(*stretch.xs, middle - half), max(*stretch.xs, middle + half)
            placed.append((stretch, middle, _take_level(taken, left - 4, right + 4)))
        lanes = max((bar.lane + 1 for bar in bars), default=0)
        top_of_bars = self._height + 6 + LEVEL * len(taken) + 10 * bool(taken)
        top_of_text = top_of_bars + BAR * lanes
        for bar in sorted(bars, key=lambda bar: -bar.lane):
            self._bar(bar, top_of_text)
        for stretch, middle, level in placed:
            self._stretch(stretch, middle, top_of_bars - 15 - LEVEL * level, top_of_text)
        for text, box in words:
            if text.strip():
                self._text(text, (box.left + box.right) / 2, top_of_text + 17, FONT_SIZE, "#1b1f24")
        self._height = top_of_text + 24 + 6 * bool(bars)

    def _x(self, x: float) -> float:
        return round(WIDTH - MARGIN - x if self._mirrored else MARGIN + x, 1)

    def _text(self, text: str, x: float, y: float, size: int, colour: str, extra: str = "") -> None:
        text = _UNPRINTABLE.sub("\ufffd", text)
        self._texts.append(
            f'<text x="{self._x(x)}" y="{y:.0f}" font-size="{size}" fill="{colour}" {extra} '
            f'textLength="{min(text_width(text, size), WIDTH - 2 * MARGIN):.1f}" '
            f'lengthAdjust="spacingAndGlyphs">{escape(text)}</text>'
        )

    def _bar(self, bar: _Bar, top_of_text: float) -> None:
        label, top = bar.entity.label_, top_of_text - BAR * (bar.lane + 1)
        place = f'x="{min(self._x(bar.left), self._x(bar.right))}" y="{top:.0f}" rx="3"'
        for height, lightness in (top_of_text + 23 - top, 94), (BAR - 1, 80):
            self._shapes.append(
                f'<rect {place} width="{bar.right - bar.left:.1f}" height="{height:.0f}" '
                f'fill="hsl({hue(label)},65%,{lightness}%)" stroke="#fff"/>'
            )
        if text_width(label, SMALL) <= bar.right - bar.left:
            self._text(label, (bar.left + bar.right) / 2, top + 12, SMALL, "#1b1f24")

    def _stretch(self, stretch: _Stretch, middle: float, y: float, top_of_text: float) -> None:
        x0, x1 = map(self._x, stretch.xs)
        y0, y1 = (top_of_text - BAR * (bar.lane + 1) if bar else y for bar in stretch.bars)
        colour = stretch.arrow.colour
        dashes = 'stroke-dasharray="5 3"' if stretch.arrow.dashed else ""
        self._shapes.append(
            f'<path d="M{x0} {y0:.0f}V{y:.0f}H{x1}V{y1 - 2 * (y1 > y):.0f}" fill="none" '
            f'stroke="{colour}" stroke-width="1.5" stroke-linejoin="round" {dashes}/>'
        )
        tips = (x0, y0, stretch.arrow.mutual and stretch.bars[0]), (x1, y1, stretch.bars[1])
        for x, tip, shown in tips:
            if shown:
                self._shapes.append(f'<path d="M{x} {tip:.0f}l-4 -8h8z" fill="{colour}"/>')
        halo = 'stroke="#fff" stroke-width="4" paint-order="stroke"'
        self._text(stretch.text, middle, y - 6, SMALL, colour, halo)
