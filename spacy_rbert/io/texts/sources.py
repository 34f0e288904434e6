"""Streaming documents from files, folders, archives and standard input."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from spacy.vocab import Vocab

from ...doc.entities import entity_spans, has_entity_annotation
from ...doc.stored import span_to_dict
from ...errors import RbertError, require
from ...files import files_in
from ..archives import unpack
from ..formats.corpus import unpack_corpus
from ..formats.json_records import json_values
from ..input_file import InputFile, decoded, lines_of
from ..tables import Trial, read_rows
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

    @property
    def brings_entities(self) -> bool:
        return self.ents is not None and self.ents != ""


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
        if path == STDIN:
            require(
                self.format in (None, "text", "lines", "jsonl", "csv"),
                f"Give {self.format} input as a file.",
            )
            yield from self._stream(decoded(sys.stdin.buffer), "stdin", self.format)
            return
        for file in unpack(path):
            yield from self._file(file)

    def _file(self, file: InputFile) -> Iterator[Item]:
        kind = self.format or self._kind(file)
        if kind is None:
            problem = f"the suffix is none of {', '.join(KINDS)}: give --input-format"
            yield Item(str(file), str(file), problem=problem)
        elif kind == "parquet":
            yield from self._parquet(file)
        elif kind == "spacy":
            yield from _docbin(file)
        elif kind == "json":
            for number, (place, value) in enumerate(json_values(file), 1):
                yield self._item(place, f"{file}:{number}", value)
        else:
            with file.stream(unicode_only=kind == "jsonl") as text:
                yield from self._stream(text, str(file), kind)

    def _kind(self, file: InputFile) -> str | None:
        """Go by the suffix, but look into the two that are often given to another format."""
        kind = KINDS.get(file.suffix)
        if kind != "jsonl" and file.suffix != ".txt":
            return kind
        with file.stream(unicode_only=True) as text:
            top = text.read(1000)
        if kind == "jsonl":
            return "json" if re.match(r"\s*\[\s*\{", top) else kind
        names = top.partition("\n")[0].split("\t")  # Excel saves a table as tab-separated `.txt`.
        return "csv" if len(names) > 1 and self._is_header(names) else kind

    def _stream(self, file: IO[str], name: str, kind: str | None) -> Iterator[Item]:
        if kind == "text":
            text = file.read(MAX_CHARACTERS + 1)
            yield Item(name, name, text, problem=TOO_LONG if len(text) > MAX_CHARACTERS else None)
            return
        if kind == "csv":
            yield from self._csv(file, name)
            return
        for number, line in enumerate(lines_of(file, name), 1):
            # Files that were joined end to end have a byte order mark in the middle.
            line = line.removeprefix("\ufeff")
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
            "A table needs a header row."
        )

    def _is_header(self, cells: list[str]) -> bool:
        return self.text_field.lower() in (cell.strip().lower() for cell in cells)

    def _fit(self, trial: Trial) -> tuple[int, ...]:
        """Prefer the separator that gives the widest header, and the fewest rows that are wider."""
        header = next((row for row in trial.rows if self._is_header(row.cells)), None)
        if header is None:
            return (0,)
        width = len(header.cells)
        return 1, -header.line, width, -sum(len(row.cells) > width for row in trial.rows)

    def _csv(self, file: IO[str], name: str) -> Iterator[Item]:
        rows = read_rows(lines_of(file, name), self._fit)
        header = next((row.cells for row in islice(rows, 20) if self._is_header(row.cells)), None)
        if header is None and Path(name).suffix.lower() in (".txt", ".md"):  # Notes, most likely.
            yield Item(name, name, problem=f"no column {self.text_field!r}: give --text-field")
            return
        if header is None:
            raise self._no_column(name)
        columns = self._columns(name, header)
        for line, cells, stray_quote in rows:
            place, default_id = f"{name}, line {line}", f"{name}:{line}"
            if any(map(str.strip, cells[len(header) :])):
                problem = "the row has more cells than the header: check its quotes"
                yield Item(place, default_id, problem=problem)
            elif stray_quote and any(re.fullmatch('"[^"]*"', cell) for cell in cells):
                problem = "broken quoting: write a quote inside a quoted cell twice"
                yield Item(place, default_id, problem=problem)
            elif cells != header:  # Tables that were joined end to end repeat their header.
                row = {columns[c]: x for c, x in zip(header, cells, strict=False) if c in columns}
                yield self._item(place, default_id, {k: x.strip() for k, x in row.items()})

    def _parquet(self, file: InputFile) -> Iterator[Item]:
        import pyarrow
        import pyarrow.parquet

        try:
            with file.open() as data, pyarrow.parquet.ParquetFile(data, pre_buffer=False) as table:
                columns = self._columns(str(file), table.schema_arrow.names)
                if self.text_field not in columns.values():
                    raise self._no_column(str(file))
                batches = table.iter_batches(256, columns=list(columns))
                rows = (row for b in batches for row in b.rename_columns(columns).to_pylist())
                for number, row in enumerate(rows, 1):
                    yield self._item(f"{file}, row {number}", f"{file}:{number}", row)
        except pyarrow.ArrowException as error:
            raise RbertError(
                f"{file}: not readable as Parquet ({error}). Write it again."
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


def _docbin(file: InputFile) -> Iterator[Item]:
    for number, doc in enumerate(unpack_corpus(file, Vocab()), 1):
        ents = sentences = None
        if has_entity_annotation(doc, None):
            ents = [span_to_dict(span) for span in entity_spans(doc, None)]
        if len(doc) and doc.has_annotation("SENT_START"):
            sentences = [sentence.start_char for sentence in doc.sents]
        key = doc.user_data.get("id", f"{file}:{number}")
        yield Item(f"{file}, record {number}", key, doc.text, ents, sentences)
