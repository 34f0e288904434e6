"""A network as a Thinc shim: it makes windows, runs them and saves the weights."""

import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import safetensors.torch
import srsly
from thinc.api import Optimizer, Shim

from ..errors import RbertError, require
from .heads import Head
from .inputs.layouts import Layout, SinglePass
from .inputs.passages import Encoded
from .inputs.pieces import Floats, WordPieces
from .inputs.windows import Output, Window
from .layers import empty_layers, keep_first_layers
from .network import Network
from .pretrained import encoder_from_bytes, fetch_encoder
from .runtime.devices import WorkerThreads
from .runtime.int8_runtime import Int8Runtime, graph_inputs
from .runtime.torch_runtime import Backprop, TorchRuntime
from .settings import Settings

FORMAT_VERSION = 2


@dataclass(frozen=True)
class State:
    """What a network gains when it is initialized or loaded."""

    pieces: WordPieces | None
    """The tokenizer of a network that reads text."""
    in_width: int | None
    """The width of the states, for one that reads those instead."""
    n_features: int
    n_out: int
    runtime: TorchRuntime | Int8Runtime


class Sampler:
    """Keeps a seeded, even sample of the inputs that a network gets."""

    def __init__(self, size: int) -> None:
        self.samples: list[tuple[np.ndarray, ...]] = []
        self._size, self._seen, self._random = size, 0, random.Random(0)

    def watch(self, windows: Iterable[Window], table: Floats | None) -> Iterator[Window]:
        for window in windows:
            self._seen += 1
            if len(self.samples) < self._size:
                self.samples.append(graph_inputs([window], table))
            elif (place := self._random.randrange(self._seen)) < self._size:
                self.samples[place] = graph_inputs([window], table)
            yield window


