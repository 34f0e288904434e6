"""A batcher for `spacy train`."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from spacy.training import Example
from spacy.util import minibatch, registry

from ..doc.sentences import count_sentences, text_layout
from ..errors import require
from .packing import pack_some

SORTED_TOGETHER = 20_000


@registry.batchers("spacy_rbert.LengthBatcher.v1")
def build_length_batcher(
    *, size: int, encoder: str | None, pack: float = 0.0
) -> Callable[[Iterable[Example]], Iterator[list[Example]]]:
    """Build a batcher that puts sentences of like length together, so that little is padded.

    size: The number of sentences that fills a batch. A document is never split.
    encoder: The model whose word pieces measure length. Without one, words do.
    pack: The share of sentences that are run together with the next, as if the break between
        them had been missed. They still count as two.
    """
    require(0 <= pack <= 1, "The batcher's pack is a share of the sentences, from 0 to 1.")
    require(size > 0, "The batcher's size counts sentences. Set it to 1 or more.")

    @cache
    def tokenizer() -> Callable:
        from transformers import AutoTokenizer

        if encoder is None:
            return str.split
        return AutoTokenizer.from_pretrained(encoder, model_max_length=10**9).tokenize

    count_pieces = lru_cache(2 * SORTED_TOGETHER)(lambda text: len(tokenizer()(text)))

    def length(example: Example) -> float:
        # The jitter gives a sentence other neighbours in each epoch.
        pieces = count_pieces(text_layout(example.reference).text) + random.uniform(-1, 1)
        return pieces / max(1, count_sentences(example.reference))

    def batcher(examples: Iterable[Example]) -> Iterator[list[Example]]:
        for pool in minibatch(examples, SORTED_TOGETHER):
            batches: list[list[Example]] = []
            room = 0
            for example, sentences in sorted(pack_some(pool, pack), key=lambda x: length(x[0])):
                if room <= 0:
                    batches.append([])
                    room = max(1, room + size)
                batches[-1].append(example)
                room -= sentences
            random.shuffle(batches)
            yield from batches

    return batcher
