"""Running and training the network in PyTorch, on the device that Thinc uses."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from spacy_transformers.data_classes import HFObjects
from thinc.api import Optimizer, PyTorchShim
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..encoder import encoder_from_bytes, encoder_to_bytes
from ..inputs.pieces import Floats
from ..inputs.windows import Output, Window
from ..network import Network
from ..settings import Settings
from .precision import mixed_precision
from .stepper import Stepper

CPU_PADDING = 64
"""On a CPU, one more batch costs about as much as this many pieces of padding."""


class TorchRuntime(PyTorchShim):
    """Unlike its base class, it rests in evaluation mode, so threads can share it."""

    def __init__(self, settings: Settings, encoder: HFObjects, n_features: int, n_out: int) -> None:
        head = settings.make_head(encoder.transformer.config.hidden_size, n_out)
        self.network = Network(encoder.transformer, head, n_features).eval()
        encoder.transformer.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        super().__init__(self.network)
        self._settings = settings
        self._encoder = encoder
        self._stepper: Stepper | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stepper": None}

    def run(self, windows: Iterable[Window]) -> list[Output]:
        with torch.inference_mode():
            return [
                (_rows(batch), self.network(*self._tensors(batch)).float().cpu().numpy())
                for batch in self._batches(windows)
            ]

    def run_training(
        self, windows: Iterable[Window], dropout: float
    ) -> tuple[list[Output], Callable[[Floats], None]]:
        """Do as `run`, and also return the callback that takes the whole output's gradient."""
        self.network.head.get_submodule("dropout").p = dropout  # type: ignore[assignment]
        outputs, pieces = [], 0
        for batch in self._batches(windows):
            # A large step keeps no more activations than two batches have. It recomputes the rest.
            pieces += len(batch) * len(batch[0].ids)
            forward: Callable[..., Tensor] = self._forward_training
            if pieces > 2 * self._settings.batch_pieces:
                forward = partial(checkpoint, forward, use_reentrant=False)
            outputs.append((_rows(batch), forward(*self._tensors(batch))))

        def backprop(d_out: Floats) -> None:
            for rows, output in outputs:
                output.backward(torch.from_numpy(d_out[rows]).to(output.device))

        return [(rows, output.detach().cpu().numpy()) for rows, output in outputs], backprop

    def _forward_training(self, *tensors: Tensor | None) -> Tensor:
        self.network.train()
        try:
            with mixed_precision(self.device, self._settings.mixed_precision):
                return self.network(*tensors).float()
        finally:
            self.network.eval()

    def finish_update(self, optimizer: Optimizer) -> None:
        if self._stepper is None or self._stepper.optimizer is not optimizer:
            self._stepper = Stepper(self.network, self._settings, optimizer)
        self._stepper.step()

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

    def _tensors(self, batch: list[Window]) -> list[Tensor]:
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
        return [torch.from_numpy(array).to(device) for array in (ids, features, ranges, mask)]

    def to_dict(self) -> dict[str, bytes]:
        own = {
            name: tensor.cpu()
            for name, tensor in self.network.state_dict().items()
            if not name.startswith("transformer.")
        }
        return {"encoder": encoder_to_bytes(self._encoder), "head": safetensors.torch.save(own)}

    @classmethod
    def from_dict(
        cls, data: dict[str, bytes], settings: Settings, n_features: int, n_out: int
    ) -> Self:
        runtime = cls(settings, encoder_from_bytes(data["encoder"]), n_features, n_out)
        encoder = runtime.network.transformer.state_dict(prefix="transformer.")
        runtime.network.load_state_dict(encoder | safetensors.torch.load(data["head"]))
        return runtime


def _rows(batch: list[Window]) -> np.ndarray:
    return np.concatenate([window.rows for window in batch])
