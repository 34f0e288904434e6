"""How a network is fetched, run and trained."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from ..errors import require


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings that all our pretrained encoders take.

    name: A BERT-like encoder's name on the Hugging Face Hub, or its folder.
    depth: How many of its layers to use, from the first. None uses them all.
    batch_pieces: The most word pieces in one fp32 batch, padding included.
    max_encoder_rate: The highest learning rate of the pretrained weights.
    max_head_rate: The highest learning rate of the new weights.
    layer_decay: Each encoder layer's rate, as a share of the rate of the layer above.
    mask_rate: The share of word pieces that training hides.
    freeze_embeddings: Whether to leave the word embeddings as they are.
    mixed_precision: Whether to train in bfloat16, where the processor has it.
    transformer_config: Values for the encoder's Hugging Face config.
    """

    name: str = ""
    depth: int | None = None
    batch_pieces: int = 2048
    max_encoder_rate: float = 1e-3
    max_head_rate: float = 1e-3
    layer_decay: float = 1.0
    mask_rate: float = 0.0
    freeze_embeddings: bool = True
    mixed_precision: bool = True
    transformer_config: dict[str, object] | None = field(default=None, hash=False)

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> Self:
        """Pick the settings out of a builder's arguments."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def __post_init__(self) -> None:
        require(self.depth is None or self.depth > 0, "The model's depth must be above 0, or null.")
        require(self.batch_pieces > 0, "The model's batch_pieces must be above 0. Try 2048.")
        require(
            self.max_encoder_rate >= 0 and self.max_head_rate > 0,
            "The model's max_encoder_rate must be 0 or more, and its max_head_rate above 0.",
        )
        require(0 < self.layer_decay <= 1, "The model's layer_decay is a factor above 0, up to 1.")
        require(0 <= self.mask_rate < 1, "The model's mask_rate is a share from 0 to below 1.")
