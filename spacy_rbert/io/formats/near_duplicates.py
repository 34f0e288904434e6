"""Grouping texts that are the same, or nearly, in time that grows with their number.

Two texts are near-duplicates if they share most of their words and pairs of adjacent words.
MinHash estimates that share, and only texts that agree in a band of hashes are compared.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from .offsets import folded

SIMILARITY = 0.6
BANDS, BAND_WIDTH = 32, 4
TEMPLATE_SHARE = 0.1
"""A group with more of a corpus's texts than this is a template, filled in with other names."""

_FACTORS = np.random.RandomState(0).randint(0, 2**63, BANDS * BAND_WIDTH, np.uint64) * 2 + 1


class Overlap(NamedTuple):
    """The texts of one set that another set has too."""

    same: list[str]
    similar: list[str]


def text_key(doc: Doc) -> str:
    """Identify a text, whatever its case and spacing."""
    return folded(doc.text)


def group_keys(docs: Sequence[Doc]) -> list[str]:
    """Give each Doc a key that its copies and near-duplicates share."""
    keys = list(map(text_key, docs))
    texts = dict(sorted(zip(keys, docs, strict=True), key=lambda pair: pair[0]))
    groups = defaultdict(list)
    for key, label in zip(texts, _components(list(texts.values())), strict=True):
        groups[label].append(key)
    limit = max(3, TEMPLATE_SHARE * len(texts))
    first = {}
    for group in groups.values():
        for part in [group] if len(group) <= limit else _by_names(group, texts):
            first.update(dict.fromkeys(part, part[0]))
    return [first[key] for key in keys]


def overlap(docs: Sequence[Doc], others: Sequence[Doc]) -> Overlap:
    """Find the texts of `docs` that are among `others`, or nearly."""
    groups = group_keys([*docs, *others])
    seen, seen_groups = set(map(text_key, others)), set(groups[len(docs) :])
    found = Overlap([], [])
    for doc, group in zip(docs, groups, strict=False):
        if group in seen_groups:
            (found.same if text_key(doc) in seen else found.similar).append(doc.text)
    return found


def _by_names(group: list[str], texts: dict[str, Doc]) -> list[list[str]]:
    """Divide a template's texts by their entities or, if most have the same ones, altogether."""
    parts = defaultdict(list)
    for key in group:
        parts[frozenset(folded(entity.text) for entity in texts[key].ents)].append(key)
    divided = []
    for part in parts.values():
        divided += [part] if len(part) <= max(3, len(texts) / 4) else [[key] for key in part]
    return divided


def _signature(doc: Doc) -> NDArray[np.uint32]:
    tokens = doc.to_array(["LOWER", "IS_PUNCT", "IS_SPACE"])
    words = tokens[~tokens[:, 1:].any(axis=1), 0]
    if not len(words):
        words = np.append(tokens[:, 0], np.uint64(0))
    features = np.concatenate([words, words[:-1] * _FACTORS[0] + words[1:]])
    blocks = (features[start : start + 4096, None] for start in range(0, len(features), 4096))
    least = np.minimum.reduce([(block * _FACTORS).min(axis=0) for block in blocks])
    return (least >> np.uint64(24)).astype(np.uint32)


def _components(docs: Sequence[Doc]) -> list[int]:
    """Label each Doc with the first one that a chain of near-duplicates leads to."""
    signatures = np.array(list(map(_signature, docs))).reshape(len(docs), len(_FACTORS))
    labels = np.arange(len(docs))
    for band in np.split(signatures, BANDS, axis=1):
        buckets = band @ _FACTORS[:BAND_WIDTH]
        order = np.argsort(buckets, kind="stable")
        first, second = order[:-1], order[1:]
        near = (buckets[first] == buckets[second]) & (labels[first] != labels[second])
        first, second = first[near], second[near]
        similar = (signatures[first] == signatures[second]).mean(axis=1) >= SIMILARITY
        labels = _join(labels, first[similar], second[similar])
    return labels.tolist()


def _join(labels: NDArray[Any], first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Give the groups on the two sides of each link the lower of their labels."""
    while (labels[first] != labels[second]).any():
        ends = labels[first], labels[second]
        np.minimum.at(labels, np.maximum(*ends), np.minimum(*ends))
        while (labels[labels] != labels).any():
            labels = labels[labels]
    return labels
