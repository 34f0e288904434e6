"""Precision, recall and F1 of relations. Every gold relation counts, candidate or not."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import Any, Protocol

from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry

from ..doc.entities import Offsets
from ..doc.relation import Relation, get_rels, has_rels

RelationKey = tuple[Offsets, Offsets, str]


class RelationScorer(Protocol):
    def __call__(
        self,
        examples: Iterable[Example],
        *,
        prefix: str,
        symmetric: Collection[str],
        match_types: bool,
        entity_map: Mapping[str, str] | None,
    ) -> dict[str, Any]: ...


def relation_key(rel: Relation, symmetric: Collection[str] = ()) -> RelationKey:
    """Identify a relation by character offsets and label, whatever the tokenisation."""
    head, tail = ((span.start_char, span.end_char) for span in (rel.head, rel.tail))
    if rel.label in symmetric and tail < head:
        head, tail = tail, head
    return head, tail, rel.label


def keyed_relations(doc: Doc, symmetric: Collection[str] = ()) -> dict[RelationKey, Relation]:
    return {relation_key(rel, symmetric): rel for rel in get_rels(doc)}


def types_agree(predicted: Relation, gold: Relation, entity_map: Mapping[str, str]) -> bool:
    """Compare the entity types of two relations with one key. An untyped gold span fits any."""
    found = {(s.start_char, s.end_char): s.label_ for s in (predicted.head, predicted.tail)}
    for span in gold.head, gold.tail:
        label = found[span.start_char, span.end_char]
        if span.label_ not in ("", label, entity_map.get(label)):
            return False
    return True


def score_relations(
    examples: Iterable[Example],
    *,
    prefix: str = "rel",
    symmetric: Collection[str] = (),
    match_types: bool = False,
    entity_map: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Score each example's predicted `doc._.rels` against those of its reference.

    prefix: How the scores' names start.
    symmetric: The labels whose direction does not matter. Such a relation counts once.
    match_types: Whether both arguments also need the right entity type.
    entity_map: Gold names for predicted entity types.
    RETURNS: Micro, macro and per-label scores, or None for each if no reference is annotated.
        Macro scores average over the labels in the gold data, as SemEval's scorer does.
    """
    per_label: defaultdict[str, PRFScore] = defaultdict(PRFScore)
    annotated = [example for example in examples if has_rels(example.reference)]
    for example in annotated:
        gold = keyed_relations(example.reference, symmetric)
        predicted = keyed_relations(example.predicted, symmetric)
        for key, rel in predicted.items():
            if key in gold and (not match_types or types_agree(rel, gold[key], entity_map or {})):
                per_label[rel.label].tp += 1
                del gold[key]
            else:
                per_label[rel.label].fp += 1
        for rel in gold.values():
            per_label[rel.label].fn += 1
    micro = sum(per_label.values(), PRFScore()).to_dict()
    in_gold = [prf.to_dict() for prf in per_label.values() if prf.tp + prf.fn]
    scores: dict[str, Any] = {f"micro_{name}": micro[name] for name in "prf"}
    for name in "prf":
        scores[f"macro_{name}"] = fmean([prf[name] for prf in in_gold] or [0.0])
    scores["per_type"] = {
        label: {**prf.to_dict(), "support": prf.tp + prf.fn}
        for label, prf in sorted(per_label.items())
    }
    return {f"{prefix}_{name}": value if annotated else None for name, value in scores.items()}


@registry.scorers("spacy_rbert.RelationScorer.v1")
def build_relation_scorer() -> RelationScorer:
    return score_relations
