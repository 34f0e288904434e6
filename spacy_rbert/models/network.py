"""The PyTorch module that both runtimes run: marked pieces, encoder, head."""

from typing import Any

import torch
from torch import Tensor, nn

MARK_SIZE = 0.36
"""A new mark's size beside a word embedding's. Training hardly changes it, and one encoder's
embeddings can be three times as large as another's."""


class Network(nn.Module):
    def __init__(self, transformer: Any, head: nn.Module, n_features: int) -> None:
        super().__init__()
        self.transformer = transformer
        width = transformer.get_input_embeddings().embedding_dim
        self.marks = nn.Parameter(torch.zeros(n_features, width))
        self.head = head

    @torch.no_grad()
    def draw_marks(self) -> None:
        size = MARK_SIZE * self.transformer.get_input_embeddings().weight.std().item()
        self.marks.copy_(torch.randn(self.marks.shape) * size)

    def forward(
        self, ids: Tensor, features: Tensor, ranges: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """Run a batch of windows, padded on the right.

        ids, mask: (windows, length). No mask means no padding.
        features: (windows, length, n_features)
        ranges: (rows, k, 2). Window i's positions are offset by i * (length + 1).
        RETURNS: (rows, n_out)
        """
        embedded = self.transformer.get_input_embeddings()(ids) + features @ self.marks
        states = self.transformer(inputs_embeds=embedded, attention_mask=mask).last_hidden_state
        return self.head(nn.functional.pad(states, (0, 0, 1, 0)), ranges)
