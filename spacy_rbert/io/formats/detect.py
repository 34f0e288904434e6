"""The table of formats, and recognising a file's."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

from spacy.vocab import Vocab

from ...errors import require
from ...files import files_in
from ..archives import unpack
from ..input_file import InputFile, on_disk
from .bioc import read_bioc
from .brat import read_brat
from .docbin import read_docbins
from .doccano import Doccano
from .docred import Docred
from .dygie import Dygie
from .json_records import JsonFormat, json_values
from .labelstudio import MINIMAL, LabelStudio, is_minimal
from .native import Native
from .opennre import OpenNre
from .prodigy import Prodigy
from .pubtator import is_title, read_pubtator
from .record import Record, Remark
from .semeval import SENTENCE, read_semeval
from .spert import Spert
from .table import read_table
from .tacred import Tacred
from .tags import KNOWN_TAGS, TAG

_JSON_FORMATS: list[type[JsonFormat]] = [
    Native,
    Spert,
    Dygie,
    Docred,
    Prodigy,
    LabelStudio,
    Doccano,
    Tacred,
    OpenNre,
]
_JSON = {format.name: format for format in _JSON_FORMATS}
_TEXT: dict[str, Callable[[InputFile], Iterable[Record]]] = {
    "bioc": read_bioc,
    "pubtator": read_pubtator,
    "semeval": read_semeval,
    "table": read_table,
}
FORMATS = sorted([*_JSON, *_TEXT, "brat", "spacy"])
REPEATING = {
    "bioc",
    "pubtator",
    "table",
    *(name for name, format in _JSON.items() if format.repeats),
}
"""The formats in which records with the same text and annotation are one document."""

# Label Studio gives the files in cloud storage no suffix.
_SUFFIXES = {"", ".ann", ".csv", ".json", ".jsonl", ".ndjson", ".spacy", ".tsv", ".txt"}
_SUFFIXES |= {".bioc", ".pubtator", ".xml"}
_ANY_TAG = re.compile(r"[<\[]/?(e\d+|subj|obj|head|tail|ent)[\w:-]*[>\]]", re.IGNORECASE)


class Annotations(NamedTuple):
    """A file of annotations, or the text of a brat document."""

    file: InputFile
    format: str


def find_annotations(source: Path, format: str | None) -> tuple[list[Annotations], list[Remark]]:
    """List the annotation files in a file, folder or archive, and remark on the other files."""
    names = ", ".join(FORMATS)
    require(format in (None, *FORMATS), f"No format is named {format!r}. Use one of {names}.")
    require(source.exists(), f"{source} does not exist. Check the path.")
    files = [file for path in files_in(source) for file in unpack(path)]
    if [file.path for file in files] == [source]:
        return _one_file(files[0], format), []
    annotated = {file.plain_path.with_suffix("") for file in files if file.suffix == ".ann"}
    found, remarks = [], []
    for file in files:
        if file.suffix in (".ann", ".txt") and file.plain_path.with_suffix("") in annotated:
            fitting, reason = ["brat"], ""
        elif file.suffix in _SUFFIXES:
            fitting, reason = _recognise(file, in_folder=True)
        else:
            fitting, reason = [], ""
        fitting = [name for name in fitting if format in (None, name)]
        require(len(fitting) < 2, f"{file} could be {' or '.join(fitting)}. Give --format.")
        if fitting:
            found.append(Annotations(file, fitting[0]))
        else:
            reason = reason or f"not a file of {format or 'recognised'} annotations"
            remarks.append(Remark("left out", "other", reason, str(file), ""))
    return found, remarks


def read_records(found: Iterable[Annotations], vocab: Vocab) -> Iterator[tuple[str, Record]]:
    """Yield each record with its format. A reader gets its files together, to compare them."""
    ordered = sorted(found, key=lambda annotations: annotations.format)
    for format, group in groupby(ordered, key=lambda annotations: annotations.format):
        for record in _read(format, [annotations.file for annotations in group], vocab):
            yield format, record


def _read(format: str, files: Sequence[InputFile], vocab: Vocab) -> Iterable[Record]:
    if format in _JSON:
        return _JSON[format].read(files)
    if format in _TEXT:
        return chain.from_iterable(map(_TEXT[format], files))
    return read_brat(files) if format == "brat" else read_docbins(files, vocab)


def _one_file(file: InputFile, format: str | None) -> list[Annotations]:
    pair = [
        next((path for path in map(file.path.with_suffix, suffixes) if path.is_file()), None)
        for suffixes in ((".ann", ".ANN"), (".txt", ".TXT"))
    ]
    if format in (None, "brat") and file.path in pair and pair[0]:
        return [Annotations(on_disk(path), "brat") for path in pair if path]
    require(format != "brat", f"{file}: there is no {file.path.stem}.ann. Name a brat folder.")
    fitting, reason = ([format], "") if format else _recognise(file, in_folder=False)
    reason = reason or f"the format is not recognised. Give --format: {', '.join(FORMATS)}"
    require(fitting, f"{file}: {reason}.")
    require(len(fitting) < 2, f"{file} could be {' or '.join(fitting)}. Give --format.")
    return [Annotations(file, fitting[0])]


def _recognise(file: InputFile, in_folder: bool) -> tuple[list[str], str]:
    """Name the formats that fit a file or, if there is more to say than that none does, why."""
    if file.suffix == ".spacy":
        return ["spacy"], ""
    with file.stream() as stream:
        top = stream.read(100_000).lstrip()
    if not top:
        return [], "the file is empty"
    # A file that was named on its own, and is not the JSON that it should be, is told where.
    is_json = not in_folder and file.suffix in (".json", ".jsonl", ".ndjson") and "{" in top
    if is_json or re.match(r'(\[\s*)?\{\s*"', top):
        return _recognise_json(file)
    if top.startswith("<") and re.search(r"<collection\b.*?<document\b", top, re.DOTALL):
        return ["bioc"], ""
    lines = list(islice(filter(str.strip, top.splitlines()), 30))
    if is_title(lines[0]):
        return ["pubtator"], ""
    tagged = [line for line in lines if TAG.search(line)]
    if not tagged:
        is_table = file.suffix in (".csv", ".tsv") or any(map(_ANY_TAG.search, lines))
        return [], KNOWN_TAGS if is_table else ""
    # A table with an id column can look like SemEval, but it has no line of its own for the label.
    if SENTENCE.fullmatch(lines[0].strip()) and not TAG.search("".join(lines[1:2])):
        return ["semeval"], ""
    if in_folder and file.suffix not in (".csv", ".tsv") and not _mostly_rows(lines):
        return [], ""  # Notes that mention the tags.
    return ["table"], ""


def _mostly_rows(lines: list[str]) -> bool:
    rows = [line for line in lines if len(TAG.findall(line)) == 4]
    with_tabs, with_others = (sum(bool(re.search(x, row)) for row in rows) for x in ("\t", "[,;|]"))
    return 2 * with_tabs >= len(lines) or 2 * with_others > max(len(lines), 2)


def _recognise_json(file: InputFile) -> tuple[list[str], str]:
    for _, value in islice(json_values(file), 100):
        if is_minimal(value):
            return [], MINIMAL
        if names := [n for n, f in _JSON.items() if isinstance(value, dict) and f.fits(value)]:
            return names, ""
    return [], ""
