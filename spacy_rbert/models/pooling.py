"""Pooling ranges of encoder states, at a cost that does not grow with a range's length.

`states` is (windows, 1 + length, width), with a row of zeros before each window. `ranges` is
(..., 2), with window i's positions offset by i * (1 + length). An empty range gives zeros.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

DOUBLINGS = 6


def firsts(states: Tensor, ranges: Tensor) -> Tensor:
    """Take the first state of each range, which must not be empty."""
    return embedding(ranges[..., 0] + 1, states.flatten(0, 1))


def lasts(states: Tensor, ranges: Tensor) -> Tensor:
    """Take the last state of each range, which must not be empty."""
    return embedding(ranges[..., 1], states.flatten(0, 1))


def means(states: Tensor, ranges: Tensor) -> Tensor:
    sums = states.cumsum(dim=1).flatten(0, 1)
    starts, ends = ranges.unbind(-1)
    totals = embedding(ends, sums) - embedding(starts, sums)
    return totals / (ends - starts).clamp(min=1).unsqueeze(-1)


def maxima(states: Tensor, ranges: Tensor) -> Tensor:
    """Take each channel's maximum. Of a range over 128 long, this reads 64 states at each end."""
    if torch.compiler.is_exporting():
        return _maxima_by_doubling(states, ranges)
    starts, ends = ranges.reshape(-1, 2, 1).unbind(1)
    steps = torch.arange(2**DOUBLINGS, device=states.device)
    positions = torch.cat([starts + steps, ends - 1 - steps], dim=1)
    # The walk back from the end stops where the walk from the start did.
    wanted = torch.cat([starts + steps < ends, ends - 1 - steps >= starts + len(steps)], dim=1)
    offsets = wanted.sum(1).cumsum(0) - wanted.sum(1)
    pooled = embedding_bag(positions[wanted] + 1, states.flatten(0, 1), offsets, mode="max")
    return pooled.reshape(*ranges.shape[:-1], -1)


def _maxima_by_doubling(states: Tensor, ranges: Tensor) -> Tensor:
    """Do the same with operators that ONNX has. It would turn `embedding_bag` into a loop."""
    # Level k holds the maximum of the 2**k states from each position. Two entries cover a range.
    levels = [states.flatten(0, 1)]
    size = levels[0].shape[0]
    positions = torch.arange(size, device=states.device)
    for k in range(DOUBLINGS):
        following = embedding(torch.minimum(positions + 2**k, positions[-1:]), levels[-1])
        levels.append(torch.maximum(levels[-1], following))
    table = torch.cat(levels)
    starts, ends = ranges.unbind(-1)
    spans = 2 ** torch.arange(DOUBLINGS + 1, device=states.device)
    level = ((ends - starts).unsqueeze(-1) >= spans[1:]).sum(-1)
    entries = torch.stack([starts, ends - spans[level]]) + 1 + level * size
    return embedding(entries * (ends > starts), table).amax(0)
