"""Matching a Doc's gold relations to its candidate pairs."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ..doc.candidates import Candidates, Pair
from ..doc.relation import Relation, get_rels
from .labels import Link


class Gold(NamedTuple):
    links: list[dict[Link, float]]
    """For each candidate pair, its relations with their scores. A pair with none is a negative."""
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
