"""The other ways to do the job, in plain transformers. Heads are untrained: time ignores weights.

A sentence is {"text": str, "ents": [[start, end, label], ...]}, with entities in text order.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

Sentence = dict[str, Any]
Input = tuple[list[int], list[list[tuple[int, int]]]]
"""Piece ids, and for each pair the ranges of [CLS] and the two entities."""

CLASSES = 19


class Baseline(nn.Module):
    def __init__(self, encoder: str) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(encoder)
        self.encoder = AutoModel.from_pretrained(encoder, dtype="float32")
        width = self.encoder.config.hidden_size
        self.dense = nn.Linear(width, width)
        self.output = nn.Linear(3 * width, CLASSES)

    def inputs(self, sentences: list[Sentence], per_pair: bool) -> list[Input]:
        """Give an input for each pair, with markers, or one for each sentence, without."""
        sentences = [sentence for sentence in sentences if len(sentence["ents"]) > 1]
        encoded = self.tokenizer([sentence["text"] for sentence in sentences])
        dollar, hash_ = self.tokenizer.convert_tokens_to_ids(["$", "#"])
        inputs: list[Input] = []
        for sentence, encoding in zip(sentences, encoded.encodings, strict=True):
            ids, piece = encoding.ids, encoding.char_to_token
            spans = [(piece(start), piece(end - 1) + 1) for start, end, _ in sentence["ents"]]
            if not per_pair:
                inputs.append((ids, [[(0, 1), *pair] for pair in combinations(spans, 2)]))
                continue
            for (a, b), (c, d) in combinations(spans, 2):
                marked = ids[:-1]  # The paper adds no [SEP].
                for at, marker in sorted([(a, dollar), (b, dollar), (c, hash_), (d, hash_)])[::-1]:
                    marked.insert(at, marker)
                inputs.append((marked, [[(0, 1), (a, b + 2), (c + 2, d + 4)]]))
        return inputs

    def forward(self, batch: list[Input], pad_to: int = 0, dense: bool = True) -> Tensor:
        length = max(pad_to, *(len(ids) for ids, _ in batch))
        ids = torch.tensor([ids + [0] * (length - len(ids)) for ids, _ in batch])
        states = self.encoder(ids, attention_mask=ids != 0).last_hidden_state
        positions, pooled = torch.arange(length), []
        for own, (_, pairs) in zip(states.unbind(), batch, strict=True):
            ranges = torch.tensor(pairs)
            inside = (ranges[..., :1] <= positions) & (positions < ranges[..., 1:])
            pooled.append((inside / inside.sum(-1, keepdim=True)).to(own.dtype) @ own)
        hidden = torch.cat(pooled)
        return self.output((self.dense(hidden.tanh()) if dense else hidden).flatten(1))


def by_length(inputs: list[Input]) -> Iterator[list[Input]]:
    """Batch up to 32 inputs that differ in length by no more than a tenth."""
    batch: list[Input] = []
    for item in sorted(inputs, key=lambda item: len(item[0])):
        if batch and (len(batch) == 32 or len(item[0]) > 1.1 * len(batch[0][0])):
            yield batch
            batch = []
        batch.append(item)
    yield batch


def load(name: str, encoder: str) -> Callable[[list[Sentence]], object]:
    model = Baseline(encoder).eval().to(torch.bfloat16 if name == "D" else torch.float32)

    @torch.inference_mode()
    def predict(sentences: list[Sentence]) -> object:
        inputs = model.inputs(sentences, per_pair=name != "C")
        if name == "A":
            logits = [model(inputs[i : i + 32], pad_to=128) for i in range(0, len(inputs), 32)]
        else:
            logits = [model(batch, dense=name != "C") for batch in by_length(inputs)]
        return torch.cat(logits).softmax(1).argmax(1).tolist()

    return predict
