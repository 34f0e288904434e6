"""Quantising a trained network to an int8 ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..layers import layer_list
from ..network import Network
from .int8_runtime import Int8Runtime

Sample = tuple[np.ndarray, ...]
"""`Network.forward`'s arguments for one window."""

INPUT_NAMES = "inputs", "features", "ranges"
HEADROOM = 1.1
"""A fixed scale covers this much more than calibration saw. Clipping costs more than rounding."""


def export_int8(network: Network, samples: Sequence[Sample]) -> bytes:
    """Return the network as a graph, calibrated on the given windows.

    The graph of a shared encoder, or of a network that reads states, takes several windows of one
    length. Any other takes one.
    """
    stacks = isinstance(network.scorer, nn.Identity) or not network.reads_pieces
    network = copy.deepcopy(network).cpu().requires_grad_(False)
    if network.transformer is not None:
        network.transformer.set_attn_implementation("eager")
    bounds = _input_bounds(network, map(_tensors, samples))
    if network.reads_pieces:
        words = network.transformer.get_input_embeddings()
        network.transformer.set_input_embeddings(Int8Embedding(words))
    for module in network.scorer.modules():
        bounds.pop(module, None)  # Scores are read straight off it, and it is too small to matter.
    _quantise(network, bounds, FixedInt8Linear if stacks else Int8Linear)
    if not stacks and "first" in network.range_names:
        _skip_unread_states(network)
    example = _tensors(max(samples, key=lambda sample: sample[0].size))
    example["ranges"] = example["ranges"][:1].repeat(2, 1, 1)  # A size of 1 would be fixed.
    free = torch.export.Dim.DYNAMIC
    windows = {0: free, 1: free} if stacks else {1: free}
    for name in ("inputs", "features") if stacks else ():
        example[name] = torch.cat([example[name]] * 2)
    shapes = {"inputs": windows, "features": windows, "ranges": {0: free}}
    graph = _to_onnx(network, example, shapes)
    Int8Runtime(graph).run_one(samples[0])  # A graph that cannot run fails here, and not in use.
    return graph


class _Logits(nn.Module):
    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, ids: Tensor, segments: Tensor) -> Tensor:
        return self.classifier(input_ids=ids, token_type_ids=segments).logits


def export_classifier(classifier: Any, samples: Sequence[Sample]) -> bytes:
    """Return a Hugging Face classifier as a graph, calibrated on the given inputs.

    The graph takes the piece ids and segment numbers of several texts of one length.
    """
    module = _Logits(copy.deepcopy(classifier))
    module.classifier.set_attn_implementation("eager")  # type: ignore[operator]
    inputs = [
        dict(zip(("ids", "segments"), map(torch.from_numpy, x), strict=True)) for x in samples
    ]
    bounds = _input_bounds(module, inputs)
    bounds.popitem()  # The layer that gives the logits.
    _quantise(module, bounds, Int8Linear)
    classifier = module.classifier
    classifier.set_input_embeddings(Int8Embedding(classifier.get_input_embeddings()))
    example = {name: torch.cat([tensor[:1]] * 2) for name, tensor in inputs[0].items()}
    free = dict.fromkeys([0, 1], torch.export.Dim.DYNAMIC)
    return _to_onnx(module, example, dict.fromkeys(example, free))


def _quantise(network: nn.Module, bounds: dict[nn.Module, Tensor], kind: type) -> None:
    for name, module in list(network.named_modules()):
        if module in bounds:
            network.set_submodule(name, kind(module, bounds[module]))


