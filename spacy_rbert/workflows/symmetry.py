"""Finding the labels to which a corpus gives no direction."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import comb
from statistics import mean

from spacy.tokens import Doc

from ..doc.relation import Relation, get_rels
from ..doc.schema import Signature
from ..io.formats.offsets import folded

MIN_PAIRS = 5
"""Fewer pairs of entities could point both ways by chance."""
NEAR_HALF = 1 / 3


def symmetric_labels(docs: Sequence[Doc]) -> list[str]:
    """List the labels that are always stored both ways, or one way and at random."""
    both_ways: Counter[str] = Counter()
    one_way = defaultdict(list)
    for doc in docs:
        rels = {(rel.head, rel.label, rel.tail): rel for rel in get_rels(doc)}
        for (head, label, tail), rel in rels.items():
            if (tail, label, head) in rels:
                both_ways[label] += 1
            else:
                one_way[label].append(rel)
    always = {label for label, count in both_ways.items() if count >= 2 * MIN_PAIRS} - set(one_way)
    return sorted(always | {label for label, rels in one_way.items() if _at_random(rels)})


def symmetric_fact_labels(signatures: Counter[Signature]) -> list[str]:
    """List all the labels of a corpus that names a fact's two concepts in any order, or else none.

    The sign is that facts between two types often come the other way round too.
    """
    mixed = {key: count for key, count in signatures.items() if key[1] != key[2]}
    turned = sum(min(n, signatures[label, tail, head]) for (label, head, tail), n in mixed.items())
    is_unordered = turned >= max(2 * MIN_PAIRS, NEAR_HALF * sum(mixed.values()))
    return sorted({label for label, _, _ in signatures}) if is_unordered else []


def _at_random(rels: Sequence[Relation]) -> bool:
    """Tell whether neither the order in the text nor the two names decide which is the head."""
    head_first = mean(rel.head.start < rel.tail.start for rel in rels)
    heads: defaultdict[frozenset[str], Counter[str]] = defaultdict(Counter)
    for rel in rels:
        head, tail = folded(rel.head.text), folded(rel.tail.text)
        if head != tail:
            heads[frozenset((head, tail))][head] += 1
    # For each two names that are related more than once: how often two of those relations agree.
    agreement = [
        sum(comb(count, 2) for count in counts.values()) / comb(counts.total(), 2)
        for counts in heads.values()
        if counts.total() > 1
    ]
    return (
        len(agreement) >= MIN_PAIRS
        and mean(agreement) <= 1 - NEAR_HALF
        and NEAR_HALF <= head_first <= 1 - NEAR_HALF
    )
