"""Continuing an encoder's masked-language-model training on a user's text."""

import random
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from spacy.util import minibatch

from ..errors import RbertError, require
from ..files import require_free, staged
from ..io.texts.limits import check_text
from ..io.texts.sources import Inputs, Item, Source, read_texts
from ..models.pretrained import fetch_language_model
from ..models.runtime.precision import has_bfloat16
from .configs import read_config

MAX_PIECES = 128
HELD_OUT, MAX_HELD_OUT = 0.05, 2_000
MIN_PIECES = 2_000

Passage = dict[str, np.ndarray]


@dataclass
class Adapted:
    training_pieces: int
    held_out_pieces: int
    loss_before: float
    loss_after: float
    """The cross entropy of the same hidden pieces in the held-out passages."""


def adapt(
    encoder: str | Path,
    output: str | Path,
    inputs: Inputs,
    *,
    text_field: str = "text",
    input_format: str | None = None,
    epochs: float = 3,
    rate: float = 1e-4,
    batch_size: int = 16,
    seed: int = 0,
    gpu_id: int = -1,
    overwrite: bool = False,
) -> Adapted:
    """Write an encoder that is adapted to some text. docs/teaching.md describes the arguments."""
    # Here, so that loading a pipeline does not wait for these imports.
    from transformers import DataCollatorForLanguageModeling, Trainer, TrainingArguments, set_seed

    require(gpu_id <= 0, "adapt uses the visible GPUs. Set --gpu-id 0 and CUDA_VISIBLE_DEVICES.")
    require(min(epochs, rate, batch_size) > 0, "Set --epochs, --rate and --batch-size above 0.")
    name, output = str(encoder), Path(output)
    if name.endswith(".cfg"):
        name = read_config(Path(name))["paths"].get("encoder")
        require(name, f"{encoder} has no `encoder` under [paths]. Name the encoder itself.")
    require_free(output, overwrite, "tokenizer_config.json", source=Path(name))
    items = read_texts(inputs, Source(text_field, None, input_format))
    set_seed(seed)
    model, tokenizer, length, _ = fetch_language_model(name)
    passages = _passages(items, tokenizer, min(length, MAX_PIECES))
    require(
        _count(passages) >= MIN_PIECES,
        f"The input has {_count(passages)} word pieces in its distinct passages, and adapting "
        f"needs {MIN_PIECES:,} or more. Name files or folders with more text.",
    )
    random.Random(seed).shuffle(passages)
    cut = min(MAX_HELD_OUT, max(1, round(HELD_OUT * len(passages))))
    held_out, train = passages[:cut], passages[cut:]
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            num_train_epochs=epochs,
            learning_rate=rate,
            warmup_steps=0.1,
            weight_decay=0.01,
            per_device_train_batch_size=batch_size,
            per_device_eval_batch_size=batch_size,
            train_sampling_strategy="group_by_length",
            prediction_loss_only=True,
            save_strategy="no",
            logging_steps=0.1,
            report_to="none",
            use_cpu=gpu_id < 0,
            bf16=has_bfloat16(torch.device("cpu" if gpu_id < 0 else "cuda")),
            seed=seed,
        )
        collator = DataCollatorForLanguageModeling(
            tokenizer, mlm_probability=0.15, mask_replace_prob=0.8, random_replace_prob=0.1
        )
        trainer = Trainer(model, arguments, collator, train, held_out)

        def held_out_loss() -> float:
            set_seed(seed)  # So that both measurements hide the same pieces.
            return trainer.evaluate()["eval_loss"]

        before = held_out_loss()
        trainer.train()
        after = held_out_loss()
    with staged(output) as draft:
        model.save_pretrained(draft)
        tokenizer.save_pretrained(draft)
    return Adapted(_count(train), _count(held_out), before, after)


def _passages(items: Iterable[Item], tokenizer: Any, length: int) -> list[Passage]:
    """Cut texts into passages. A repeated one is kept once, so that it cannot be on both sides."""
    distinct: dict[bytes, Passage] = {}
    for batch in minibatch(map(_text, items), 256):
        encoded = tokenizer(
            batch,
            max_length=length,
            truncation=True,
            return_overflowing_tokens=True,
            split_special_tokens=True,
        )
        for ids in (np.array(ids, np.int32) for ids in encoded["input_ids"] if len(ids) > 2):
            distinct[ids.tobytes()] = {"input_ids": ids}
    return list(distinct.values())


def _text(item: Item) -> str:
    try:
        require(not item.problem, item.problem or "")
        check_text(item.text, splits_at_spaces=False)
    except RbertError as error:
        raise RbertError(f"{item.place}: {error}.") from None
    return item.text


def _count(passages: Iterable[Passage]) -> int:
    return sum(len(passage["input_ids"]) for passage in passages)
