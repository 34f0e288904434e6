"""What an architecture's config says about its network."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from ..errors import require


@dataclass(frozen=True, kw_only=True)
class Settings:
    name: str
    make_head: Callable[[int, int], nn.Module]
    """From the encoder's width and the number of outputs."""
    batch_pieces: int
    max_encoder_rate: float
    max_head_rate: float
    freeze_embeddings: bool
    mixed_precision: bool
    transformer_config: dict[str, object]
    layer_decay: float = 1.0
    mask_rate: float = 0.0

    def __post_init__(self) -> None:
        require(self.batch_pieces > 0, "The model's batch_pieces must be above 0. Try 2048.")
        require(
            self.max_encoder_rate >= 0 and self.max_head_rate > 0,
            "The model's max_encoder_rate must be 0 or more, and its max_head_rate above 0.",
        )
        require(0 < self.layer_decay <= 1, "The model's layer_decay is a factor above 0, up to 1.")
        require(0 <= self.mask_rate < 1, "The model's mask_rate is a share from 0 to below 1.")
