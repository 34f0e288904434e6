"""The PyTorch module that both runtimes run: marks, transformer layers, reducer and scorer."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .deberta import skip_unused_distances
from .heads import Head
from .inputs.pieces import Floats

EMBEDDING_MARK_SIZE = 0.36
"""A new mark's size beside a word embedding's. Training hardly changes it, and one encoder's
embeddings can be three times as large as another's."""
STATE_MARK_SIZE = 0.15
"""The standard deviation of a new mark that is added to states."""
NEW_CLASS_MARGIN = -3.0
"""A class that is added to a trained model has the logit of "none" plus this, until it learns."""
BLEND_MARGIN = 1.0
"""A blend of classes gets this too, since it scores lower than the best of them."""


class Network(nn.Module):
    def __init__(
        self, transformer: Any, head: Head, *, in_width: int | None, n_features: int, n_out: int
    ) -> None:
        """transformer: A whole encoder, some layers of one, or None.
        in_width: The width of the states that the network reads, or None if it reads word pieces.
        """
        super().__init__()
        self.transformer = transformer
        if transformer is not None:
            skip_unused_distances(transformer)
        self.reads_pieces = in_width is None
        self.only_scorer = False
        """Whether gradients stop at the scorer."""
        self.range_names = head.reducer.reads
        width = in_width or transformer.config.hidden_size
        mark_width = in_width or transformer.get_input_embeddings().embedding_dim
        self.marks = nn.Parameter(torch.zeros(n_features, mark_width))
        self.reducer = head.reducer.build(width)
        sample = torch.tensor([0, 1]).expand(1, len(self.range_names), 2)
        self.scorer = head.scorer(self.reduce(torch.zeros(1, 1, width), sample).shape[1], n_out)

    @torch.no_grad()
    def rearrange(
        self, classes: Sequence[int], features: Sequence[int], blends: Mapping[int, Floats]
    ) -> None:
        """Give a trained network other classes and marks. Each is a former index, or -1 if new.

        blends: For some new classes, the share of each former one in their first weights.
        """
        marks = self.marks.data
        self.marks = nn.Parameter(marks.new_empty(len(features), marks.shape[1]))
        self.draw_marks()
        for row, old in enumerate(features):
            if old >= 0:
                self.marks[row] = marks[old]
        output = [module for module in self.scorer.modules() if isinstance(module, nn.Linear)][-1]
        rows = torch.tensor(classes, device=marks.device)
        weight, bias = output.weight[rows.clamp(min=0)], output.bias[rows.clamp(min=0)]
        bias += NEW_CLASS_MARGIN * (rows < 0)
        for row, blend in blends.items():
            shares = torch.from_numpy(blend).to(marks.device)
            weight[row], bias[row] = shares @ output.weight, shares @ output.bias + BLEND_MARGIN
        output.out_features = len(classes)
        output.weight, output.bias = nn.Parameter(weight), nn.Parameter(bias)

    @torch.no_grad()
    def draw_marks(self) -> None:
        size = STATE_MARK_SIZE
        if self.reads_pieces:
            size = EMBEDDING_MARK_SIZE * self.transformer.get_input_embeddings().weight.std().item()
        self.marks.copy_(torch.randn(self.marks.shape) * size)

    def set_dropout(self, rate: float) -> None:
        """Set the rate in the reducer and the scorer. The transformer has its own."""
        for module in *self.reducer.modules(), *self.scorer.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def forward(
        self, inputs: Tensor, features: Tensor, ranges: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """Run a batch of windows, padded on the right.

        inputs: Piece ids (windows, length), or states (windows, length, in_width).
        features: (windows, length, n_features)
        ranges: (rows, k, 2). Window i's positions are offset by i * (length + 1).
        mask: (windows, length). None means no padding.
        RETURNS: (rows, n_out)
        """
        states = self.transformer.get_input_embeddings()(inputs) if self.reads_pieces else inputs
        if len(self.marks):
            states = states + features @ self.marks
        if self.transformer is not None:
            states = self.transformer(inputs_embeds=states, attention_mask=mask).last_hidden_state
        vectors = self.reduce(states, ranges)
        return self.scorer(vectors.detach() if self.only_scorer else vectors)

    def reduce(self, states: Tensor, ranges: Tensor) -> Tensor:
        """Give each row's vector, (rows, width)."""
        named = dict(zip(self.range_names, ranges.unbind(1), strict=True))
        # Pooling subtracts running sums, which bfloat16 is far too coarse for.
        return self.reducer(nn.functional.pad(states.float(), (0, 0, 1, 0)), **named)