def _to_onnx(network: nn.Module, example: dict[str, Tensor], shapes: dict[str, Any]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            kwargs=example,
            input_names=list(example),
            dynamic_shapes=shapes,
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    return program.model_proto.SerializeToString()


def _tensors(sample: Sample) -> dict[str, Tensor]:
    return dict(zip(INPUT_NAMES, map(torch.from_numpy, sample), strict=True))


def _input_bounds(
    network: nn.Module, samples: Iterable[dict[str, Tensor]]
) -> dict[nn.Module, Tensor]:
    """Find the least and the greatest value of each linear layer's input channels, (2, width)."""
    bounds: dict[nn.Module, Tensor] = {}

    def record(module: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].flatten(0, -2)
        bounds[module] = torch.stack(torch.cat([rows, bounds.get(module, rows[:0])]).aminmax(dim=0))

    linears = [module for module in network.modules() if isinstance(module, nn.Linear)]
    hooks = [module.register_forward_pre_hook(record) for module in linears]
    for sample in samples:
        network(**sample)
    for hook in hooks:
        hook.remove()
    return bounds


def _skip_unread_states(network: Network) -> None:
    """After the last attention, go on with only the states that the head reads.

    From there on, each state is worked on alone. This applies to encoders laid out as BERT is.
    """
    name, layers = layer_list(network.transformer)
    after_attention = dict(layers[-1].named_modules()).get("attention.output")
    if after_attention is None or name != "encoder.layer":
        return
    read: list[Tensor] = []

    def find(module: nn.Module, args: tuple[()], inputs: dict[str, Tensor]) -> Any:
        starts, ends = inputs["ranges"].reshape(-1, 2, 1).unbind(1)
        positions = torch.arange(inputs["inputs"].shape[1])
        wanted = ((starts <= positions) & (positions < ends)).any(0) | (positions == 0)
        read[:] = wanted.nonzero().unbind(1)
        torch._check(read[0].shape[0] > 0)
        before = nn.functional.pad(wanted.cumsum(0), (1, 0))
        return args, inputs | {"ranges": before[inputs["ranges"]]}

    network.register_forward_pre_hook(find, with_kwargs=True)
    after_attention.register_forward_pre_hook(
        lambda module, inputs: tuple(states.index_select(1, read[0]) for states in inputs)
    )


class Int8Embedding(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.scale = nn.Buffer(embedding.weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127)
        self.weight = nn.Buffer((embedding.weight / self.scale).round().to(torch.int8))

    def forward(self, ids: Tensor) -> Tensor:
        lookup = nn.functional.embedding
        return lookup(ids, self.weight).float() * lookup(ids, self.scale)


class Int8Linear(nn.Module):
    """Stands for ONNX Runtime's 8-bit product in the exported graph.

    A few channels of a transformer's activations are far larger than the rest and would use up
    the 8 bits. So each channel is divided by the root of its peak, and the weights make up for it.

    Without VNNI, x86 adds each two neighbouring products in 16 bits, which saturate. They cannot
    if the two weights add up to 128 at most, which loses less than 7-bit weights would.
    """

    def __init__(self, linear: nn.Linear, bounds: Tensor) -> None:
        super().__init__()
        smoothing = bounds.abs().amax(0).clamp(min=1e-2).sqrt()
        weight = linear.weight * smoothing
        neighbours = (
            nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(2)
        )
        scale = torch.cat([weight, neighbours], dim=1).abs().amax(1).clamp(min=1e-12) / 127
        self.evener = nn.Buffer(1 / smoothing)
        self.weight = nn.Buffer((weight.T / scale).round().to(torch.int8).contiguous())
        self.scale = nn.Buffer(scale)
        self.bias = nn.Buffer(torch.zeros_like(scale) if linear.bias is None else linear.bias.data)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            [inputs * self.evener, self.weight, self.scale, None, self.bias],
            dtype=inputs.dtype,
            shape=(*inputs.shape[:-1], len(self.scale)),
            version=1,
        )


class FixedInt8Linear(Int8Linear):
    """The same, with the inputs' scale fixed by calibration and not taken from each input. So
    windows can run together, which is faster, and none affects another's result."""

    def __init__(self, linear: nn.Linear, bounds: Tensor) -> None:
        # A channel that hardly fired in calibration may well do so later.
        floor = bounds.abs().amax(0).median()
        bounds = torch.stack([bounds[0].clamp(max=0), bounds[1].clamp(min=floor)])
        super().__init__(linear, bounds)
        low, high = (HEADROOM * bounds * self.evener).aminmax()
        self.step = nn.Buffer(((high - low) / 255).clamp(min=1e-12))
        self.zero = nn.Buffer((-low / self.step).round().to(torch.uint8))

    def forward(self, inputs: Tensor) -> Tensor:
        levels = torch.onnx.ops.symbolic(
            "QuantizeLinear",
            [inputs * self.evener, self.step, self.zero],
            dtype=torch.uint8,
            shape=inputs.shape,
            version=20,
        )
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            [levels, self.weight, self.step, self.scale, self.zero, None, self.bias],
            dtype=inputs.dtype,
            shape=(*inputs.shape[:-1], len(self.scale)),
            version=1,
        )
