"""The table of formats, and recognising a file's."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import RbertError, require
from ..files import read_text
from .account import Account
from .dygie import Dygie
from .json_records import JsonFormat, json_values
from .native import Native
from .record import Record
from .semeval import SENTENCE, read_semeval
from .spert import Spert


class Reader(NamedTuple):
    name: str
    read: Callable[[Path], Iterable[Record]]
    repeats: bool = False
    """Whether records with the same text and entities are one document, to be merged."""


_JSON: list[type[JsonFormat]] = [Native, Spert, Dygie]
READERS = {
    reader.name: reader
    for reader in [
        *(Reader(format.name, format.read) for format in _JSON),
        Reader("semeval", read_semeval),
    ]
}


def find_sources(source: Path, format: str | None, account: Account) -> Iterator[tuple[Path, Reader]]:
    require(format in (None, *READERS), f"No format is named {format!r}. Use one of {_names()}.")
    require(source.exists(), f"{source} does not exist. Check the path.")
    yield source, READERS[format or recognise(source)]


def recognise(path: Path) -> str:
    text = read_text(path).lstrip()
    if SENTENCE.match(text):
        return "semeval"
    if re.match(r"\{|\[\s*\{", text):
        for _, value in islice(json_values(path), 100):
            names = [f.name for f in _JSON if isinstance(value, dict) and f.fits(value)]
            if len(names) == 1:
                return names[0]
    raise RbertError(f"{path}: the format is not recognised. Give --format, one of {_names()}.")


def _names() -> str:
    return ", ".join(sorted(READERS))
