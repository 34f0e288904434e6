"""The entity recogniser that scores whole spans."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from spacy.scorer import Scorer
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate, to_numpy
from wasabi import msg

from ..doc.entities import entity_spans, has_entity_annotation
from ..doc.spans import MIN_WIDTH, SpanCandidates, find_span_candidates
from ..errors import require
from ..models.inputs.pieces import Floats
from ..models.nodes import reads_tokens, rearrange
from ..training.mistakes import note_guesses
from ..training.objectives import cross_entropy, softmax
from ..training.spans import gold_entities, span_targets
from .recogniser import Recogniser

COVERED = 99.8
"""The percentage of gold entities that are no wider than the spans that the model considers."""


class Found(NamedTuple):
    score: float
    start: int
    end: int
    label: str


class SpanRecogniser(Recogniser):
    """Keeps the likeliest spans. They nest only if some entities of the training data do."""

    def __init__(self, vocab: Vocab, model: Model, name: str, threshold: float) -> None:
        require(0 < threshold <= 1, f"threshold is {threshold}. Set a probability above 0.")
        super().__init__(vocab, model, name)
        self.cfg.update(max_width=MIN_WIDTH, nested=False, threshold=threshold)

    def _labels_to_save(self) -> dict[str, Any]:
        return {name: self.cfg[name] for name in ("labels", "max_width", "nested")}

    def _load_labels(self, saved: dict[str, Any]) -> None:
        self.cfg.update({name: saved[name] for name in self._labels_to_save()})

    def _measure(self, examples: Iterable[Example], also_old: bool) -> None:
        widths: list[int] = []
        nested = also_old and self.cfg["nested"]
        for example in examples:
            spans = gold_entities(example.reference)
            widths += map(len, spans)
            nested |= any(b.end <= a.end for a, b in pairwise(spans))
        usual = int(np.percentile(np.array([0, *widths]), COVERED, method="higher"))
        least = self.cfg["max_width"] if also_old else MIN_WIDTH
        self.cfg.update(max_width=max(least, usual), nested=nested)
        if wider := sum(width > self.cfg["max_width"] for width in widths):
            msg.info(
                f"{self.name}: {wider} of {len(widths)} gold entities have over "
                f"{self.cfg['max_width']} tokens. It finds none that long."
            )

    def _rearrange(self, types: Sequence[int]) -> None:
        rearrange(self.model, [0, *(1 + old if old >= 0 else -1 for old in types)])

    def _initialize_model(self, sample: Sequence[Doc]) -> None:
        self.model.set_dim("nO", 1 + len(self.labels), force=True)
        self.model.initialize(X=sample)

    def _candidates(self, docs: Iterable[Doc]) -> list[SpanCandidates]:
        self._require_trained()
        return [find_span_candidates(doc, self.cfg["max_width"]) for doc in docs]

    def predict(self, docs: Iterable[Doc]) -> list[list[Found]]:
        """Give each Doc's spans that reach the threshold, without changing the Docs."""
        batch = self._candidates(docs)
        return self._likely(batch, to_numpy(self.model.predict(batch)))

    def _likely(self, batch: Sequence[SpanCandidates], logits: Floats) -> list[list[Found]]:
        likely: list[list[Found]] = [[] for _ in batch]
        # Nearly all spans are far from being entities, and need no softmax.
        margins = logits[:, 1:].max(axis=1) - logits[:, 0]
        rows = (margins >= np.log(self.cfg["threshold"])).nonzero()[0]
        if not len(rows):
            return likely
        probs = softmax(logits[rows])[:, 1:]
        owners = np.cumsum([len(item.bounds) for item in batch]).searchsorted(rows, side="right")
        bounds = np.concatenate([item.bounds for item in batch])[rows]
        columns = owners, probs.max(axis=1), bounds, probs.argmax(axis=1)
        for owner, score, (start, end), kind in zip(*(x.tolist() for x in columns), strict=True):
            if score >= self.cfg["threshold"]:
                likely[owner].append(Found(score, start, end, self.cfg["labels"][kind]))
        return likely

    def set_annotations(self, docs: Iterable[Doc], scores: Iterable[list[Found]]) -> None:
        for doc, likely in zip(docs, scores, strict=True):
            self._add(doc, self._choose(doc, likely, entity_spans(doc, None)))

    def _choose(self, doc: Doc, likely: list[Found], given: Sequence[Span]) -> list[Span]:
        """Keep spans from the likeliest down, unless they touch a given one or cross a kept one."""
        taken = {i for span in given for i in range(span.start, span.end)}
        over: dict[int, list[Found]] = {}
        kept = []
        for span in sorted(likely, reverse=True):
            tokens = range(span.start, span.end)
            rivals = [rival for i in tokens for rival in over.get(i, ())]
            fits = all(self.cfg["nested"] and _nest(span, rival) for rival in rivals)
            if fits and taken.isdisjoint(tokens):
                kept.append(Span(doc, span.start, span.end, span.label))
                for i in tokens:
                    over.setdefault(i, []).append(span)
        return kept

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        validate_examples(examples, "SpanRecogniser.update")
        examples, losses = list(examples), {} if losses is None else losses
        self._add_new_labels(examples)
        batch = self._training_candidates(examples)
        set_dropout_rate(self.model, drop)
        logits, backprop = self.model.begin_update(batch)
        loss, d_logits = self._loss(examples, batch, logits)
        backprop(d_logits)
        losses[self.name] = losses.get(self.name, 0.0) + loss
        guesses = self._likely(batch, to_numpy(logits))
        for example, item, likely in zip(examples, batch, guesses, strict=True):
            note_guesses(example, self._choose(item.doc, likely, ()))
        if sgd:
            self.finish_update(sgd)
        return losses

    def _training_candidates(self, examples: Sequence[Example]) -> list[SpanCandidates]:
        """Use the references' tokens and sentences as the relation model does, so that both can
        use one pass. A listener has to use the predicted ones."""
        listens = reads_tokens(self.model)
        return self._candidates(eg.predicted if listens else eg.reference for eg in examples)

    def get_loss(self, examples: Iterable[Example], scores: Any) -> tuple[float, Any]:
        """Give the cross entropy for each token, and the gradient of its sum."""
        examples = list(examples)
        return self._loss(examples, self._training_candidates(examples), scores)

    def _loss(
        self, examples: Sequence[Example], batch: Sequence[SpanCandidates], scores: Any
    ) -> tuple[float, Any]:
        logits = to_numpy(scores)
        targets = [
            span_targets(item, example.reference, self.labels)
            for example, item in zip(examples, batch, strict=True)
        ]
        mean, gradient = cross_entropy(logits, np.concatenate([logits[:0], *targets]))
        return mean * self.cfg["max_width"], self.model.ops.xp.asarray(gradient)

    def _scores(self, examples: list[Example]) -> dict[str, Any]:
        """Give spaCy's `ents_*` scores. A model that nests entities is scored on them all."""
        if not self.cfg["nested"]:
            return super()._scores(examples)
        return Scorer.score_spans(
            examples,
            "ents",
            getter=lambda doc, attr: entity_spans(doc, None),
            has_annotation=lambda doc: has_entity_annotation(doc, None),
            allow_overlap=True,
        )


def _nest(one: Found, other: Found) -> bool:
    """Tell whether one of two overlapping spans holds the other."""
    return (one.start - other.start) * (one.end - other.end) <= 0
