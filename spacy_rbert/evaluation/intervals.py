"""How far a score could lie from that on other text of the same kind."""

from collections.abc import Iterable, Sequence

import numpy as np
from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.training import Example

from ..doc.entities import OVERLAPPING_KEY, entity_spans, has_entity_annotation, offsets

SAMPLES = 2000


def f1_interval(documents: Sequence[PRFScore]) -> list[float]:
    """Give the 95% interval of micro-F1, by resampling documents.

    That alone would make a perfect score on three documents look certain. So the interval also
    covers the one that comes with two more documents, one all right and one all wrong.
    """
    counts = np.array([(2 * x.tp, 2 * x.tp + x.fp + x.fn) for x in documents], float).reshape(-1, 2)
    counts = counts[counts[:, 1] > 0]
    if not len(counts):
        return [0.0, 1.0]
    size = counts[:, 1].mean()
    bounds = [*_resample(counts), *_resample(np.concatenate([counts, [(size, size), (0, size)]]))]
    return [min(bounds), max(bounds)]


def _resample(counts: np.ndarray) -> list[float]:
    """counts: Each document's part in F1's numerator and denominator, (documents, 2)."""
    rng, scores = np.random.default_rng(0), []
    for _ in range(SAMPLES):
        drawn = np.bincount(rng.integers(len(counts), size=len(counts)), minlength=len(counts))
        scores.append(np.divide(*(drawn @ counts)))
    return np.percentile(scores, [2.5, 97.5]).tolist()


def count_entities(examples: Iterable[Example]) -> list[PRFScore]:
    """Count each document's right, wrong and missed entities."""
    examples = [example for example in examples if has_entity_annotation(example.reference, None)]
    nested = any(OVERLAPPING_KEY in example.predicted.spans for example in examples)

    def entities(doc: Doc) -> set[tuple[tuple[int, int], str]]:
        return {(offsets(s), s.label_) for s in (entity_spans(doc, None) if nested else doc.ents)}

    counts = [PRFScore() for _ in examples]
    for own, example in zip(counts, examples, strict=True):
        own.score_set(entities(example.predicted), entities(example.reference))
    return counts
