"""A batcher and a learning-rate schedule for `spacy train`."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Self

from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import minibatch, registry

from ..doc.sentences import sentence_starts
from ..errors import require

SORTED_TOGETHER = 20_000


def count_sentences(doc: Doc) -> int:
    return int(sentence_starts(doc).sum())


@registry.batchers("spacy_rbert.LengthBatcher.v1")
def build_length_batcher(
    *, size: int, encoder: str
) -> Callable[[Iterable[Example]], Iterator[list[Example]]]:
    """Build a batcher that puts sentences of like length together, so that little is padded.

    size: The number of sentences that fills a batch. A document is never split.
    encoder: The model whose word pieces measure length.
    """
    require(size > 0, "The batcher's size counts sentences. Set it to 1 or more.")

    @cache
    def tokenizer() -> Callable:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(encoder, model_max_length=10**9).tokenize

    count_pieces = cache(lambda text: len(tokenizer()(text)))

    def length(example: Example) -> float:
        # The jitter gives a sentence other neighbours in each epoch.
        pieces = count_pieces(example.reference.text) + random.uniform(-1, 1)
        return pieces / max(1, count_sentences(example.reference))

    def batcher(examples: Iterable[Example]) -> Iterator[list[Example]]:
        for pool in minibatch(examples, SORTED_TOGETHER):
            batches: list[list[Example]] = []
            room = 0
            for example in sorted(pool, key=length):
                if room <= 0:
                    batches.append([])
                    room = max(1, room + size)
                batches[-1].append(example)
                room -= count_sentences(example.reference)
            random.shuffle(batches)
            yield from batches

    return batcher


class LinearSchedule:
    """Rises to a peak, then falls. It is never 0, so a loop that does not step it still learns."""

    def __init__(self, peak: float, steps: int, warmup: float) -> None:
        self.peak = peak
        self._steps = steps
        self._warmup_steps = max(1.0, warmup * steps)
        self._step = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> float:
        self._step += 1
        left = max(1, self._steps - self._step + 1)
        falling = left / (self._steps - self._warmup_steps + 1)
        return self.peak * min(self._step / self._warmup_steps, falling)


@registry.schedules("spacy_rbert.LinearSchedule.v1")
def build_linear_schedule(*, peak: float, steps: int, warmup: float = 0.0) -> Iterable[float]:
    """Build a schedule over `steps` updates, of which the share `warmup` rises to `peak`."""
    require(steps > 0 and 0 <= warmup < 1, "The schedule needs steps above 0 and warmup below 1.")
    return LinearSchedule(peak, steps, warmup)
