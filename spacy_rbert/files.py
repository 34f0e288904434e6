"""Listing a folder, and writing outputs whole or not at all, one process at a time."""

import os
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import RbertError, require


def files_in(source: Path) -> list[Path]:
    """List a folder's files at any depth, without hidden ones. A file stands for itself.

    Links to folders are followed, but no folder is listed twice, and none above the source.
    """
    if not source.is_dir():
        return [source]
    files, folders, seen = [], deque([source]), set(source.resolve().parents)
    while folders:
        folder = folders.popleft()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                continue
            if path.is_file():
                files.append(path)
            elif path.is_dir() and path.is_symlink():
                folders.append(path)  # Last, so that a folder is listed under its own name.
            elif path.is_dir():
                folders.appendleft(path)
    return sorted(files)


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
def locked(lock_file: Path, output: Path) -> Iterator[None]:
    """Hold the lock on an output, or refuse at once if another process has it."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock_file).acquire(timeout=0)
    except Timeout:
        raise RbertError(f"Another run is writing {output}. Wait for it.") from None
    with held:
        yield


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
