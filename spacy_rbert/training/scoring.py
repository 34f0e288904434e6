"""Precision, recall and F1 of relations and facts. Every gold one counts, candidate or not."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, Protocol

from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry

from ..doc.concepts import Concept
from ..doc.entities import Offsets
from ..doc.fact import Fact, get_facts, has_pair_annotation
from ..doc.relation import Relation, get_rels, has_rels
from .gold import GoldConcepts

RelationKey = tuple[Offsets, Offsets, str]
Keyed = dict[tuple[Hashable, Hashable, str], Any]
"""Relations or facts, by a key for the head, one for the tail, and the label."""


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


def keyed_relations(doc: Doc, symmetric: Collection[str] = ()) -> Keyed:
    return {relation_key(rel, symmetric): rel for rel in get_rels(doc)}


def keyed_facts(example: Example, symmetric: Collection[str] = ()) -> tuple[Keyed, Keyed]:
    """Give an example's gold and predicted facts. Those that mean the same have one key."""
    gold, predicted = get_facts(example.reference), get_facts(example.predicted)
    concepts = GoldConcepts(gold)
    found: dict[Concept, int] = {}
    for concept in dict.fromkeys(c for fact in predicted for c in (fact.head, fact.tail)):
        number = concepts.find(concept.kb_id, concept.mentions)
        found[concept] = -1 - len(found) if number is None else number

    def keyed(facts: Sequence[Fact], numbers: dict[Concept, int]) -> Keyed:
        result: Keyed = {}
        for fact in sorted(facts, key=lambda fact: -fact.score):
            ends = [numbers[fact.head], numbers[fact.tail]]
            head, tail = sorted(ends) if fact.label in symmetric else ends
            result.setdefault((head, tail, fact.label), fact)
        return result

    return keyed(gold, concepts.numbers), keyed(predicted, found)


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
    annotated = [
        (
            keyed_relations(example.reference, symmetric),
            keyed_relations(example.predicted, symmetric),
        )
        for example in examples
        if has_pair_annotation(example.reference)
    ]

    def agree(predicted: Relation, gold: Relation) -> bool:
        return not match_types or types_agree(predicted, gold, entity_map or {})

    return _scores(annotated, prefix, agree)


def score_facts(
    examples: Iterable[Example], *, prefix: str = "fact", symmetric: Collection[str] = ()
) -> dict[str, Any]:
    """Do as `score_relations` for `doc._.facts`. A predicted concept means the gold one that has
    its `kb_id` or, if either has none, the most of its mentions."""
    annotated = [keyed_facts(eg, symmetric) for eg in examples if has_rels(eg.reference)]
    return _scores(annotated, prefix, lambda predicted, gold: True)


def count_gold(scores: Mapping[str, Any]) -> int:
    """Count the gold relations behind a pipeline's scores or, if it has none, the gold facts."""
    labels = scores.get("rel_per_type") or scores.get("fact_per_type") or {}
    return sum(label["support"] for label in labels.values())


def _scores(
    annotated: Sequence[tuple[Keyed, Keyed]], prefix: str, agree: Callable[[Any, Any], bool]
) -> dict[str, Any]:
    per_label: defaultdict[str, PRFScore] = defaultdict(PRFScore)
    for gold, predicted in annotated:
        for key, rel in predicted.items():
            if key in gold and agree(rel, gold[key]):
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
