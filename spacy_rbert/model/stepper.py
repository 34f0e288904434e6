"""Updating the network with PyTorch's fused AdamW, at the settings of Thinc's optimizer.

Thinc's own step takes three times as long, clips each tensor apart and decays biases too.
"""

import torch
from thinc.api import Optimizer

from .network import Network
from .settings import Settings


class Stepper:
    def __init__(self, network: Network, settings: Settings, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        pretrained = set(network.transformer.parameters())
        groups = [
            {
                "params": [
                    p
                    for p in self._parameters
                    if (p in pretrained) == in_encoder and (p.dim() > 1) == decays
                ],
                "max_rate": settings.max_encoder_rate if in_encoder else settings.max_head_rate,
                "decays": decays,
            }
            for in_encoder in (True, False)
            for decays in (True, False)
        ]
        self._adamw = torch.optim.AdamW(groups, fused=True)

    def step(self) -> None:
        optimizer = self.optimizer
        rate = optimizer.learn_rate
        # A schedule that states its peak keeps its shape under a group's maximum rate.
        peak = getattr(optimizer.schedules.get("learn_rate"), "peak", rate)
        for group in self._adamw.param_groups:
            group["lr"] = rate * group["max_rate"] / max(peak, group["max_rate"]) if rate else 0.0
            group["betas"] = optimizer.b1, optimizer.b2
            group["eps"] = optimizer.eps
            group["weight_decay"] = optimizer.L2 * group["decays"]
        if optimizer.grad_clip:
            torch.nn.utils.clip_grad_norm_(self._parameters, optimizer.grad_clip, foreach=True)
        self._adamw.step()
        self._adamw.zero_grad()
