"""The text that Label Studio shows for HTML or paragraphs, and where a region lies in it."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Annotated, Any

from pydantic import Field

from .json_records import Part
from .offsets import same_text

_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_INLINE = re.compile(
    "a|abbr|b|bdi|cite|code|del|em|font|i|ins|mark|q|s|small|span|strong|sub|sup|time|u|wbr"
)
_UNSEEN = "script", "style", "title"

_Position = Annotated[int | float | str | None, Field(union_mode="left_to_right")]


class Range(Part):
    """A region. In HTML and paragraphs, `start` and `end` name the nodes that it runs between."""

    start: _Position = None
    end: _Position = None
    text: Any = None
    startOffset: int | None = None
    endOffset: int | None = None
    globalOffsets: dict[str, int] | None = None


@dataclass
class Shown:
    """A field of a task as plain text."""

    text: str
    nodes: dict[str, int] = field(default_factory=dict)
    """Where each paragraph starts, by its number, or each HTML node, by its XPath."""
    pieces: list[tuple[int, int]] = field(default_factory=list)
    """Where each HTML text node starts: as `globalOffsets` count, and in the text."""

    def locate(self, region: Range) -> tuple[int, int] | None:
        """Give a region's character offsets, if they can be found."""
        if not self.nodes:
            start, end = region.start, region.end
            return (start, end) if isinstance(start, int) and isinstance(end, int) else None
        found = [span for span in (self._by_node(region), self._by_global(region)) if span]
        quote = region.text
        if not isinstance(quote, str) or not quote.strip():
            return found[0] if found else None
        for start, end in found:
            if same_text(self.text[start:end], quote):
                return start, end
        # A browser repairs HTML and counts UTF-16 units, so the place may be a little off.
        pattern = r"\s*".join(map(re.escape, quote.replace("\\n", " ").split()))
        places = [match.span() for match in re.finditer(pattern, self.text)]
        if found and places:
            return min(places, key=lambda place: abs(place[0] - found[0][0]))
        return places[0] if len(places) == 1 else None

    def _by_node(self, region: Range) -> tuple[int, int] | None:
        first, last = (self.nodes.get(str(node)) for node in (region.start, region.end))
        if first is None or last is None or region.startOffset is None or region.endOffset is None:
            return None
        return first + region.startOffset, last + region.endOffset

    def _by_global(self, region: Range) -> tuple[int, int] | None:
        offsets = region.globalOffsets or {}
        start, end = offsets.get("start", 0), offsets.get("end", 0)
        if not (self.pieces and 0 <= start < end):
            return None
        first = self.pieces[bisect_right(self.pieces, start, key=lambda piece: piece[0]) - 1]
        last = self.pieces[bisect_left(self.pieces, end, key=lambda piece: piece[0]) - 1]
        return first[1] + start - first[0], last[1] + end - last[0]


def show_paragraphs(paragraphs: list[dict[str, Any]]) -> Shown:
    """Put each paragraph on a line. Its words are in `text`, or else in the longest field."""
    sizes: Counter[str] = Counter()
    for paragraph in paragraphs:
        sizes.update({key: len(x) for key, x in paragraph.items() if isinstance(x, str)})
    key = "text" if "text" in sizes or not sizes else sizes.most_common(1)[0][0]
    lines = [str(paragraph.get(key, "")) for paragraph in paragraphs]
    nodes, start = {}, 0
    for number, line in enumerate(lines):
        nodes[str(number)] = start
        start += len(line) + 1
    return Shown("\n".join(lines), nodes)


def show_html(html: str) -> Shown:
    """Take the tags out of HTML, with a blank line between two blocks."""
    page = _Page()
    page.feed(html.replace("\r\n", "\n"))
    page.close()
    return Shown("".join(page.parts), page.nodes, page.pieces)


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.nodes = {"": 0}
        self.pieces: list[tuple[int, int]] = []
        self._open = [("", "")]  # The tag and XPath of each open element.
        self._children: Counter[str] = Counter()
        self._length = self._counted = 0
        self._gap = ""

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag == self._open[-1][0] and tag in ("p", "li", "td", "tr"):
            self._open.pop()  # These need no end tag.
        if tag == "br":
            self._counted += 1
            self._gap += "\n"
        elif not _INLINE.fullmatch(tag):
            self._gap = "\n\n"
        if not _VOID.fullmatch(tag) and tag not in ("html", "head", "body"):
            self._open.append((tag, self._child(tag)))

    def handle_endtag(self, tag: str) -> None:
        if not _INLINE.fullmatch(tag) and not _VOID.fullmatch(tag):
            self._gap = "\n\n"
        if any(tag == opened for opened, _ in self._open):
            while self._open.pop()[0] != tag:
                pass

    def handle_data(self, data: str) -> None:
        if self._open[-1][0] in _UNSEEN:
            return
        gap = self._gap if self.parts else ""
        start = self._length + len(gap)
        self.nodes[self._child("text()")] = start
        self.nodes.setdefault(self._open[-1][1], start)
        self.pieces.append((self._counted if self.pieces else 0, start))
        self._counted += len(data)
        if data.strip() or (self.parts and not gap):
            self.parts.append(gap + data)
            self._length, self._gap = start + len(data), ""

    def _child(self, name: str) -> str:
        """Give the XPath of the open element's next child of this name."""
        path = f"{self._open[-1][1]}/{name}"
        self._children[path] += 1
        return f"{path}[{self._children[path]}]"
