"""A table of known facts, with a head, a label and a tail in each row."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..errors import RbertError, require
from .input_file import lines_of, on_disk
from .tables import Row, Trial, read_rows

_COLUMNS = (
    ("head", "subject", "source"),
    ("label", "relation", "predicate"),
    ("tail", "object", "target"),
)
_TOP = 20
"""How many rows may stand above the header."""


class KnownFact(NamedTuple):
    line: int
    head: str
    label: str
    tail: str


def read_fact_table(path: Path) -> Iterator[KnownFact]:
    """Stream the rows, so that a table of any length takes little memory."""
    require(path.is_file(), f"{path} does not exist. Check the path.")
    require(path.suffix.lower() not in (".xlsx", ".xls", ".ods"), f"{path}: save the sheet as CSV.")
    with on_disk(path).stream() as text:
        rows = read_rows(lines_of(text, str(path)), _fit)
        header = next((row for row in islice(rows, _TOP) if _columns(row)), None)
        first = next(rows, None)
        if header is None:
            raise RbertError(
                f"{path}: add a header row that names the columns head, label and tail."
            )
        if first is None:
            raise RbertError(f"{path} has no rows below its header. Add some facts.")
        head, label, tail = _columns(header)
        width = len(header.cells)
        for row in chain([first], rows):
            cells = row.cells + [""] * (width - len(row.cells))
            fact = KnownFact(
                row.line, cells[head].strip(), cells[label].strip(), cells[tail].strip()
            )
            if not all(fact) or any(map(str.strip, cells[width:])):
                raise RbertError(
                    f"{path}, line {row.line}: a row needs a head, a label and a tail. Fill the "
                    "empty cell, or put quotes around a name that holds the separator."
                )
            if not all(map(str.isascii, cells)) and re.search("[\udc80-\udcff]", "".join(cells)):
                raise RbertError(f"{path}, line {row.line}: not UTF-8. Save the file as UTF-8.")
            # Tables that were joined end to end repeat their header.
            if fact.label.lower() not in _COLUMNS[1] or not _columns(row):
                yield fact


def _columns(row: Row) -> list[int]:
    """Find the three columns in a header. Any other row gives none."""
    names = [cell.strip(" \t\ufeff\xa0").lower() for cell in row.cells]
    found = [[names.index(name) for name in own if name in names] for own in _COLUMNS]
    return [own[0] for own in found] if all(found) else []


def _fit(trial: Trial) -> bool:
    return any(map(_columns, trial.rows[:_TOP]))
