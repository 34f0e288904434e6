"""Pooling ranges of encoder states, at a cost that does not grow with a range's length.

`states` is (windows, 1 + length, width), with a row of zeros before each window. `ranges` is
(..., 2), with window i's positions offset by i * (1 + length). An empty range gives zeros.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding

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
