"""Parts of a transformer: its first layers, or later ones that read another encoder's states."""

import json
from typing import Any

import transformers
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from ..errors import require

HEAD_WIDTH = 32


class _AsGiven(nn.Module):
    """Stands in for a Hugging Face model's embeddings."""

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        given = (x for x in (*args, *kwargs.values()) if isinstance(x, Tensor))
        return next(x for x in given if x.dim() == 3)


def layer_list(transformer: Any) -> tuple[str, nn.ModuleList]:
    """Find a transformer's layers and their name. Each is its own, except in ALBERT."""
    modules = transformer.named_modules()
    return next((name, module) for name, module in modules if isinstance(module, nn.ModuleList))


def keep_first_layers(transformer: Any, depth: int) -> None:
    """Drop a whole encoder's later layers."""
    config = transformer.config
    if depth < config.num_hidden_layers:
        name, layers = layer_list(transformer)
        transformer.set_submodule(name, layers[:depth])
        config.num_hidden_layers = depth
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:depth]


def following_layers(transformer: Any, depth: int | None, count: int) -> Any:
    """Strip a pretrained encoder to the layers after its first `depth`, or else to its last."""
    total = transformer.config.num_hidden_layers
    require(count <= total, f"The encoder has {total} layers to copy. Set layers to no more.")
    if len(layer_list(transformer)[1]) != total:
        return new_layers(transformer.config.hidden_size, count)
    keep_first_layers(transformer, (depth or total) + count)
    return _keep_last(transformer, count)


def new_layers(width: int, count: int) -> Any:
    """Make untrained BERT layers."""
    heads = max(n for n in range(1, max(1, width // HEAD_WIDTH) + 1) if width % n == 0)
    config = transformers.BertConfig(
        vocab_size=1,
        hidden_size=width,
        num_hidden_layers=count,
        num_attention_heads=heads,
        intermediate_size=4 * width,
    )
    return _keep_last(transformers.AutoModel.from_config(config), count)


def describe_layers(layers: Any) -> bytes:
    config = layers.config.to_dict() | {"_name_or_path": ""}
    return json.dumps({"config": config, "count": len(layer_list(layers)[1])}).encode()


def empty_layers(description: bytes) -> Any:
    """Make layers to load weights into, from what `describe_layers` wrote."""
    saved = json.loads(description)
    config = transformers.AutoConfig.for_model(**saved["config"])
    with no_init_weights():
        return _keep_last(transformers.AutoModel.from_config(config), saved["count"])


def _keep_last(transformer: Any, count: int) -> Any:
    name, layers = layer_list(transformer)
    transformer.set_submodule(name, layers[-count:])
    transformer.embeddings = _AsGiven()
    if hasattr(transformer, "pooler"):
        transformer.pooler = None
    if hasattr(transformer, "embeddings_project"):  # A small ELECTRA widens its embeddings.
        del transformer.embeddings_project
    return transformer
