"""Writing the shards' payloads as one file, in the format that its suffix names."""

import csv
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spacy.tokens import DocBin
from spacy.util import minibatch

from ..doc.rows import FACT_COLUMNS, RELATION_COLUMNS, fact_row, relation_row
from .graph import write_graphml
from .records import records_in, sentence_of

Writer = Callable[[Iterable[bytes], Path, bool], None]
"""Takes the payloads, the file, and whether a table's rows are facts and not relations."""


def _columns(facts: bool) -> dict[str, type]:
    return {"id": str, **(FACT_COLUMNS if facts else RELATION_COLUMNS)}


def _rows(payloads: Iterable[bytes], facts: bool) -> Iterator[list[Any]]:
    for record in records_in(payloads):
        if facts:
            rows = (fact_row(f, sentence_of(f, record)) for f in record["facts"])
        else:
            rows = (relation_row(rel, sentence_of(rel, record)) for rel in record["rels"])
        for row in rows:
            yield [str(record["id"]), *row.values()]


def _write_jsonl(payloads: Iterable[bytes], path: Path, facts: bool) -> None:
    with path.open("wb") as file:
        file.writelines(payloads)


def _write_csv(payloads: Iterable[bytes], path: Path, facts: bool, delimiter: str = ",") -> None:
    # Excel needs the byte order mark to read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_columns(facts))
        writer.writerows(map(_as_text, row) for row in _rows(payloads, facts))


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a text as a formula."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value


def _write_parquet(payloads: Iterable[bytes], path: Path, facts: bool) -> None:
    import pyarrow
    import pyarrow.parquet

    kinds = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64()}
    schema = pyarrow.schema([(name, kinds[kind]) for name, kind in _columns(facts).items()])
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for rows in minibatch(_rows(payloads, facts), 20_000):
            writer.write(pyarrow.table(list(zip(*rows, strict=True)), schema=schema))


def _write_docbin(payloads: Iterable[bytes], path: Path, facts: bool) -> None:
    merged = DocBin(store_user_data=True)
    for payload in payloads:
        merged.merge(DocBin(store_user_data=True).from_bytes(payload))
    merged.to_disk(path)


def _write_graphml(payloads: Iterable[bytes], path: Path, facts: bool) -> None:
    write_graphml(records_in(payloads), path)


WRITERS: dict[str, Writer] = {
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".parquet": _write_parquet,
    ".spacy": _write_docbin,
    ".graphml": _write_graphml,
}
