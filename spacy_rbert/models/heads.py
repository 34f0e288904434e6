"""The PyTorch layers after an encoder. A reducer makes a vector for each row, and a scorer
turns that vector into logits.

A reducer is called with the encoder's states and, by name, the ranges of them that it reads. The
states are (windows, 1 + length, width) and each range is (rows, 2), as `pooling` describes.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from spacy.util import registry
from torch import Tensor, nn

from .inputs.documents import MAX_BREAKS
from .pooling import firsts, lasts, maxima, means

WIDTH_CLASSES = 16
"""Spans of this many tokens or more share one width vector."""


class Reducer(NamedTuple):
    build: Callable[[int], nn.Module]
    """From the width of the encoder's states."""
    reads: tuple[str, ...]
    """The names of the ranges that the module takes. A pair has `first` and `second`, its two
    entities in text order; `gap`, the text between them; and `start`, the window's first state."""


Scorer = Callable[[int, int], nn.Module]
"""From the width of the reducer's vectors and the number of classes."""


class Head(NamedTuple):
    reducer: Reducer
    scorer: Scorer


class RBertReducer(nn.Module):
    """Equations 1 to 3 of Wu and He (2019), and the joining of their results."""

    def __init__(self, width: int, *, entity_vectors: bool) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.0)
        self.context = nn.Linear(width, width)
        self.entity = nn.Linear(width, width) if entity_vectors else None

    def forward(self, states: Tensor, start: Tensor, first: Tensor, second: Tensor) -> Tensor:
        pooled = self.dropout(means(states, torch.stack([start, first, second], dim=1)).tanh())
        context = self.context(pooled[:, 0])
        if self.entity is None:
            return context
        return torch.cat([context, self.entity(pooled[:, 1:]).flatten(1)], dim=1)


@registry.layers("spacy_rbert.RBertReducer.v1")
def build_rbert_reducer(*, entity_vectors: bool = True) -> Reducer:
    """Build the paper's reducer, which joins the start state and each entity's mean.

    entity_vectors: Whether to read the entities. Without them, this is the paper's NO-ENT.
    """
    build = partial(RBertReducer, entity_vectors=entity_vectors)
    return Reducer(build, ("start", "first", "second"))


class GapReducer(nn.Module):
    """The encoder was not told which pair is meant, and a sum of the inputs could not tell which
    entity goes with which. The entities' product and a hidden layer can."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.0)
        self.context = nn.Linear(2 * width, width)
        self.entity = nn.Linear(width, width)
        self.hidden = nn.Linear(4 * width, width)

    def forward(
        self, states: Tensor, gap: Tensor, start: Tensor, first: Tensor, second: Tensor
    ) -> Tensor:
        return nn.functional.gelu(self.combine(states, gap, start, first, second))

    def combine(
        self, states: Tensor, gap: Tensor, start: Tensor, first: Tensor, second: Tensor
    ) -> Tensor:
        averaged = means(states, torch.stack([start, first, second], dim=1))
        pooled = self.dropout(torch.cat([maxima(states, gap[:, None]), averaged], dim=1).tanh())
        context = self.context(pooled[:, :2].flatten(1))
        one, other = self.entity(pooled[:, 2:]).unbind(1)
        joined = torch.cat([context, one, other, one * other], dim=1)
        return self.hidden(self.dropout(joined))


@registry.layers("spacy_rbert.GapReducer.v1")
def build_gap_reducer() -> Reducer:
    """Build a reducer for encoders that mark all entities at once. It reads the maximum of the
    states between the two entities, the start state, and each entity's mean."""
    return Reducer(GapReducer, ("gap", "start", "first", "second"))


class DocumentReducer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.pair = GapReducer(width)
        self.distance = nn.Embedding(MAX_BREAKS + 1, width)
        nn.init.normal_(self.distance.weight, std=0.1)

    def forward(self, states: Tensor, breaks: Tensor, **ranges: Tensor) -> Tensor:
        distance = self.distance(breaks[:, 1] - breaks[:, 0])
        return nn.functional.gelu(self.pair.combine(states, **ranges) + distance)


@registry.layers("spacy_rbert.DocumentReducer.v1")
def build_document_reducer() -> Reducer:
    """Build `GapReducer`, with a vector for the number of sentence breaks between the entities."""
    return Reducer(DocumentReducer, ("gap", "start", "first", "second", "breaks"))


class SpanReducer(nn.Module):
    """Each token is projected once, so a span costs only a sum of four vectors."""

    def __init__(self, width: int, *, hidden_size: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.0)
        self.token = nn.Linear(width, 3 * hidden_size)
        self.width = nn.Embedding(WIDTH_CLASSES, hidden_size)
        nn.init.normal_(self.width.weight, std=0.1)

    def forward(self, states: Tensor, span: Tensor) -> Tensor:
        opening, closing, inside = self.token(self.dropout(states)).float().chunk(3, dim=2)
        width = (span[:, 1] - span[:, 0] - 1).clamp(0, WIDTH_CLASSES - 1)
        edges = firsts(opening, span) + lasts(closing, span)
        return (edges + means(inside, span) + self.width(width)).relu()


@registry.layers("spacy_rbert.SpanReducer.v1")
def build_span_reducer(*, hidden_size: int = 256) -> Reducer:
    """Build a reducer that reads a span's first token, last token, mean and width.

    hidden_size: The width of a span's vector.
    """
    return Reducer(partial(SpanReducer, hidden_size=hidden_size), ("span",))


class LinearScorer(nn.Module):
    def __init__(self, width: int, n_out: int, *, dropout: bool, none_bias: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.0) if dropout else nn.Identity()
        self.output = nn.Linear(width, n_out)
        self.output.bias.data[0] += none_bias

    def forward(self, vectors: Tensor) -> Tensor:
        return self.output(self.dropout(vectors))


@registry.layers("spacy_rbert.LinearScorer.v1")
def build_linear_scorer(*, dropout: bool = True, none_bias: float = 0.0) -> Scorer:
    """Build one linear layer.

    dropout: Whether training's dropout applies to its input.
    none_bias: The head start of class 0, which means "none", for rows that are nearly all that.
    """
    return partial(LinearScorer, dropout=dropout, none_bias=none_bias)


class _Pooled(nn.Module):
    def __init__(self, width: int, *, pool: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, states: Tensor, span: Tensor) -> Tensor:
        return self.pool(states, span)


TOKEN_VECTORS = Head(Reducer(partial(_Pooled, pool=means), ("span",)), build_linear_scorer())
"""Projects the mean of a token's pieces to the width that the next layer expects."""

PIECE_STATES = Head(Reducer(partial(_Pooled, pool=firsts), ("span",)), nn.Identity)
"""Gives each piece's state as it is."""
