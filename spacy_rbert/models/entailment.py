"""Asking a pretrained model whether one sentence implies another."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
import transformers
from spacy.util import minibatch

from ..errors import require
from .inputs.pieces import Floats
from .pretrained import fetch_classifier, fingerprint
from .runtime.int8_export import Sample, export_classifier
from .runtime.int8_runtime import Int8Runtime
from .runtime.precision import has_bfloat16, mixed_precision

BATCH_PIECES = 768
GPU_BATCH_PIECES = 16_384
WORTH_INT8 = 100_000
"""With fewer word pieces than this, making an int8 graph takes longer than it saves."""
CHECKED = 48
"""How many questions are asked in full precision too."""
TOLERANCE = 0.04
"""How far the probabilities of a faster type may lie from those, on average."""


class Question(NamedTuple):
    premise: str
    hypothesis: str


class _Batch(NamedTuple):
    """Questions of one length, so that nothing is padded."""

    questions: list[Question]
    inputs: Sample


class Entailment:
    def __init__(self, name: str) -> None:
        kind = transformers.AutoModelForSequenceClassification
        self._model, self._tokenizer = fetch_classifier(name, kind, "an entailment model")
        names = {label.lower(): i for i, label in self._model.config.id2label.items()}
        require("entailment" in names, f"{name} has no class 'entailment'. Name a model for NLI.")
        self._column = names["entailment"]
        self.id = fingerprint(self._model)
        self.precision = "fp32"

    def fits(self, question: Question) -> bool:
        limit = self._tokenizer.model_max_length
        if sum(len(text.encode()) for text in question) + 4 <= limit:
            return True
        return len(self._tokenizer(*question, verbose=False)["input_ids"]) <= limit

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        """Yield the probabilities, a few at a time and in no order, in the fastest sound type."""
        if not (batches := self._batches(questions)):
            return
        run = self._choose_precision(batches)
        threads = torch.get_num_threads() if self.precision == "int8" else 1
        with ThreadPoolExecutor(threads) as pool:
            # In small groups, so that Ctrl-C does not wait for all the rest.
            for group in minibatch(batches, 4 * threads):
                for batch, logits in zip(
                    group, pool.map(run, [x.inputs for x in group]), strict=True
                ):
                    yield dict(zip(batch.questions, self._probs(logits).tolist(), strict=True))

    def _batches(self, questions: Sequence[Question]) -> list[_Batch]:
        by_length = defaultdict(list)
        for question in questions:
            encoded = self._tokenizer(*question, split_special_tokens=True)
            ids = encoded["input_ids"]
            by_length[len(ids)].append(
                (question, ids, encoded.get("token_type_ids", [0] * len(ids)))
            )
        budget = BATCH_PIECES if self._model.device.type == "cpu" else GPU_BATCH_PIECES
        batches = []
        for length, rows in by_length.items():
            for some in minibatch(rows, max(1, budget // length)):
                asked, ids, segments = zip(*some, strict=True)
                batches.append(_Batch(list(asked), (np.array(ids), np.array(segments))))
        # Mixed lengths keep the pace even, and so the estimate of the time left true.
        return [batches[i] for i in np.random.default_rng(0).permutation(len(batches))]

    def _choose_precision(self, batches: Sequence[_Batch]) -> Callable[[Sample], Floats]:
        """Use bfloat16 where the processor has it, or else int8, if the answers stay the same."""
        device, self.precision = self._model.device, "fp32"
        samples = [tuple(array[:1] for array in batch.inputs) for batch in batches[:CHECKED]]
        is_long = sum(batch.inputs[0].size for batch in batches) >= WORTH_INT8
        run: Callable[[Sample], Floats]
        if has_bfloat16(device):
            name, run = "bfloat16", self._run_mixed
        elif device.type == "cpu" and is_long and (graph := self._int8(samples)):
            name, run = "int8", graph.run_one
        else:
            return self._run
        exact, fast = (self._probs(np.concatenate([*map(f, samples)])) for f in (self._run, run))
        if np.abs(exact - fast).mean() > TOLERANCE:
            return self._run
        self.precision = name
        return run

    def _int8(self, samples: Sequence[Sample]) -> Int8Runtime | None:
        try:
            graph = Int8Runtime(export_classifier(self._model, samples))
            graph.run_one(samples[0])
        except Exception:  # Not every architecture can be exported. It then runs in PyTorch.
            return None
        return graph

    @torch.inference_mode()
    def _run(self, inputs: Sample) -> Floats:
        ids, segments = (torch.from_numpy(array).to(self._model.device) for array in inputs)
        return self._model(input_ids=ids, token_type_ids=segments).logits.float().cpu().numpy()

    def _run_mixed(self, inputs: Sample) -> Floats:
        with mixed_precision(self._model.device):
            return self._run(inputs)

    def _probs(self, logits: Floats) -> Floats:
        return torch.from_numpy(logits).softmax(dim=1)[:, self._column].numpy()
