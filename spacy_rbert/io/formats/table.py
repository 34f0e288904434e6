"""CSV or TSV with a column of tagged sentences and a column of labels."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from ...errors import require
from ...files import read_text
from .record import Record
from .tags import TAG, tagged_record

Row = tuple[int, list[str]]

_LABEL_NAMES = "label", "relation", "labels", "relation label", "relation type", "class", "type"


def read_table(path: Path) -> Iterator[Record]:
    rows = _rows(read_text(path))
    first = next((i for i, (_, cells) in enumerate(rows) if _tagged(cells)), None)
    require(first is not None, f"{path}: no cell has <e1> and <e2> tags. Tag each pair.")
    above, rows = rows[:first], rows[first:]
    text_column, width = _tagged(rows[0][1])[0], len(rows[0][1])
    header = above.pop()[1] if above and _named_label(above[-1][1]) is not None else []
    label_column = _named_label(header) if header else _only_label(path, rows, text_column)
    assert label_column is not None
    for number, cells in rows:
        place = f"{path}, line {number}"
        require(
            max(text_column, label_column) < len(cells) and not any(cells[len(header) or width :]),
            f"{place}: the row's cells do not match the columns. Add the missing cell, or put "
            "quotes around a sentence that holds the separator.",
        )
        record = tagged_record(place, cells[text_column], cells[label_column])
        if not cells[label_column]:
            record.unusable = "the pair has no label"
        while above:
            record.leave_out("other", "a row above the table", f"line {above.pop(0)[0]}")
        yield record


def _tagged(cells: list[str]) -> list[int]:
    return [i for i, cell in enumerate(cells) if TAG.search(cell)]


def _rows(text: str) -> list[Row]:
    """Split by the separator and quoting under which most rows hold one whole pair and more."""

    def whole(rows: list[Row]) -> int:
        return sum(
            len(cells) > 1 and any(len(TAG.findall(cell)) == 4 for cell in cells)
            for _, cells in rows
        )

    # Research code writes tab-separated files with no quoting at all.
    ways = [("\t", csv.QUOTE_MINIMAL), ("\t", csv.QUOTE_NONE)]
    ways += [(separator, csv.QUOTE_MINIMAL) for separator in ",;|"]
    splits = (_split(text, *way) for way in ways)
    return max(splits, key=lambda rows: (whole(rows), -len({len(cells) for _, cells in rows})))


def _split(text: str, separator: str, quoting: int) -> list[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=separator == "\t",
    )
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        return []
    return [(number, cells) for number, cells in rows if any(cells)]


def _named_label(header: list[str]) -> int | None:
    names = [name.lower().replace("_", " ") for name in header]
    return next((names.index(name) for name in _LABEL_NAMES if name in names), None)


def _only_label(path: Path, rows: list[Row], text_column: int) -> int:
    columns = {i for i, cell in enumerate(rows[0][1]) if cell} - {text_column}
    for column in list(columns):
        values = [cells[column] for _, cells in rows if column < len(cells)]
        if values[0].isdigit() and len(set(values)) == len(values):  # It is an id.
            columns.remove(column)
    require(
        len(columns) == 1,
        f"{path}, line {rows[0][0]}: cannot tell which column holds the label. Add a header row "
        "that calls it `label`.",
    )
    return columns.pop()
