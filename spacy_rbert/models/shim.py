"""The Thinc layer around the network: it makes windows, runs them and saves the weights."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, cast

import numpy as np
import srsly
import torch
from thinc.api import Model, Optimizer, Shim, to_numpy
from thinc.types import Floats2d

from ..errors import RbertError
from .encoder import fetch_encoder
from .inputs.marking import Layout
from .inputs.pieces import WordPieces
from .inputs.windows import Output, Window
from .runtime.int8_runtime import Int8Runtime
from .runtime.torch_runtime import TorchRuntime
from .settings import Settings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class State:
    """What a network gains when it is initialized or loaded."""

    pieces: WordPieces
    n_features: int
    n_out: int
    runtime: TorchRuntime | Int8Runtime


class NetworkShim(Shim):
    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__(None)
        self.layout = layout
        self.settings = settings
        self._state: State | None = None
        self._pid = os.getpid()

    @property
    def state(self) -> State:
        if self._state is None:
            raise RbertError("The model has no weights. Train it, or call nlp.initialize first.")
        return self._state

    @property
    def trainable(self) -> TorchRuntime:
        if not isinstance(self.state.runtime, TorchRuntime):
            raise RbertError(
                "This pipeline is already int8, so it cannot be trained or optimized. "
                "Use the pipeline that it was made from."
            )
        return self.state.runtime

    def initialize(self, n_types: int, n_out: int) -> None:
        name, n_features = self.settings.name, self.layout.n_features(n_types)
        encoder = fetch_encoder(name, self.settings.transformer_config)
        pieces = WordPieces.of_encoder(name, encoder.tokenizer, encoder.transformer)
        runtime = TorchRuntime(self.settings, encoder, n_features, n_out)
        runtime.network.draw_marks()
        self._state = State(pieces, n_features, n_out, runtime)

    def use_graph(self, graph: bytes) -> None:
        """Replace the PyTorch weights with a quantised ONNX graph of them."""
        self._state = replace(self.state, runtime=Int8Runtime(graph))

    def windows(self, items: Sequence[Any]) -> Iterator[Window]:
        """Make the windows of several Docs, with rows that count through all of them."""
        state, first_row = self.state, 0
        for item in items:
            for window in self.layout.windows(item, state.pieces, state.n_features):
                yield Window(*window[:3], window.rows + first_row)
            first_row += self.layout.n_rows(item)

    def forward(
        self, items: Sequence[Any], is_train: bool, dropout: float
    ) -> tuple[np.ndarray, Callable[[np.ndarray], None] | None]:
        if self._pid != os.getpid():
            # This is one of several workers. OpenMP would also hang in it after a fork.
            self._pid = os.getpid()
            torch.set_num_threads(1)
        outputs: Iterable[Output]
        if is_train:
            windows = list(self.windows(items))
            for window in windows if self.settings.mask_rate else ():
                self.state.pieces.mask_some(window.ids, self.settings.mask_rate)
            outputs, learn = self.trainable.run_training(windows, dropout)
        else:
            outputs, learn = self.state.runtime.run(self.windows(items)), None
        out = np.empty((sum(map(self.layout.n_rows, items)), self.state.n_out), np.float32)
        for rows, values in outputs:
            out[rows] = values
        return out, learn

    def finish_update(self, optimizer: Optimizer) -> None:
        self.trainable.finish_update(optimizer)

    def to_device(self, device_type: str, device_id: int) -> None:
        if self._state and isinstance(self._state.runtime, TorchRuntime):
            self._state.runtime.to_device(device_type, device_id)

    def to_bytes(self) -> bytes:
        data: dict[str, Any] = {"format_version": FORMAT_VERSION}
        if state := self._state:
            data["pieces"] = asdict(state.pieces)
            data["shape"] = state.n_features, state.n_out
            data["weights"] = state.runtime.to_dict()
        return srsly.msgpack_dumps(data)

    def from_bytes(self, data: bytes) -> Self:
        saved: Any = srsly.msgpack_loads(data)
        check_version(saved)
        self._state = None
        if weights := saved.get("weights"):
            n_features, n_out = saved["shape"]
            runtime = (
                Int8Runtime(weights["graph"])
                if "graph" in weights
                else TorchRuntime.from_dict(weights, self.settings, n_features, n_out)
            )
            self._state = State(WordPieces(**saved["pieces"]), n_features, n_out, runtime)
        return self


def check_version(saved: dict[str, Any]) -> None:
    if saved["format_version"] > FORMAT_VERSION:
        raise RbertError(
            f"The pipeline was saved in format {saved['format_version']}, but this spacy-rbert "
            f"reads formats up to {FORMAT_VERSION}. Upgrade spacy-rbert."
        )


def network_layer(
    layout: Layout, settings: Settings, n_out: int | None = None
) -> Model[Any, Floats2d]:
    """Build a layer from a list of the layout's items to one array of all their rows."""
    return Model(
        "spacy_rbert.network",
        _forward,
        init=_init,
        dims={"nO": n_out},
        attrs={"dropout_rate": 0.0, "n_types": 0},
        shims=[NetworkShim(layout, settings)],
    )


def _init(model: Model, X: Any = None, Y: Any = None) -> None:
    shim_of(model).initialize(model.attrs["n_types"], model.get_dim("nO"))


def _forward(model: Model, items: Sequence[Any], is_train: bool) -> tuple[Floats2d, Callable]:
    out, learn = shim_of(model).forward(items, is_train, model.attrs["dropout_rate"])

    def backprop(d_out: Floats2d) -> list[Any]:
        if learn:
            learn(to_numpy(d_out))
        return []

    return model.ops.asarray2f(cast(Floats2d, out)), backprop


def shim_of(model: Model) -> NetworkShim:
    (shim,) = model.shims
    assert isinstance(shim, NetworkShim)
    return shim
