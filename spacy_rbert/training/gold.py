"""Matching a Doc's gold relations to its candidate pairs, and its gold facts to concepts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from spacy.tokens import Span

from ..doc.candidates import Candidates, Pair
from ..doc.concepts import Concept
from ..doc.entities import Offsets, offsets
from ..doc.fact import Fact, as_relation, get_facts
from ..doc.relation import Relation, get_rels
from .labels import Link


class Gold(NamedTuple):
    links: list[dict[Link, float]]
    """For each candidate pair or bag, its relations with their scores. None makes a negative."""
    reached: list[Relation]
    missed: list[Relation]
    """The relations that are not between a candidate pair."""


def match_gold(candidates: Candidates, symmetric: Collection[str]) -> Gold:
    pairs = set(candidates.pairs)
    links: defaultdict[Pair, dict[Link, float]] = defaultdict(dict)
    reached, missed = [], []
    for rel in get_rels(candidates.doc):
        head, tail = candidates.index(rel.head), candidates.index(rel.tail)
        pair = min(head, tail), max(head, tail)
        if pair in pairs:
            links[pair][Link(rel.label, head > tail and rel.label not in symmetric)] = rel.score
            reached.append(rel)
        else:
            missed.append(rel)
    return Gold([links.get(pair, {}) for pair in candidates.pairs], reached, missed)


class GoldConcepts:
    """Numbers the concepts of some gold facts, and finds the one that other mentions mean."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        concepts = dict.fromkeys(concept for fact in facts for concept in (fact.head, fact.tail))
        self.numbers: dict[Concept, int] = {concept: n for n, concept in enumerate(concepts)}
        self._by_id = {concept.kb_id: n for concept, n in self.numbers.items() if concept.kb_id}
        self._linked = set(self._by_id.values())
        self._by_place: defaultdict[Offsets, list[int]] = defaultdict(list)
        for concept, number in self.numbers.items():
            for span in concept.mentions:
                self._by_place[offsets(span)].append(number)

    def find(self, kb_id: str, mentions: Iterable[Span]) -> int | None:
        """Go by the ids if both have one, and otherwise by the most mentions in common."""
        if kb_id in self._by_id:
            return self._by_id[kb_id]
        owners = (number for span in mentions for number in self._by_place.get(offsets(span), ()))
        counts = Counter(n for n in owners if not (kb_id and n in self._linked))
        return max(counts, key=counts.__getitem__, default=None)


def match_facts(item: Candidates, bags: Sequence[Pair], symmetric: Collection[str]) -> Gold:
    """Match a Doc's facts to pairs of its candidates' concepts. Each is shown as a relation."""
    facts, grouping = get_facts(item.doc), item.concepts
    gold = GoldConcepts(facts)
    meaning = [
        gold.find(kb_id, map(item.spans.__getitem__, members))
        for kb_id, members in zip(grouping.kb_ids, grouping.members, strict=True)
    ]
    places = defaultdict(list)
    for bag, (first, second) in enumerate(bags):
        places[meaning[first], meaning[second]].append((bag, False))
        places[meaning[second], meaning[first]].append((bag, True))
    result = Gold([{} for _ in bags], [], [])
    for fact in facts:
        own = places[gold.numbers[fact.head], gold.numbers[fact.tail]]
        for bag, reverse in own:
            result.links[bag][Link(fact.label, reverse and fact.label not in symmetric)] = (
                fact.score
            )
        (result.reached if own else result.missed).append(as_relation(fact))
    return result
