"""Updating a network with PyTorch's optimizers, as Thinc's optimizer asks.

Thinc's own step takes three times as long, clips each tensor apart and decays biases too.
"""

import re
from collections import defaultdict
from itertools import islice, tee
from typing import Any

import torch
from thinc.api import Optimizer
from torch import Tensor

from ...errors import require
from ..layers import layer_list
from ..network import Network
from ..settings import Settings

LOOK_AHEAD = 100_000
"""How many steps of a schedule are searched for its peak."""


class Stepper:
    def __init__(self, network: Network, settings: Settings, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        limits = _encoder_limits(network.transformer, settings)
        grouped = defaultdict(list)
        for parameter in self.parameters:
            limit = limits.get(parameter, (settings.max_head_rate, 1.0))
            grouped[*limit, parameter.dim() > 1].append(parameter)
        groups = [
            {"params": parameters, "max_rate": max_rate, "factor": factor, "decays": decays}
            for (max_rate, factor, decays), parameters in grouped.items()
        ]
        self._torch = _like(optimizer, groups)
        self._peak = _peak_rate(optimizer)
        self._steps = 0
        self.averages: list[Tensor] | None = None
        if optimizer.averages is not None:
            self.averages = [parameter.detach().clone() for parameter in self.parameters]

    def step(self, rows: int) -> None:
        """Take a step on gradients that are sums over a number of rows."""
        optimizer = self.optimizer
        peak = max(self._peak, optimizer.learn_rate)
        for group in self._torch.param_groups:
            # The whole schedule is scaled to fit under a group's maximum, so it keeps its shape.
            capped = group["max_rate"] / peak if peak > group["max_rate"] else 1.0
            group["lr"] = optimizer.learn_rate * capped * group["factor"]
            group["betas"] = optimizer.b1, optimizer.b2
            group["eps"] = optimizer.eps
            group["weight_decay"] = optimizer.L2 * group["decays"]
        # One scaling both turns the sums into means and clips them.
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients)
        wanted = min(norm.item() / rows, optimizer.grad_clip or float("inf"))
        torch.nn.utils.clip_grads_with_norm_(self.parameters, wanted, norm)
        self._torch.step()
        self._torch.zero_grad()
        self._steps += 1
        self._update_averages()

    @torch.no_grad()
    def _update_averages(self) -> None:
        share = 1 - min((1 + self._steps) / (10 + self._steps), 0.9999)  # As Thinc does.
        for average, parameter in zip(self.averages or (), self.parameters, strict=False):
            average.lerp_(parameter, share)


def _like(optimizer: Optimizer, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    """Make PyTorch's counterpart of a Thinc optimizer."""
    remedy = "Use the optimizer Adam.v1, RAdam.v1 or SGD.v1."
    require(
        type(optimizer).__call__ is Optimizer.__call__,
        f"spacy-rbert's layers cannot take the step of a {type(optimizer).__name__}. {remedy}",
    )
    decoupled = optimizer.L2_is_weight_decay
    if optimizer.use_radam:
        return torch.optim.RAdam(groups, decoupled_weight_decay=decoupled)
    if optimizer.b1 > 0 and optimizer.b2 > 0:
        return torch.optim.Adam(groups, decoupled_weight_decay=decoupled, fused=True)
    require(not optimizer.b2, f"Thinc has no optimizer with beta2 but no beta1. {remedy}")
    return torch.optim.SGD(groups)


def _peak_rate(optimizer: Optimizer) -> float:
    """Find the rate at which the optimizer's schedule first turns down, without advancing it."""
    schedules: dict[str, Any] = optimizer.schedules
    if "learn_rate" not in schedules:
        return 0.0
    schedules["learn_rate"], ahead = tee(schedules["learn_rate"])
    peak = optimizer.learn_rate
    for rate in islice(ahead, LOOK_AHEAD):
        if rate < peak:
            break
        peak = rate
    return peak


def _encoder_limits(transformer: Any, settings: Settings) -> dict[Tensor, tuple[float, float]]:
    """Give each transformer weight its highest rate, and a factor that falls with its depth."""
    if transformer is None:
        return {}
    count = len(layer_list(transformer)[1])
    limits = {}
    for name, parameter in transformer.named_parameters():
        layer = re.search(r"\.(\d+)\.", name)
        depth = count - 1 - int(layer[1]) if layer else count * ("embeddings" in name)
        limits[parameter] = settings.max_encoder_rate, settings.layer_decay**depth
    return limits
