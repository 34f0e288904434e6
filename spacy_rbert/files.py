"""Reading text files, and writing outputs whole or not at all."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import RbertError, require


def read_text(path: Path) -> str:
    """Read UTF-8 with its line ends as they are, since offsets may count them."""
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RbertError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and stripped text of each line that is not blank."""
    lines = enumerate(re.split(r"\r\n?|\n", read_text(path)), 1)
    return ((number, line.strip()) for number, line in lines if line.strip())


def files_in(source: Path) -> list[Path]:
    """List a folder's files at any depth, without hidden ones. A file stands for itself."""
    if not source.is_dir():
        return [source]
    return sorted(
        path
        for path in source.rglob("*")
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(source).parts)
    )


def require_free(output: Path, overwrite: bool, marker: str, source: Path | None) -> None:
    """Check that a folder may be written. Only one of its kind, with `marker`, is replaced."""
    require(
        not (source and source.exists() and source.resolve().is_relative_to(output.resolve())),
        f"{output} is the input, or holds it. Name a new folder.",
    )
    require(
        not output.exists() or (overwrite and (output / marker).is_file()),
        f"{output} exists. Name a new folder, or pass --overwrite to replace an earlier output.",
    )


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a place to write a file or folder, and move it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        draft = Path(folder, "new", path.name)
        draft.parent.mkdir()
        yield draft
        if draft.is_dir() and path.is_dir():
            os.replace(path, Path(folder, "old"))
        os.replace(draft, path)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")
