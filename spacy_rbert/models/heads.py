"""PyTorch layers from encoder states and ranges of them (see `pooling`) to (rows, n_out)."""

import torch
from torch import Tensor, nn

from .pooling import maxima, means


class RBertHead(nn.Module):
    """Equations 1 to 5 of Wu and He (2019), up to the softmax. Reads [CLS] and two entities."""

    def __init__(self, width: int, n_out: int, *, entity_vectors: bool) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.0)
        self.context = nn.Linear(width, width)
        self.entity = nn.Linear(width, width) if entity_vectors else None
        self.output = nn.Linear(width * (3 if entity_vectors else 1), n_out)

    def forward(self, states: Tensor, ranges: Tensor) -> Tensor:
        pooled = self.dropout(means(states, ranges).tanh())
        hidden = self.context(pooled[:, 0])
        if self.entity is not None:
            hidden = torch.cat([hidden, self.entity(pooled[:, 1:]).flatten(1)], dim=1)
        return self.output(self.dropout(hidden))


class SinglePassHead(nn.Module):
    """Reads the maximum of the states between two entities, [CLS], and each entity's mean.

    The encoder was not told which pair is meant, and a sum of the three inputs could not tell
    which entity goes with which. The entities' product and a hidden layer can.
    """

    def __init__(self, width: int, n_out: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.0)
        self.context = nn.Linear(2 * width, width)
        self.entity = nn.Linear(width, width)
        self.hidden = nn.Linear(4 * width, width)
        self.output = nn.Linear(width, n_out)

    def forward(self, states: Tensor, ranges: Tensor) -> Tensor:
        pooled = torch.cat([maxima(states, ranges[:, :1]), means(states, ranges[:, 1:])], dim=1)
        pooled = self.dropout(pooled.tanh())
        context = self.context(pooled[:, :2].flatten(1))
        first, second = self.entity(pooled[:, 2:]).unbind(1)
        joined = torch.cat([context, first, second, first * second], dim=1)
        hidden = nn.functional.gelu(self.hidden(self.dropout(joined)))
        return self.output(self.dropout(hidden))


class TokenHead(nn.Module):
    """Projects a token's vector to the width that the next component expects."""

    def __init__(self, width: int, n_out: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.0)
        self.output = nn.Linear(width, n_out)

    def forward(self, states: Tensor, ranges: Tensor) -> Tensor:
        return self.output(self.dropout(means(states, ranges[:, 0])))
