"""Saving and loading our components.

A component's folder has a JSON file with its labels and checksums, and `model`. A shared encoder
is written once, as `encoder` in the folder of the first component that holds it. The others name
that folder.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary, WeakValueDictionary

import srsly
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model

from ..errors import RbertError
from ..models.nodes import encoder_shims
from ..models.sharing import EncoderShim, Pool
from ..models.shim import FORMAT_VERSION, check_version

_pools: WeakKeyDictionary[Language, Pool] = WeakKeyDictionary()


def share_encoders(nlp: Language, model: Model) -> None:
    """Let a new component's model use the encoder of another in its pipeline."""
    for shim in encoder_shims(model):
        shim.pool = _pools.setdefault(nlp, WeakValueDictionary())


class StoredPipe(TrainablePipe):
    """A component that saves what it learned. Its settings come from the config alone, so that
    overrides at load take effect."""

    labels_file: str

    def _labels_to_save(self) -> dict[str, Any]:
        raise NotImplementedError

    def _load_labels(self, saved: dict[str, Any]) -> None:
        raise NotImplementedError

    @property
    def _encoder(self) -> EncoderShim | None:
        return next(iter(encoder_shims(self.model)), None)

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self._parts(exclude, None))

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        folder = Path(path).absolute()
        parts = self._parts(exclude, folder)
        folder.mkdir(parents=True, exist_ok=True)
        if "encoder" not in parts and "model" in parts:
            (folder / "encoder").unlink(missing_ok=True)
        labels = parts.pop("labels")
        for name, data in parts.items():
            (folder / name).write_bytes(data)
        srsly.write_json(folder / self.labels_file, labels)

    def _parts(self, exclude: Iterable[str], folder: Path | None) -> dict[str, Any]:
        labels = {"format_version": FORMAT_VERSION, **self._labels_to_save(), "checksums": {}}
        parts: dict[str, Any] = {"labels": labels}
        if "model" in exclude:
            return parts
        parts["model"] = self.model.to_bytes()
        labels["checksums"]["model"] = _digest(parts["model"])
        if shim := self._encoder:
            if holder := folder and _written_beside(shim, folder):
                labels["encoder_folder"] = holder.name
            else:
                parts["encoder"] = shim.dump()
                shim.encoder.saved_by = (shim.id, folder) if folder else None
            labels["checksums"]["encoder"] = shim.encoder.digest
        return parts

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        with _reading(f"The data for {self.name}"):
            parts: Any = srsly.msgpack_loads(bytes_data)
            # In format 1, a recogniser's labels were JSON text.
            labels = parts["labels"] if "labels" in parts else srsly.json_loads(parts["cfg"])
        places = {name: f"The {name} of {self.name}" for name in ("labels", "model", "encoder")}
        return self._load(labels, places, parts.__getitem__, exclude)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        folder = Path(path)
        with _reading(folder / self.labels_file):
            labels: Any = srsly.read_json(folder / self.labels_file)
            holder = folder.parent / Path(labels.get("encoder_folder", folder.name)).name
        files = {"model": folder / "model", "encoder": holder / "encoder"}
        places = files | {"labels": folder / self.labels_file}
        return self._load(labels, places, lambda name: files[name].read_bytes(), exclude)

    def _load(
        self,
        labels: Any,
        places: Mapping[str, object],
        fetch: Callable[[str], bytes],
        exclude: Iterable[str],
    ) -> Self:
        def read(name: str) -> bytes:
            data = fetch(name)
            expected = labels.get("checksums", {}).get(name)
            if expected and _digest(data) != expected:
                raise ValueError("its checksum is not the one that was saved")
            return data

        with _reading(places["labels"]):
            check_version(labels)
            self._load_labels(labels)
        if "model" in exclude:
            return self
        with _reading(places["model"]):
            self.model.from_bytes(read("model"))
        if shim := self._encoder:
            with _reading(places["encoder"]):
                shim.load(labels["checksums"]["encoder"], lambda: read("encoder"))
        return self


def _written_beside(shim: EncoderShim, folder: Path) -> Path | None:
    """Find the neighbouring folder in which another component has just saved this encoder."""
    if not shim.encoder.saved_by:
        return None
    writer, holder = shim.encoder.saved_by
    is_other = writer != shim.id and writer in shim.encoder.users and holder != folder
    is_there = holder.parent == folder.parent and (holder / "encoder").is_file()
    return holder if is_other and is_there else None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextmanager
def _reading(place: object) -> Iterator[None]:
    try:
        yield
    except (RbertError, MemoryError):
        raise
    except Exception as error:  # Each library that unpacks a part has errors of its own.
        raise RbertError(
            f"{place} is damaged or missing, or does not fit the pipeline's config.cfg. Copy the "
            f"whole pipeline again, or train it anew. ({str(error)[:200]})"
        ) from None
