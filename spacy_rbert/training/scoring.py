"""Precision, recall and F1 of relations and facts. Every gold one counts, candidate or not."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, Protocol

from spacy.scorer import PRFScore
from spacy.training import Example
from spacy.util import registry

from ..doc.concepts import Concept
from ..doc.entities import Offsets
from ..doc.fact import Fact, get_facts, has_pair_annotation
from ..doc.provenance import labeller, unasked_labels
from ..doc.relation import Relation, get_rels, has_rels
from .gold import GoldConcepts

RelationKey = tuple[Offsets, Offsets, str]
Keyed = dict[tuple[Hashable, Hashable, str], Any]
"""Relations or facts, by a key for the head, one for the tail, and the label."""
Tally = dict[str, PRFScore]
"""For each label, the right, wrong and missed relations of one document."""

AGREEMENT = "agreement_"
"""The start of a score's name, if it is against labels that are not gold."""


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


def keyed_relations(example: Example, symmetric: Collection[str] = ()) -> tuple[Keyed, Keyed]:
    """Give an example's gold relations, and the predicted ones that those can judge."""
    gold, predicted = get_rels(example.reference), get_rels(example.predicted)
    unasked = unasked_labels(example.reference)
    return (
        {relation_key(rel, symmetric): rel for rel in gold},
        {relation_key(rel, symmetric): rel for rel in predicted if rel.label not in unasked},
    )


def keyed_facts(example: Example, symmetric: Collection[str] = ()) -> tuple[Keyed, Keyed]:
    """Give an example's gold and predicted facts. Those that mean the same have one key."""
    gold, unasked = get_facts(example.reference), unasked_labels(example.reference)
    predicted = [fact for fact in get_facts(example.predicted) if fact.label not in unasked]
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
    tallies = tally_relations(examples, symmetric, match_types, entity_map)
    return _scores(tallies, prefix)


def score_facts(
    examples: Iterable[Example], *, prefix: str = "fact", symmetric: Collection[str] = ()
) -> dict[str, Any]:
    """Do as `score_relations` for `doc._.facts`. A predicted concept means the gold one that has
    its `kb_id` or, if either has none, the most of its mentions."""
    return _scores(tally_facts(examples, symmetric), prefix)


def tally_relations(
    examples: Iterable[Example],
    symmetric: Collection[str],
    match_types: bool,
    entity_map: Mapping[str, str] | None,
) -> list[Tally]:
    def agree(predicted: Relation, gold: Relation) -> bool:
        return not match_types or types_agree(predicted, gold, entity_map or {})

    annotated = (example for example in examples if has_pair_annotation(example.reference))
    return [_tally(*keyed_relations(example, symmetric), agree) for example in annotated]


def tally_facts(examples: Iterable[Example], symmetric: Collection[str]) -> list[Tally]:
    annotated = (example for example in examples if has_rels(example.reference))
    return [_tally(*keyed_facts(eg, symmetric), lambda predicted, gold: True) for eg in annotated]


def _tally(gold: Keyed, predicted: Keyed, agree: Callable[[Any, Any], bool]) -> Tally:
    tally: Tally = defaultdict(PRFScore)
    for key, rel in predicted.items():
        if key in gold and agree(rel, gold[key]):
            tally[rel.label].tp += 1
            del gold[key]
        else:
            tally[rel.label].fp += 1
    for rel in gold.values():
        tally[rel.label].fn += 1
    return tally


def named_for_corpus(scores: dict[str, Any], examples: Iterable[Example]) -> dict[str, Any]:
    """Call scores agreement if the references' labels are a teacher's or a table's."""
    prefix = AGREEMENT if labeller(example.reference for example in examples) else ""
    return {prefix + name: value for name, value in scores.items()}


def is_agreement(scores: Mapping[str, Any]) -> bool:
    return any(name.startswith(AGREEMENT) for name in scores)


def count_gold(scores: Mapping[str, Any]) -> int:
    """Count the references' relations behind a pipeline's scores or, if it has none, the facts."""
    prefix = AGREEMENT * is_agreement(scores)
    labels = scores.get(f"{prefix}rel_per_type") or scores.get(f"{prefix}fact_per_type") or {}
    return sum(label["support"] for label in labels.values())


def noise(score: float, gold: int) -> float:
    """Give half the 95% interval of a proportion among a number of gold relations. Two successes
    and two failures are added, so that a perfect score on a few relations proves little."""
    share = (gold * min(1, max(0, score)) + 2) / (gold + 4)
    return 1.96 * math.sqrt(share * (1 - share) / (gold + 4))


def _scores(tallies: Sequence[Tally], prefix: str) -> dict[str, Any]:
    per_label: Tally = defaultdict(PRFScore)
    for tally in tallies:
        for label, counts in tally.items():
            per_label[label] += counts
    micro = sum(per_label.values(), PRFScore()).to_dict()
    in_gold = [prf.to_dict() for prf in per_label.values() if prf.tp + prf.fn]
    scores: dict[str, Any] = {f"micro_{name}": micro[name] for name in "prf"}
    for name in "prf":
        scores[f"macro_{name}"] = fmean([prf[name] for prf in in_gold] or [0.0])
    scores["per_type"] = {
        label: {**prf.to_dict(), "support": prf.tp + prf.fn}
        for label, prf in sorted(per_label.items())
    }
    return {f"{prefix}_{name}": value if tallies else None for name, value in scores.items()}


@registry.scorers("spacy_rbert.RelationScorer.v1")
def build_relation_scorer() -> RelationScorer:
    return score_relations