class NetworkShim(Shim):
    def __init__(self, layout: Layout, head: Head, settings: Settings) -> None:
        super().__init__(None)
        unknown = sorted(set(head.reducer.reads) - set(layout.names))
        require(
            not unknown,
            f"The reducer reads the ranges {unknown}, but this model has {list(layout.names)}. "
            "Choose a reducer that was made for it.",
        )
        self.layout = layout
        self.head = head
        self.settings = settings
        self.sampler: Sampler | None = None
        self.only_classes: Sequence[int] | None = None
        """If set, training changes nothing but the scorer's weights for these classes."""
        self._state: State | None = None
        self._threads = WorkerThreads()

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

    def initialize(self, n_types: int, n_out: int | None) -> None:
        """Fetch the pretrained encoder, and make a head. Without `n_out`, keep its width."""
        name = self.settings.name
        encoder = fetch_encoder(name, self.settings.transformer_config)
        if self.settings.depth:
            keep_first_layers(encoder.transformer, self.settings.depth)
        pieces = WordPieces.of_encoder(name, encoder.tokenizer, encoder.transformer)
        shape = self.layout.n_features(n_types), n_out or encoder.transformer.config.hidden_size
        self._build(encoder.transformer, encoder, pieces, None, *shape).draw_marks()

    def initialize_on_states(self, layers: Any, in_width: int, n_types: int, n_out: int) -> None:
        """Make a head for another encoder's states, after some transformer layers or None."""
        n_features = self.layout.n_features(n_types)
        self._build(layers, None, None, in_width, n_features, n_out).draw_marks()

    def _build(
        self,
        transformer: Any,
        encoder: Any,
        pieces: WordPieces | None,
        in_width: int | None,
        n_features: int,
        n_out: int,
    ) -> Network:
        network = Network(
            transformer, self.head, in_width=in_width, n_features=n_features, n_out=n_out
        )
        runtime = TorchRuntime(network, self.settings, encoder)
        self._state = State(pieces, in_width, n_features, n_out, runtime)
        return network

    def rearrange(
        self,
        classes: Sequence[int],
        types: Sequence[int],
        n_old_types: int,
        blends: Mapping[int, Floats],
    ) -> None:
        """Change a trained network's classes and entity types, as `Network.rearrange` says."""
        features = self.layout.features_for(types, n_old_types)
        self.trainable.network.rearrange(classes, features, blends)
        self.trainable.forget_optimizer()
        self._state = replace(self.state, n_features=len(features), n_out=len(classes))

    def use_graph(self, graph: bytes) -> None:
        """Replace the PyTorch weights with a quantised ONNX graph of them."""
        self._state = replace(self.state, runtime=Int8Runtime(graph))

    def windows(self, items: Sequence[Any], encoded: Encoded | None = None) -> Iterator[Window]:
        """Make the windows of several items, with rows that count through all of them."""
        state, layout, first_row = self.state, self.layout, 0
        read = [layout.names.index(name) for name in self.head.reducer.reads]
        for number, item in enumerate(items):
            if not (n_rows := layout.n_rows(item)):
                continue
            text = layout.passages(item, state.pieces) if state.pieces else None
            text = encoded.passages[number] if encoded else text
            for ids, features, ranges, rows in layout.windows(item, text, state.n_features):
                yield Window(ids, features, ranges.take(read, axis=1), rows + first_row)
            first_row += n_rows

    def forward(
        self, items: Sequence[Any], encoded: Encoded | None, is_train: bool, dropout: float = 0.0
    ) -> tuple[Floats, Backprop]:
        """Give a row of output for each pair, span, token or piece of the items."""
        self._threads.limit()
        table = encoded.table if encoded else None
        windows = self.windows(items, encoded)
        if self.sampler:
            windows = self.sampler.watch(windows, table)
        outputs: Iterable[Output]
        if is_train:
            outputs, backprop = self._train(self._masked(windows), table, dropout)
        else:
            outputs, backprop = self.state.runtime.run(windows, table), lambda d_out: None
        out = np.empty((sum(map(self.layout.n_rows, items)), self.state.n_out), np.float32)
        for rows, values in outputs:
            out[rows] = values
        return out, backprop

    def _train(
        self, windows: Iterable[Window], table: Floats | None, dropout: float
    ) -> tuple[list[Output], Backprop]:
        self.trainable.network.only_scorer = self.only_classes is not None
        outputs, backprop = self.trainable.run_training(windows, table, dropout)
        if self.only_classes is None:
            return outputs, backprop
        learns = np.isin(np.arange(self.state.n_out), self.only_classes)
        return outputs, lambda d_out: backprop(d_out * learns)

    def _masked(self, windows: Iterable[Window]) -> Iterator[Window]:
        for window in windows:
            if self.state.pieces and self.settings.mask_rate:
                self.state.pieces.mask_some(window.ids, self.settings.mask_rate)
            yield window

    def finish_update(self, optimizer: Optimizer) -> None:
        self.trainable.finish_update(optimizer)

    def use_params(self, params: dict[Any, Any]) -> AbstractContextManager[None]:  # type: ignore[override]
        if self._state and isinstance(self._state.runtime, TorchRuntime):
            return self._state.runtime.use_params(params)
        return nullcontext()

    def to_device(self, device_type: str, device_id: int) -> None:
        if self._state and isinstance(self._state.runtime, TorchRuntime):
            self._state.runtime.to_device(device_type, device_id)

    def to_bytes(self) -> bytes:
        data: dict[str, Any] = {"format_version": FORMAT_VERSION}
        if state := self._state:
            data["pieces"] = state.pieces and asdict(state.pieces)
            data["in_width"] = state.in_width
            data["shape"] = state.n_features, state.n_out
            data["join_sentences"] = getattr(self.layout, "join_sentences", None)
            data["weights"] = state.runtime.to_dict()
        return srsly.msgpack_dumps(data)

    def from_bytes(self, data: bytes) -> Self:
        saved: Any = srsly.msgpack_loads(data)
        check_version(saved)
        self._state = None
        if not (parts := saved.get("weights")):
            return self
        if isinstance(self.layout, SinglePass):
            self.layout = replace(self.layout, join_sentences=saved.get("join_sentences", False))
        pieces = WordPieces(**saved["pieces"]) if saved["pieces"] else None
        n_features, n_out = saved["shape"]
        shape = pieces, saved.get("in_width"), n_features, n_out
        if "graph" in parts:
            self._state = State(*shape, Int8Runtime(parts["graph"]))
            return self
        weights = safetensors.torch.load(parts["head"])
        if saved["format_version"] == 1:
            weights = {_name_in_format_2(name): tensor for name, tensor in weights.items()}
        encoder = transformer = None
        if "encoder" in parts:
            encoder = encoder_from_bytes(parts["encoder"])
            transformer = encoder.transformer
            weights |= transformer.state_dict(prefix="transformer.")
        elif "layers" in parts:
            transformer = empty_layers(parts["layers"])
        self._build(transformer, encoder, *shape).load_state_dict(weights)
        return self


def _name_in_format_2(name: str) -> str:
    """Format 1 had one `head`, whose last layer is now the scorer and the rest the reducer."""
    return re.sub(r"^head\.", "scorer." if name.startswith("head.output") else "reducer.", name)


def check_version(saved: dict[str, Any]) -> None:
    if saved.get("format_version", 1) > FORMAT_VERSION:
        raise RbertError(
            f"The pipeline was saved in format {saved['format_version']}, but this spacy-rbert "
            f"reads formats up to {FORMAT_VERSION}. Upgrade spacy-rbert."
        )
