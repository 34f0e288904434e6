"""The rows of a CSV or TSV file, whatever its separator and whether or not it quotes its cells."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

SAMPLE = 100
"""How many lines decide the separator."""
MAX_ROW = 20_000_000
"""The most characters in which to look for the quote that closes a cell."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    stray_quote: bool = False
    """Whether a cell starts with a quote that does not enclose it, and so is part of the text."""


class Trial(NamedTuple):
    """The first rows of a table, split in one way."""

    rows: list[Row]
    unspaced: int
    """How many of the lines have the separator with no space after it, unlike prose."""


def read_rows(lines: Iterable[str], score: Callable[[Trial], Any]) -> Iterator[Row]:
    """Stream the rows that are not empty, split in the way that gets the highest score."""
    csv.field_size_limit(2**31 - 1)
    lines = iter(lines)
    top = list(islice(lines, SAMPLE))

    def judge(way: tuple[str, bool]) -> Any:
        unspaced = re.compile(f"[{way[0]}](?! )")
        return score(Trial(list(_rows(top, *way)), sum(bool(unspaced.search(x)) for x in top)))

    ways = [(separator, True) for separator in "\t,;|"]
    # Scripts write tab-separated files with no quoting at all.
    if _is_unquoted(top):
        ways.insert(0, ("\t", False))
    return _rows(chain(top, lines), *max(ways, key=judge))


def _is_unquoted(top: list[str]) -> bool:
    """Tell whether more rows of a tab-separated sample break the rules of quoting than use them."""
    stray = enclosed = 0
    for row in _rows(top, "\t", True):
        # The sample may end inside a quoted cell, which would look like a stray quote.
        cut = len(top) == SAMPLE and "".join(top[row.line - 1 :]).replace('""', "").count('"') % 2
        stray += row.stray_quote and not cut
        enclosed += not row.stray_quote and bool(re.search('(^|\t)"', top[row.line - 1]))
    return stray > 0 and stray >= enclosed


def _rows(lines: Iterable[str], separator: str, quoted: bool) -> Iterator[Row]:
    source = iter(lines)
    ahead: deque[str] = deque()  # Lines that were read in search of a closing quote.
    number, width = 1, 0

    def next_line() -> str:
        return ahead.popleft() if ahead else next(source, "")

    while line := next_line():
        taken, cells, stray = [line], None, False
        if quoted and '"' in line:
            cells = _unquote(taken, next_line, separator)
            if cells is None or _are_rows(taken, separator, width):
                ahead.extendleft(reversed(taken[1:]))
                taken, cells, stray = [line], None, True
        if cells is None:
            cells = _split(line, separator)
        if any(map(str.strip, cells)):
            width = max(width, len(cells))
            yield Row(number, cells, stray)
        number += len(taken)


def _split(line: str, separator: str) -> list[str]:
    return [cell.lstrip(" ") for cell in line.rstrip("\r\n").split(separator)]


def _unquote(taken: list[str], next_line: Callable[[], str], separator: str) -> list[str] | None:
    """Parse the row that starts in `taken`, adding the further lines that its quotes enclose."""

    def lines() -> Iterator[str]:
        yield taken[0]
        size = 0
        while size < MAX_ROW and (line := next_line()):
            size += len(line)
            taken.append(line)
            yield line

    def parse(lines: Iterable[str]) -> list[str] | None:
        try:
            return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return None

    # The csv module allows spaces before a quoted cell, but not after it.
    padding = f'(?<=") +(?=[{separator}\r\n]|$)'
    return parse(lines()) or parse([re.sub(padding, "", "".join(taken))])


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Tell whether the lines between two quotes are rows of their own, not one cell."""
    if len(lines) == 1:
        return False
    rows = [_split(line, separator) for line in lines if line.strip()]
    if separator == "\t":
        return min(map(len, rows)) >= max(width, 2)
    # Prose has commas, so it takes more to be sure: the lines are numbered.
    first, second = (row[0].strip() for row in rows[:2])
    numbered = re.fullmatch(r"\d{1,18}", first) and second == str(int(first) + 1)
    return bool(numbered) and min(map(len, rows)) >= width
