"""The files in a `.zip` or `.tar.gz`. They are read in place, so nothing is written to disk."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from ..errors import require
from .input_file import InputFile, check_size, on_disk, unpacking

_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
_ENCRYPTED = 0x1


def unpack(path: Path) -> list[InputFile]:
    """List an archive's files, without hidden ones. Any other file stands for itself."""
    if path.name.lower().endswith(".zip"):
        members = _zip(path)
    elif path.name.lower().endswith((".tar.gz", ".tgz", ".tar")):
        members = _tar(path)
    else:
        return [on_disk(path)]
    with unpacking(path):
        files = [file for file in members if not _hidden(file.path.relative_to(path))]
    require(files, f"{path} holds no files. Export it again.")
    return sorted(files, key=lambda file: file.path)


def _zip(path: Path) -> Iterator[InputFile]:
    archive = zipfile.ZipFile(path)  # It closes when the last of its files is dropped.
    # zipfile never gives more than the size that a member declares.
    check_size(path, sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        require(
            member.compress_type in _METHODS and not member.flag_bits & _ENCRYPTED,
            f"{path} has a password or an unusual compression. Unpack it, and name the folder.",
        )
        if not member.is_dir():
            yield InputFile(_inside(path, member.filename), partial(archive.open, member))


def _tar(path: Path) -> Iterator[InputFile]:
    # A compressed tar file can only be read from start to end, so its files are kept in memory.
    with tarfile.open(path) as archive:
        unpacked = 0
        for member in archive:
            unpacked += tarfile.BLOCKSIZE + member.size
            check_size(path, unpacked)
            if member.isfile() and (file := archive.extractfile(member)):
                yield InputFile(_inside(path, member.name), partial(io.BytesIO, file.read()))


def _inside(archive: Path, name: str) -> Path:
    parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
    return archive.joinpath(*(part for part in parts if part.strip("./")))


def _hidden(member: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in member.parts)
