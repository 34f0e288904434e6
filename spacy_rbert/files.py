"""Reading text files, and writing outputs whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import RbertError


def read_text(path: Path) -> str:
    """Read UTF-8 with its line ends as they are, since offsets may count them."""
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RbertError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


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
