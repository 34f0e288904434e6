"""The table of formats, and recognising a file's."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...errors import require
from ...files import files_in, read_text
from .account import Account
from .brat import read_brat
from .docbin import read_docbin
from .doccano import Doccano
from .dygie import Dygie
from .json_records import JsonFormat, json_values
from .labelstudio import LabelStudio
from .native import Native
from .opennre import OpenNre
from .prodigy import Prodigy
from .record import Record, Remark
from .semeval import SENTENCE, read_semeval
from .spert import Spert
from .table import read_table
from .tacred import Tacred
from .tags import TAG


class Reader(NamedTuple):
    name: str
    read: Callable[[Path], Iterable[Record]]
    repeats: bool = False
    """Whether records with the same text and entities are one document, to be merged."""


_JSON: list[type[JsonFormat]] = [
    Native,
    Spert,
    Dygie,
    Prodigy,
    LabelStudio,
    Doccano,
    Tacred,
    OpenNre,
]
READERS = {
    reader.name: reader
    for reader in [
        *(Reader(format.name, format.read, format.repeats) for format in _JSON),
        Reader("semeval", read_semeval),
        Reader("brat", read_brat),
        Reader("table", read_table, repeats=True),
        Reader("spacy", read_docbin),
    ]
}
_SUFFIXES = {".ann", ".csv", ".json", ".jsonl", ".ndjson", ".spacy", ".tsv", ".txt"}


def find_sources(
    source: Path, format: str | None, account: Account
) -> Iterator[tuple[Path, Reader]]:
    """Yield each annotation file with its reader. Note the files of a folder that are not one."""
    names = ", ".join(sorted(READERS))
    require(format in (None, *READERS), f"No format is named {format!r}. Use one of {names}.")
    require(source.exists(), f"{source} does not exist. Check the path.")
    paths = files_in(source)
    annotated = {path.with_suffix("") for path in paths if path.suffix.lower() == ".ann"}
    for path in paths:
        if path == source:
            fitting = [format] if format else _recognise(path)
            require(fitting, f"{path}: the format is not recognised. Give --format: {names}.")
        elif path.suffix.lower() == ".txt" and path.with_suffix("") in annotated:
            continue
        else:
            fitting = _recognise(path) if path.suffix.lower() in _SUFFIXES else []
            fitting = [name for name in fitting if format in (None, name)]
        require(len(fitting) < 2, f"{path} could be {' or '.join(fitting)}. Give --format.")
        if fitting:
            yield path, READERS[fitting[0]]
        else:
            reason = f"not a file of {format or 'recognised'} annotations"
            account.add_remarks([Remark("left out", "other", reason, str(path), "")])


def _recognise(path: Path) -> list[str]:
    if path.suffix.lower() == ".spacy":
        return ["spacy"]
    if path.suffix.lower() == ".ann" or path.with_suffix(".ann").is_file():
        return ["brat"]
    text = read_text(path).lstrip()
    if re.match(r'\{\s*"|\[\s*\{', text):
        for _, value in islice(json_values(path), 100):
            if names := [f.name for f in _JSON if isinstance(value, dict) and f.fits(value)]:
                return names
        return []
    lines = list(islice(filter(str.strip, text[:100_000].splitlines()), 10))
    tagged = [line for line in lines if TAG.search(line)]
    if not tagged:
        return []
    # A table with an id column can look like SemEval, but it has no line of its own for the label.
    if SENTENCE.fullmatch(lines[0].strip()) and not TAG.search("".join(lines[1:2])):
        return ["semeval"]
    return ["table"]
