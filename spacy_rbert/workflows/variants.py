"""Making more text for a teacher to label, by having a masked language model change words."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import torch
from spacy.attrs import ENT_IOB, ENT_TYPE, SENT_START
from spacy.tokens import Doc, Span
from spacy.util import minibatch
from thinc.types import Ints2d
from thinc.util import get_torch_default_device
from tqdm import tqdm

from ..doc.entities import entity_spans
from ..doc.sentences import sentence_bounds
from ..errors import require
from ..models.pretrained import fetch_language_model
from ..models.runtime.precision import mixed_precision

WORD_RATE, ENTITY_RATE = 0.25, 0.5
"""The share of words that are drawn anew, outside and inside entities."""
DRAWS = 2
"""How many variants share one choice of words to change, and so one pass of the model."""
MAX_TOKENS = 64
BATCH = 64


class _Blanked(NamedTuple):
    """A stretch of text with some words masked."""

    ids: list[int]
    drafts: list[list[str]]
    """The words of each variant of the whole Doc, which the model's choices are written into."""
    blanks: list[int]
    """For each mask in `ids`, its token's index."""


class Rewriter:
    def __init__(self, name: str, seed: int) -> None:
        self._model, self._tokenizer, self._limit, trained = fetch_language_model(name)
        require(
            trained,
            f"The encoder {name!r} has no masked-word head, so it cannot write variants. Name one "
            "that has, such as --rewriter FacebookAI/roberta-base, or set --variants 0.",
        )
        self._model.to(get_torch_default_device()).eval()
        self._rng = np.random.default_rng(seed)
        pieces = range(len(self._tokenizer))
        self._words = [self._tokenizer.decode([piece]).strip() for piece in pieces]
        alone = self._encode(self._words)
        self._whole = torch.tensor(
            [i for i in pieces if alone[i] == [i] and self._words[i].isalpha()]
        )

    def variants(self, docs: Sequence[Doc], count: int, spans_key: str | None) -> Iterator[Doc]:
        """Yield `count` variants of each Doc, with its sentences and entities but no relations."""
        groups = [
            (doc, [[token.text for token in doc] for _ in group])
            for doc in docs
            for group in minibatch(range(count), DRAWS)
        ]
        stretches = [part for doc, drafts in groups for part in self._blank(doc, drafts, spans_key)]
        stretches.sort(key=lambda stretch: len(stretch.ids))
        for batch in minibatch(tqdm(stretches, "Variants", unit=" sentences", disable=None), BATCH):
            self._fill(batch)
        return (_with_words(doc, words) for doc, drafts in groups for words in drafts)

    def _encode(self, words: list[str]) -> list[list[int]]:
        spaced = [" " + word for word in words]
        return self._tokenizer(
            spaced, add_special_tokens=False, split_special_tokens=True
        ).input_ids

    def _blank(
        self, doc: Doc, drafts: list[list[str]], spans_key: str | None
    ) -> Iterator[_Blanked]:
        words, rates = drafts[0], np.full(len(doc), WORD_RATE)
        for span in entity_spans(doc, spans_key):
            rates[span.start : span.end] = ENTITY_RATE
        chosen = self._rng.random(len(doc)) < rates
        for first, end in pairwise(sentence_bounds(doc)):
            for start in range(first, end, MAX_TOKENS):
                ids, blanks = [self._tokenizer.cls_token_id], []
                stretch = self._encode(words[start : min(end, start + MAX_TOKENS)])
                for i, pieces in enumerate(stretch, start):
                    if chosen[i] and words[i].isalpha() and len(ids) < self._limit - 1:
                        pieces = [self._tokenizer.mask_token_id]
                        blanks.append(i)
                    ids += pieces
                if blanks:  # Words past the model's limit stay as they are.
                    ids = [*ids[: self._limit - 1], self._tokenizer.sep_token_id]
                    yield _Blanked(ids, drafts, blanks)

    def _fill(self, batch: list[_Blanked]) -> None:
        device = self._model.device
        inputs = self._tokenizer.pad({"input_ids": [s.ids for s in batch]}, return_tensors="pt")
        masked = inputs.to(device).input_ids == self._tokenizer.mask_token_id
        # The last layer is as wide as the vocabulary, so it gets the masked states alone.
        last = self._model.get_output_embeddings()
        with (
            last.register_forward_pre_hook(lambda module, states: states[0][masked]),
            torch.inference_mode(),
            mixed_precision(device),
        ):
            logits = self._model(**inputs).logits[:, self._whole].float()
        totals = logits.softmax(1).cumsum(1).cpu()
        draws = torch.from_numpy(self._rng.random((len(totals), DRAWS), np.float32))
        choices = self._whole[torch.searchsorted(totals, draws * totals[:, -1:])].tolist()
        places = ((stretch.drafts, i) for stretch in batch for i in stretch.blanks)
        for (drafts, i), pieces in zip(places, choices, strict=True):
            for words, piece in zip(drafts, pieces, strict=False):
                new = self._words[piece]
                words[i] = new[0].upper() + new[1:] if words[i][0].isupper() else new


def _with_words(doc: Doc, words: list[str]) -> Doc:
    variant = Doc(doc.vocab, words, [bool(token.whitespace_) for token in doc])
    kept = [ENT_IOB, ENT_TYPE, SENT_START]
    variant.from_array(kept, cast(Ints2d, doc.to_array(kept)))
    for key, group in doc.spans.items():
        variant.spans[key] = [Span(variant, span.start, span.end, span.label) for span in group]
    return variant
