"""Running and training a network in PyTorch, on the device that Thinc uses."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import safetensors.torch
import torch
from spacy_transformers.data_classes import HFObjects
from thinc.api import Optimizer, PyTorchShim
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..inputs.pieces import Floats
from ..inputs.windows import Output, Window
from ..layers import describe_layers
from ..network import Network
from ..pretrained import encoder_to_bytes
from ..settings import Settings
from .precision import has_bfloat16, mixed_precision
from .stepper import Stepper

CPU_PADDING = 64
"""On a CPU, one more batch costs about as much as this many pieces of padding."""

Backprop = Callable[[Floats], Floats | None]
"""From the gradient of a network's whole output to that of the table that it read, if any."""


class TorchRuntime(PyTorchShim):
    """Unlike its base class, it rests in evaluation mode, so threads can share it."""

    def __init__(self, network: Network, settings: Settings, encoder: HFObjects | None) -> None:
        """encoder: The network's transformer with its tokenizer, if that is a whole encoder."""
        self.network = network.eval()
        if encoder:
            embeddings = encoder.transformer.get_input_embeddings()
            embeddings.requires_grad_(not settings.freeze_embeddings)
        super().__init__(self.network)
        self._settings = settings
        self._encoder = encoder
        self._stepper: Stepper | None = None
        self._rows = 0
        self._averaged = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stepper": None, "_rows": 0}

    def run(self, windows: Iterable[Window], table: Floats | None) -> list[Output]:
        """Give each window's rows. With a table of states, the windows' ids are rows of it."""
        states = self._on_device(table)
        with torch.inference_mode():
            return [
                (_rows(batch), self.network(*self._tensors(batch, states)).float().cpu().numpy())
                for batch in self._batches(windows)
            ]

    def run_training(
        self, windows: Iterable[Window], table: Floats | None, dropout: float
    ) -> tuple[list[Output], Backprop]:
        self.network.set_dropout(dropout)
        if self._stepper is None:
            self._choose_attention()
        states = self._on_device(table)
        if states is not None:
            states.requires_grad_()
        outputs, pieces = [], 0
        for batch in self._batches(windows):
            # A large step keeps no more activations than two batches have. It recomputes the rest.
            pieces += len(batch) * len(batch[0].ids)
            forward: Callable[..., Tensor] = self._forward_training
            if pieces > 2 * self._settings.batch_pieces:
                forward = partial(checkpoint, forward, use_reentrant=False)
            outputs.append((_rows(batch), forward(*self._tensors(batch, states))))

        def backprop(d_out: Floats) -> Floats | None:
            self._rows += len(d_out)
            for rows, output in outputs:
                output.backward(torch.from_numpy(d_out[rows]).to(output.device))
            return None if states is None or states.grad is None else states.grad.cpu().numpy()

        return [(rows, output.detach().cpu().numpy()) for rows, output in outputs], backprop

    def forget_optimizer(self) -> None:
        """Drop its state, which no longer fits when the network's shape has changed."""
        self._stepper = None

    def _choose_attention(self) -> None:
        """On a CPU in bfloat16, a step takes a quarter less time without fused attention."""
        mixed = self._settings.mixed_precision and has_bfloat16(self.device)
        if mixed and self.device.type == "cpu" and self.network.transformer is not None:
            self.network.transformer.set_attn_implementation("eager")

    def _forward_training(self, *tensors: Tensor | None) -> Tensor:
        self.network.train()
        try:
            with mixed_precision(self.device, self._settings.mixed_precision):
                return self.network(*tensors).float()
        finally:
            self.network.eval()

    def finish_update(self, optimizer: Optimizer) -> None:
        """Step on the mean gradient of all rows since the last step, however they were batched."""
        if not self._rows:
            return
        if self._stepper is None or self._stepper.optimizer is not optimizer:
            self._stepper = Stepper(self.network, self._settings, optimizer)
        self._stepper.step(self._rows)
        self._rows = 0
        if optimizer.averages is not None:
            averages: dict[Any, Any] = optimizer.averages
            averages[id(self), "averages"] = self._stepper.averages

    @contextmanager
    def use_params(self, params: dict[Any, Any]) -> Iterator[None]:
        """Use the optimizer's averaged weights for a while."""
        averages = params.get((id(self), "averages"))
        if not averages or self._averaged:  # Two components can ask this of a shared encoder.
            yield
            return
        self._swap(averages)
        try:
            yield
        finally:
            self._swap(averages)

    def _swap(self, averages: list[Tensor]) -> None:
        trained = [p for p in self.network.parameters() if p.requires_grad]
        for parameter, average in zip(trained, averages, strict=True):
            parameter.data, average.data = average.data, parameter.data
        self._averaged = not self._averaged

    def _batches(self, windows: Iterable[Window]) -> Iterator[list[Window]]:
        """Group windows by length, the longest first, within the budget of word pieces."""
        budget = self._settings.batch_pieces
        max_padding = CPU_PADDING if self.device.type == "cpu" else budget
        batch: list[Window] = []
        padding = 0
        for window in sorted(windows, key=lambda window: -len(window.ids)):
            length = len((batch[0] if batch else window).ids)
            padding += length - len(window.ids)
            if batch and (padding > max_padding or length * (len(batch) + 1) > budget):
                yield batch
                batch, padding = [], 0
            batch.append(window)
        if batch:
            yield batch

    def _on_device(self, table: Floats | None) -> Tensor | None:
        return None if table is None else torch.from_numpy(table).to(self.device)

    def _tensors(self, batch: list[Window], states: Tensor | None) -> list[Tensor]:
        length, n_features = batch[0].features.shape
        ids = np.zeros((len(batch), length), np.int64)
        mask = np.zeros((len(batch), length), np.bool_)
        features = np.zeros((len(batch), length, n_features), np.float32)
        for i, window in enumerate(batch):
            ids[i, : len(window.ids)] = window.ids
            mask[i, : len(window.ids)] = True
            features[i, : len(window.ids)] = window.features
        ranges = np.concatenate([w.ranges + i * (length + 1) for i, w in enumerate(batch)])
        device = self.device
        tensors = [torch.from_numpy(array).to(device) for array in (ids, features, ranges, mask)]
        if states is not None:
            tensors[0] = torch.nn.functional.embedding(tensors[0], states)
        return tensors

    def to_dict(self) -> dict[str, bytes]:
        weights = {name: tensor.cpu() for name, tensor in self.network.state_dict().items()}
        parts = {}
        if self._encoder:
            parts["encoder"] = encoder_to_bytes(self._encoder)
            weights = {k: v for k, v in weights.items() if not k.startswith("transformer.")}
        elif self.network.transformer is not None:
            parts["layers"] = describe_layers(self.network.transformer)
        return parts | {"head": safetensors.torch.save(weights)}


def _rows(batch: list[Window]) -> np.ndarray:
    return np.concatenate([window.rows for window in batch])
