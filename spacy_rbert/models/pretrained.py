"""Fetching and saving a Hugging Face encoder, through spacy-transformers."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import transformers
from spacy_transformers.data_classes import HFObjects
from spacy_transformers.layers.hf_shim import HFShim
from spacy_transformers.layers.transformer_model import huggingface_from_pretrained
from thinc.util import get_torch_default_device
from transformers.initialization import no_init_weights

from ..errors import RbertError, require
from .deberta import skip_unused_distances
from .inputs.pieces import WordPieces


def fetch_encoder(name: str, transformer_config: dict[str, object] | None) -> HFObjects:
    """Load a pretrained encoder and its tokenizer, by Hub name or from a folder."""
    with _explained(name), _no_load_report():
        config = {**(transformer_config or {}), "dtype": "float32"}
        return huggingface_from_pretrained(name, {}, config, model_cls=_WholeEncoder)


class _WholeEncoder:
    """Loads as `AutoModel` does, but does not fill missing weights with random ones."""

    @staticmethod
    def from_pretrained(name: str, config: Any) -> Any:
        model, report = transformers.AutoModel.from_pretrained(
            name, config=config, output_loading_info=True
        )
        _refuse_missing(report["missing_keys"])
        return model


def _refuse_missing(keys: Iterable[str]) -> None:
    """Refuse an encoder that lacks these weights. It may lack its pooler, which is never used."""
    missing = sorted(key for key in keys if not key.startswith("pooler."))
    if missing:
        raise ValueError(f"It lacks {len(missing)} weights, such as {missing[0]}.")


def fetch_language_model(name: str) -> tuple[Any, Any, int, bool]:
    """Load an encoder with a head for masked words.

    RETURNS: The model, its tokenizer, its length limit, and whether that head is pretrained.
    """
    with _explained(name), _no_load_report():
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model, report = transformers.AutoModelForMaskedLM.from_pretrained(
            name, dtype="float32", output_loading_info=True
        )
        missing, prefix = report["missing_keys"], f"{model.base_model_prefix}."
        _refuse_missing(key.removeprefix(prefix) for key in missing if key.startswith(prefix))
    limit = WordPieces.of_encoder(name, tokenizer, model.base_model).max_length
    return model, tokenizer, limit, not missing


def fetch_classifier(name: str, kind: Any, role: str) -> tuple[Any, Any]:
    """Load a fine-tuned model, as one of transformers' `AutoModelFor` classes, and its tokenizer.

    role: What the model is to be, for messages.
    """
    with _explained(name, role), _no_load_report():
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model, report = kind.from_pretrained(name, dtype="float32", output_loading_info=True)
    require(not report["missing_keys"], f"{name} was not trained as {role}. Name a model that was.")
    tokenizer.model_max_length = WordPieces.of_encoder(name, tokenizer, model.base_model).max_length
    skip_unused_distances(model)
    return model.eval().requires_grad_(False).to(get_torch_default_device()), tokenizer


@contextmanager
def _no_load_report() -> Iterator[None]:
    """Hide transformers' table of unused weights. The caller checks for missing ones."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


def fingerprint(model: Any) -> str:
    """Identify a fine-tuned model by its last weights, whatever it is called."""
    last = [parameter.cpu().numpy().tobytes() for parameter in list(model.parameters())[-2:]]
    return hashlib.sha256(b"".join(last)).hexdigest()


@contextmanager
def _explained(name: str, role: str = "the encoder") -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, ImportError) as error:
        raise RbertError(
            f"Cannot load {role} {name!r}. Name a model on the Hugging "
            f"Face Hub, or a folder with its config, weights and tokenizer files. ({error})"
        ) from error


def encoder_to_bytes(encoder: HFObjects) -> bytes:
    """Pack the config, the tokenizer files and the weights, which are safetensors."""
    return HFShim(encoder, grad_scaler_config={}).to_bytes()


def encoder_from_bytes(data: bytes) -> HFObjects:
    shim = HFShim(HFObjects(None, None, None), grad_scaler_config={})
    with no_init_weights():
        return shim.from_bytes(data)._hfmodel
