"""An input file, on disk or in an archive, and its bytes as text."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import chardet

from ..errors import RbertError, require

MAX_UNPACKED = 2**30
"""The most bytes that an archive may unpack to, or a `.gz` file that is read whole."""
MAX_LINE = 50_000_000

_BLOCK = 2**16
_UNICODE = ["utf-8", "utf-8-sig", "utf-16"]
# Candidates only so that a file in one of them is refused, not read as cp1252.
_OTHER_SCRIPTS = ["cp1251", "cp932", "cp949", "gb18030"]
_CHANCE = 0.065
"""The confidence that a few words of cp1252 can reach for one of those."""
_DAMAGED = zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError


@dataclass(frozen=True)
class InputFile:
    path: Path
    """What the user would call it. In an archive, that is `export.zip/folder/member`."""
    opener: Callable[[], IO[bytes]]

    def __str__(self) -> str:
        return str(self.path)

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def plain_path(self) -> Path:
        """The path without `.gz`."""
        return self.path.with_suffix("") if self.gzipped else self.path

    @property
    def suffix(self) -> str:
        return self.plain_path.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[Any]:
        with unpacking(self.path), self.opener() as file:
            yield gzip.GzipFile(fileobj=file) if self.gzipped else file

    def read_bytes(self) -> bytes:
        with self.open() as file:
            if self.gzipped:
                check_size(self.path, file.seek(MAX_UNPACKED + 1))
                file.seek(0)
            return file.read()

    def read_text(self, *, unicode_only: bool = False) -> str:
        """Read the text with its line ends as they are, since offsets may count them."""
        data = self.read_bytes()
        try:
            return data.decode(_encoding(io.BytesIO(data), unicode_only))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise RbertError(
                f"{self}, line {line}: not UTF-8 text. Save the file as UTF-8."
            ) from None

    def read_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the number and stripped text of each line that is not blank."""
        lines = enumerate(re.split(r"\r\n?|\n", self.read_text()), 1)
        return ((number, line.strip()) for number, line in lines if line.strip())

    @contextmanager
    def stream(self, *, unicode_only: bool = False) -> Iterator[IO[str]]:
        """Open the file as text, to be read a piece at a time."""
        with self.open() as file:
            encoding = _encoding(file, unicode_only)
            file.seek(0)
            try:
                yield decoded(file, encoding)
            except UnicodeDecodeError:
                raise RbertError(f"{self}: damaged UTF-16. Save the file as UTF-8.") from None


def on_disk(path: Path) -> InputFile:
    return InputFile(path, lambda: path.open("rb"))


def decoded(file: Any, encoding: str = "utf-8-sig") -> IO[str]:
    # Bytes that do not decode become surrogates, for which their own record alone is refused.
    return io.TextIOWrapper(file, encoding=encoding, errors="surrogateescape", newline="")


def lines_of(file: IO[str], name: str) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
        if len(line) == MAX_LINE:
            raise RbertError(
                f"{name}, line {number}: over {MAX_LINE:,} characters. Write one record a line."
            )
        yield line


def check_size(archive: Path, size: int) -> None:
    require(
        size <= MAX_UNPACKED,
        f"{archive} unpacks to over {MAX_UNPACKED // 2**30} GiB. Unpack it, and name the result.",
    )


@contextmanager
def unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise RbertError(f"{path}: cannot be unpacked ({error}). Export it again.") from None


def _encoding(file: IO[bytes], unicode_only: bool) -> str:
    """Name the encoding, judging by the first part of the file that is not plain ASCII."""
    if unicode_only:
        sample, candidates = file.read(2), _UNICODE
    else:
        blocks = iter(partial(file.read, _BLOCK), b"")
        sample = next((block for block in blocks if not block.isascii()), b"") + file.read(_BLOCK)
        candidates = [*_UNICODE, "cp1252", *_OTHER_SCRIPTS]
    found = chardet.detect(
        sample,
        max_bytes=2 * _BLOCK,
        include_encodings=candidates,
        no_match_encoding=None,
        compat_names=False,
    )
    encoding = found["encoding"]
    if encoding in _OTHER_SCRIPTS and found["confidence"] < _CHANCE:
        return "cp1252"
    return encoding if encoding in ("utf-16", "cp1252") else "utf-8-sig"
