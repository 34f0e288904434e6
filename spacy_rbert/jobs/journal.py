"""The folder beside an output that holds a job's finished shards until the output is whole.

Every file in it appears whole or not at all, so a job can stop at any moment. `summary` appears
once the output's draft is complete, and is the last file to go.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import srsly

from ..errors import require
from ..files import locked
from .shards import Result, Shard

_RESTART = "Restore it to continue, or pass --overwrite to start again."


def side_files(output: Path) -> tuple[Path, Path]:
    """Name an output's journal, and its list of records set aside."""
    return output.with_name(output.name + ".partial"), output.with_name(output.name + ".errors")


class Journal:
    def __init__(self, output: Path, overwrite: bool) -> None:
        self.output = output
        self.folder, self.errors = side_files(output)
        self._overwrite = overwrite

    @contextmanager
    def locked(self) -> Iterator[None]:
        with ExitStack() as afterwards, locked(self.folder / "lock", self.output):
            afterwards.callback(self._remove_if_empty)  # Windows cannot delete a lock that is held.
            yield

    def _remove_if_empty(self) -> None:
        if not any((self.folder / name).exists() for name in ("0.shard", "summary")):
            shutil.rmtree(self.folder, ignore_errors=True)

    def check_output(self) -> None:
        require(
            self._overwrite or not self.output.exists() or (self.folder / "summary").exists(),
            f"{self.output} exists. Name another output, or pass --overwrite.",
        )

    def begin(self, job: dict[str, Any]) -> dict[str, Any] | None:
        """Check that the folder is this job's. Returns its summary, if it has got that far."""
        job = json.loads(json.dumps(job))
        summary, started = self._read("summary"), self._read("job")
        earlier = summary["job"] if summary else started
        if changed := [name for name in job if earlier and earlier.get(name) != job[name]]:
            require(
                self._overwrite,
                f"The job in {self.folder} was started with another {changed[0]}. {_RESTART}",
            )
        if changed or not earlier:
            self.clear()
            self._write("job", job)
            return None
        return summary and summary["counts"]

    def saved(self, shard: Shard) -> Result | None:
        found = self._read(f"{shard.number}.shard")
        if found and found[0] != shard.digest:
            require(
                self._overwrite,
                f"The input from {shard.items[0].place} on differs from what the job in "
                f"{self.folder} read. {_RESTART}",
            )
            return None
        return Result(*found) if found else None

    def save(self, shard: Shard, result: Result) -> None:
        self._write(f"{shard.number}.shard", result)

    def results(self, count: int) -> Iterator[Result]:
        return (Result(*self._read(f"{number}.shard")) for number in range(count))

    def complete(self, write: Callable[[Path, Path], None], counts: dict[str, Any]) -> None:
        """Write drafts of the output and the list of errors, and record that they are whole."""
        drafts = self.folder / "output", self.folder / "errors"
        try:
            write(*drafts)
            for draft in drafts:
                _sync(draft)
        except OSError:
            drafts[0].unlink(missing_ok=True)  # On a full disk, give the space back.
            raise
        self._write("summary", {"job": self._read("job"), "counts": counts})

    def publish(self) -> None:
        with suppress(FileNotFoundError):  # An earlier run got this far.
            if (self.folder / "errors").stat().st_size:
                os.replace(self.folder / "errors", self.errors)
            else:
                self.errors.unlink()
        with suppress(FileNotFoundError):
            os.replace(self.folder / "output", self.output)
        self.clear()

    def clear(self) -> None:
        last = {"job": 1, "summary": 2}
        for path in sorted(self.folder.iterdir(), key=lambda path: last.get(path.name, 0)):
            if path.name in ("output", "errors", "draft", *last) or path.suffix == ".shard":
                path.unlink()

    def _read(self, name: str) -> Any:
        path = self.folder / name
        return srsly.msgpack_loads(path.read_bytes()) if path.exists() else None

    def _write(self, name: str, value: Any) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(srsly.msgpack_dumps(value))
        _sync(draft)
        os.replace(draft, self.folder / name)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
