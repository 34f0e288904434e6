"""Sparing DeBERTa the work on distances that a window does not have.

Each of its layers projects the vectors of 512 relative positions, and multiplies every state with
them all. A sentence of 30 pieces uses 60, so the rest would take most of its time.
"""

import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def skip_unused_distances(transformer: nn.Module) -> None:
    """Change the attention of a DeBERTa-v2 or v3 in place. Its results stay the same."""
    module: Any
    for module in transformer.modules():
        if hasattr(module, "disentangled_attention_bias"):
            module.disentangled_attention_bias = partial(_position_scores, module)


def _position_scores(
    attention: Any, query: Tensor, key: Tensor, distances: Tensor, table: Tensor, scale: int
) -> Tensor:
    middle = attention.pos_ebd_size
    used = torch.sym_min(query.shape[-2], middle)
    narrowed = copy.copy(attention)  # The module itself may be in use on another thread.
    narrowed.pos_ebd_size = used
    rows = table[middle - used : middle + used]
    return type(attention).disentangled_attention_bias(narrowed, query, key, distances, rows, scale)
