"""CSV or TSV with a column of tagged sentences and a column of labels."""

import io
from collections.abc import Iterator

from ...errors import require
from ..input_file import InputFile
from ..tables import Row, Trial, read_rows
from .record import Record
from .tags import KNOWN_TAGS, TAG, tagged_record

_LABEL_NAMES = "label", "relation", "labels", "relation label", "relation type", "class", "type"


def read_table(file: InputFile) -> Iterator[Record]:
    lines = io.StringIO(file.read_text(), newline="")
    rows = [Row(row.line, [x.strip() for x in row.cells]) for row in read_rows(lines, _fit)]
    first = next((i for i, row in enumerate(rows) if _tagged(row.cells)), None)
    require(first is not None, f"{file}: {KNOWN_TAGS}.")
    above, rows = rows[:first], rows[first:]
    text_column, width = _tagged(rows[0].cells)[0], len(rows[0].cells)
    header = above.pop().cells if above and _named_label(above[-1].cells) is not None else []
    label_column = _named_label(header) if header else _only_label(file, rows, text_column)
    assert label_column is not None
    for number, cells, _ in rows:
        if cells == header:  # Tables that were joined end to end repeat their header.
            continue
        place = f"{file}, line {number}"
        require(
            max(text_column, label_column) < len(cells) and not any(cells[len(header) or width :]),
            f"{place}: the row's cells do not match the columns. Add the missing cell, or put "
            "quotes around a sentence that holds the separator.",
        )
        record = tagged_record(place, cells[text_column], cells[label_column])
        if not cells[label_column]:
            record.unusable = "the pair has no label"
        while above:
            record.leave_out("other", "a row above the table", f"line {above.pop(0).line}")
        yield record


def _tagged(cells: list[str]) -> list[int]:
    return [i for i, cell in enumerate(cells) if TAG.search(cell)]


def _fit(trial: Trial) -> tuple[int, ...]:
    """Score a way to split the rows. Each sign counts only where those before it are equal."""
    rows = [row.cells for row in trial.rows if len(row.cells) > 1]
    whole = [cells for cells in rows if any(len(TAG.findall(cell)) == 4 for cell in cells)]
    sentences = [cell for cells in whole for cell in cells if TAG.search(cell)]
    others = [cell for cells in whole for cell in cells if not TAG.search(cell)]
    return (
        len(whole),
        any(_named_label(cells) is not None for cells in rows if not _tagged(cells)),
        -sum("\t" in cell for cell in sentences),
        -sum(cell.count("(") != cell.count(")") for cell in others),  # Half of `Label(e1,e2)`.
        -len({len(cells) for cells in whole}),
        trial.unspaced,
        -max((len(cell.split()) for cell in others), default=0),  # A label is no clause.
        sum(sentence.rstrip().endswith((".", "!", "?")) for sentence in sentences),
    )


def _named_label(header: list[str]) -> int | None:
    names = [name.strip().lower().replace("_", " ") for name in header]
    return next((names.index(name) for name in _LABEL_NAMES if name in names), None)


def _only_label(file: InputFile, rows: list[Row], text_column: int) -> int:
    columns = {i for i, cell in enumerate(rows[0].cells) if cell} - {text_column}
    for column in list(columns):
        values = [row.cells[column] for row in rows if column < len(row.cells)]
        if values[0].isdigit() and len(set(values)) == len(values):  # It is an id.
            columns.remove(column)
    require(
        len(columns) == 1,
        f"{file}, line {rows[0].line}: cannot tell which column holds the label. Add a header row "
        "that calls it `label`.",
    )
    return columns.pop()
