"""Updating the network with PyTorch's fused AdamW, at the settings of Thinc's optimizer.

Thinc's own step takes three times as long, clips each tensor apart and decays biases too.
"""

import re
from collections import defaultdict
from typing import Any

import torch
from thinc.api import Optimizer
from torch import Tensor

from ..network import Network
from ..settings import Settings


class Stepper:
    def __init__(self, network: Network, settings: Settings, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        limits = _encoder_limits(network.transformer, settings)
        groups = defaultdict(list)
        for parameter in self._parameters:
            limit = limits.get(parameter, (settings.max_head_rate, 1.0))
            groups[*limit, parameter.dim() > 1].append(parameter)
        self._adamw = torch.optim.AdamW(
            [
                {"params": parameters, "max_rate": max_rate, "factor": factor, "decays": decays}
                for (max_rate, factor, decays), parameters in groups.items()
            ],
            fused=True,
        )

    def step(self) -> None:
        optimizer = self.optimizer
        rate = optimizer.learn_rate
        # A schedule that states its peak keeps its shape under a group's maximum rate.
        peak = getattr(optimizer.schedules.get("learn_rate"), "peak", rate)
        for group in self._adamw.param_groups:
            capped = group["max_rate"] / peak if peak > group["max_rate"] else 1.0
            group["lr"] = rate * capped * group["factor"]
            group["betas"] = optimizer.b1, optimizer.b2
            group["eps"] = optimizer.eps
            group["weight_decay"] = optimizer.L2 * group["decays"]
        if optimizer.grad_clip:
            torch.nn.utils.clip_grad_norm_(self._parameters, optimizer.grad_clip, foreach=True)
        self._adamw.step()
        self._adamw.zero_grad()


def _encoder_limits(transformer: Any, settings: Settings) -> dict[Tensor, tuple[float, float]]:
    """Give each pretrained weight its highest rate, and a factor that falls with its depth."""
    count = transformer.config.num_hidden_layers
    limits = {}
    for name, parameter in transformer.named_parameters():
        layer = re.search(r"\.(\d+)\.", name)
        depth = count - 1 - int(layer[1]) if layer else count * ("embeddings" in name)
        limits[parameter] = settings.max_encoder_rate, settings.layer_decay**depth
    return limits
