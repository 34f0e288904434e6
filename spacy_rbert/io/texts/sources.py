"""Streaming documents from files, folders and standard input."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from spacy.vocab import Vocab

from ...doc.entities import entity_spans, has_entity_annotation
from ...doc.relation import span_to_dict
from ...errors import RbertError, require
from ...files import files_in
from ..formats.corpus import read_corpus
from ..formats.json_records import json_values
from .limits import MAX_CHARACTERS, TOO_LONG

Inputs = str | Path | Sequence[str | Path]

STDIN = Path("-")
KINDS = {
    **dict.fromkeys([".txt", ".text", ".md"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    ".json": "json",
    ".parquet": "parquet",
    ".spacy": "spacy",
}
FORMATS = sorted({*KINDS.values(), "lines"})


class Item(NamedTuple):
    """One input document, as plain values."""

    place: str
    id: str | int
    text: str = ""
    ents: Any = None
    """The entities that the record brings, not yet checked."""
    sentences: list[int] | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Source:
    text_field: str
    id_field: str | None
    format: str | None

    def __post_init__(self) -> None:
        require(
            self.format in (None, *FORMATS), f"Set --input-format to one of {', '.join(FORMATS)}."
        )

    def read(self, path: Path) -> Iterator[Item]:
        kind = self.format or KINDS.get(path.suffix.lower())
        if path == STDIN:
            require(
                kind in (None, "text", "lines", "jsonl", "csv"), f"Give {kind} input as a file."
            )
            yield from self._stream(_decoded(sys.stdin.buffer), "stdin", kind)
        elif kind is None:
            problem = f"the suffix is none of {', '.join(KINDS)}: give --input-format"
            yield Item(str(path), str(path), problem=problem)
        elif kind == "parquet":
            yield from self._parquet(path)
        elif kind == "spacy":
            yield from _docbin(path)
        elif kind == "json":
            for number, (place, value) in enumerate(json_values(path), 1):
                yield self._item(place, f"{path}:{number}", value)
        else:
            with path.open("rb") as file:
                yield from self._stream(_decoded(file), str(path), kind)

    def _stream(self, file: TextIO, name: str, kind: str | None) -> Iterator[Item]:
        if kind == "text":
            text = file.read(MAX_CHARACTERS + 1)
            yield Item(name, name, text, problem=TOO_LONG if len(text) > MAX_CHARACTERS else None)
            return
        if kind == "csv":
            yield from self._csv(file, name)
            return
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            kind = kind or ("jsonl" if line.lstrip().startswith("{") else "lines")
            place, default_id = f"{name}, line {number}", f"{name}:{number}"
            if kind == "lines":
                yield Item(place, default_id, line.rstrip("\r\n"))
                continue
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                yield Item(place, default_id, problem=f"not valid JSON in UTF-8 ({error})")
            else:
                yield self._item(place, default_id, value)

    def _item(self, place: str, default_id: str, value: Any) -> Item:
        if not isinstance(value, Mapping):
            return Item(place, default_id, problem="the record is not an object")
        key = value.get(self.id_field or "id")
        if key is None or key == "":
            if self.id_field:
                return Item(place, default_id, problem=f"no id in the field {self.id_field!r}")
            key = default_id
        key = key if type(key) is int else str(key)
        if not isinstance(text := value.get(self.text_field), str):
            problem = f"no text in the field {self.text_field!r}: name another with --text-field"
            return Item(place, key, problem=problem)
        return Item(place, key, text, value.get("ents"))

    def _columns(self, name: str, header: Iterable[str]) -> dict[str, str]:
        """Map the columns that we read to the fields' names, whatever their letter case."""
        columns = {}
        for field in self.text_field, self.id_field or "id", "ents":
            found = [column for column in header if column.strip().lower() == field.lower()]
            found = [column for column in found if column == field] or found
            require(len(found) < 2, f"{name} has several columns named {field!r}. Rename one.")
            columns.update(dict.fromkeys(found, field))
        return columns

    def _no_column(self, name: str) -> RbertError:
        return RbertError(
            f"{name} has no column {self.text_field!r}. Name the column with --text-field. "
            "A CSV file needs a header row and UTF-8."
        )

    def _csv(self, file: TextIO, name: str) -> Iterator[Item]:
        csv.field_size_limit(2**31 - 1)
        top = list(islice(file, 20))
        headers = [
            (number, -len(cells), separator, cells)
            for number, line in enumerate(top, 1)
            for separator in ("\t,;|" if name.lower().endswith(".tsv") else ",\t;|")
            for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
            if self.text_field.lower() in (cell.strip().lower() for cell in cells)
        ]
        if not headers:
            raise self._no_column(name)
        skipped, _, separator, header = min(headers, key=lambda found: found[:2])
        columns = self._columns(name, header)
        rows = csv.reader(chain(top[skipped:], file), delimiter=separator, strict=True)
        while True:
            first = skipped + rows.line_num + 1
            place, default_id = f"{name}, line {first}", f"{name}:{first}"
            try:
                cells = next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                problem = f"broken quoting, up to line {skipped + rows.line_num} ({error})"
                yield Item(place, default_id, problem=problem)
                continue
            if any(cells[len(header) :]):
                yield Item(place, default_id, problem="the row has more cells than the header")
            elif any(map(str.strip, cells)):
                row = {columns[c]: x for c, x in zip(header, cells, strict=False) if c in columns}
                yield self._item(place, default_id, row)

    def _parquet(self, path: Path) -> Iterator[Item]:
        import pyarrow
        import pyarrow.parquet

        try:
            with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
                columns = self._columns(str(path), file.schema_arrow.names)
                if self.text_field not in columns.values():
                    raise self._no_column(str(path))
                batches = file.iter_batches(256, columns=list(columns))
                rows = (row for b in batches for row in b.rename_columns(columns).to_pylist())
                for number, row in enumerate(rows, 1):
                    yield self._item(f"{path}, row {number}", f"{path}:{number}", row)
        except pyarrow.ArrowException as error:
            raise RbertError(
                f"{path}: not readable as Parquet ({error}). Write it again."
            ) from None


def given_paths(inputs: Inputs) -> list[Path]:
    """Check that each input is a file, a folder or standard input."""
    paths = list(map(Path, [inputs] if isinstance(inputs, str | Path) else inputs))
    for path in (path for path in paths if path != STDIN):
        require(path.exists(), f"{path} does not exist. Check the path.")
        require(
            path.is_file() or path.is_dir(),
            f"{path} can be read only once. Pipe it to standard input, and name - as the input.",
        )
    return paths


def read_texts(inputs: Inputs, source: Source) -> Iterator[Item]:
    files = [file for path in given_paths(inputs) for file in files_in(path)]
    return chain.from_iterable(map(source.read, files))


def _decoded(file: Any) -> TextIO:
    # Bytes that are not UTF-8 become surrogates, for which their own record alone is refused.
    return io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="")


def _docbin(path: Path) -> Iterator[Item]:
    for number, doc in enumerate(read_corpus(path, Vocab()), 1):
        ents = sentences = None
        if has_entity_annotation(doc, None):
            ents = [span_to_dict(span) for span in entity_spans(doc, None)]
        if len(doc) and doc.has_annotation("SENT_START"):
            sentences = [sentence.start_char for sentence in doc.sents]
        key = doc.user_data.get("id", f"{path}:{number}")
        yield Item(f"{path}, record {number}", key, doc.text, ents, sentences)
