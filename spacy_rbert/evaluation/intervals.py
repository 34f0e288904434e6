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

    Two documents that are all right and two that are all wrong join the real ones. Without those,
    a perfect score on three documents would look certain. Among hundreds, they hardly matter.
    """
    counts = np.array([(2 * x.tp, 2 * x.tp + x.fp + x.fn) for x in documents], float).reshape(-1, 2)
    counts = counts[counts[:, 1] > 0]
    if not len(counts):
        return [0.0, 1.0]
    right, total = counts.sum(axis=0)
    size = total / len(counts)
    counts = np.concatenate([counts, [(size, size), (0, size)] * 2])
    rng, scores = np.random.default_rng(0), []
    for _ in range(SAMPLES):
        drawn = np.bincount(rng.integers(len(counts), size=len(counts)), minlength=len(counts))
        scores.append(np.divide(*(drawn @ counts)))
    low, high = np.percentile(scores, [2.5, 97.5])
    return [float(min(low, right / total)), float(max(high, right / total))]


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
