"""Learning facts. The pairs of mentions of two concepts are a bag, and only its labels are known.

A pair has a logit for each label and direction, and one for "no relation" that is its threshold.
A label's margin is its lead over that. A bag's margins are the log-sum-exp of its pairs', so the
best pair counts most. Each label is decided alone, so a bag can have any combination of them.

A table of known facts is neither complete nor exact. So a Doc can say what share of the true facts
it lists, and a fact's score can say how sure it is that the text states it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc
from spacy.util import registry

from ..doc.candidates import Candidates, Pair
from ..doc.provenance import coverage
from ..doc.relation import has_rels
from ..models.inputs.pieces import Floats, Ints
from .gold import Gold, match_facts
from .labels import LabelScheme
from .objectives import Loss, softmax

IMPOSSIBLE = -1e4
"""The margin of a label that the schema forbids."""
LEAST_BELIEF = 0.05
"""However sure a model is that a text does not state a listed fact, it is taught as if it gave that
this chance. Otherwise, once it has learned that most pairs are unrelated, it learns no more."""


class Bags:
    """One Doc's bags. Their entries are pairs of mentions, which are sorted by bag."""

    def __init__(self, item: Candidates) -> None:
        of, n_concepts = item.concepts.concepts_of, len(item.concepts.members)
        entries = [
            (row, a, b) for row, (i, j) in enumerate(item.pairs) for a in of[i] for b in of[j]
        ]
        table = np.array(entries, np.int64).reshape(-1, 3)
        rows, first, second = table[table[:, 1] != table[:, 2]].T
        codes = np.minimum(first, second) * n_concepts + np.maximum(first, second)
        order = codes.argsort(kind="stable")
        unique, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
        self.rows: Ints = rows[order]
        """Each entry's row among the Doc's pairs."""
        self.turned = (first > second)[order]
        """Whether the entry mentions its bag's second concept first."""
        self.starts, self.sizes = starts, sizes
        lower, higher = np.divmod(unique, max(1, n_concepts))
        self.concepts: list[Pair] = list(zip(lower.tolist(), higher.tolist(), strict=True))
        """Each bag's two concepts, the lower number first."""

    def margins(self, logits: Floats, scheme: LabelScheme) -> Floats:
        """Give each entry's margins, with directions as its bag has them, (entries, classes)."""
        margins = np.maximum(logits[self.rows] - logits[self.rows, :1], IMPOSSIBLE)
        margins[self.turned] = margins[self.turned][:, scheme.mirrored]
        return margins

    def join(self, margins: Floats) -> tuple[Floats, Floats]:
        """Give each bag's margins, and each entry's share in them."""
        peaks = np.maximum.reduceat(margins, self.starts)
        weights = np.exp(margins - peaks.repeat(self.sizes, axis=0))
        totals = np.add.reduceat(weights, self.starts)
        weights /= totals.repeat(self.sizes, axis=0)
        return peaks + np.log(totals), weights


class FactBags:
    """Each pair of concepts has the facts that its reference gives it."""

    def learns_from(self, reference: Doc) -> bool:
        return has_rels(reference)

    def match(self, item: Candidates, symmetric: frozenset[str]) -> Gold:
        return match_facts(item, Bags(item).concepts, symmetric)

    def loss(
        self, batch: Sequence[Candidates], logits: Floats, scheme: LabelScheme, smoothing: float
    ) -> Loss:
        """Give the mean loss of the batch's bags, and the gradient of their sum."""
        gradient, total, first = np.zeros_like(logits), 0.0, 0
        judged = []
        for item in batch:
            rows = slice(first, first := first + len(item.pairs))
            if (bags := Bags(item)).concepts:
                judged.append(_Judged.of(item, bags, rows, logits[rows], scheme))
        cutoff = _cutoff(judged)
        for own in judged:
            is_unknown = (own.coverage == 0) | (own.is_open & (own.margins > cutoff))
            loss, d_joined = _threshold_loss(own.margins, own.listed, is_unknown, smoothing)
            d_margins = own.shares * d_joined.repeat(own.bags.sizes, axis=0)
            d_margins[own.bags.turned] = d_margins[own.bags.turned][:, scheme.mirrored]
            d_margins[:, 0] = -d_margins[:, 1:].sum(axis=1)
            np.add.at(gradient[own.rows], own.bags.rows, d_margins)
            total += loss
        return Loss(total / max(1, sum(len(own.margins) for own in judged)), gradient)


class _Judged(NamedTuple):
    """What the model and the annotation say of one Doc's bags."""

    bags: Bags
    rows: slice
    """The Doc's pairs among those of the batch."""
    margins: Floats
    shares: Floats
    listed: Floats
    """The score of each bag's facts, and 0 for its other classes, (bags, classes)."""
    coverage: Floats
    """For each class, the share of the true facts that the Doc lists."""
    is_open: np.ndarray
    """Flags the facts that may be true though unlisted. The reverse of a listed one is not."""

    @classmethod
    def of(
        cls, item: Candidates, bags: Bags, rows: slice, logits: Floats, scheme: LabelScheme
    ) -> "_Judged":
        margins, shares = bags.join(bags.margins(logits, scheme))
        listed = np.zeros_like(margins)
        for bag, links in enumerate(match_facts(item, bags.concepts, scheme.symmetric).links):
            listed[bag, list(map(scheme.own_class, links))] = list(links.values())
        covered = 1 - scheme.unlisted(coverage(item.doc))
        covered[0] = 1
        is_open = (covered > 0) & (covered < 1) & (listed + listed[:, scheme.mirrored] == 0)
        return cls(bags, rows, margins, shares, listed, covered, is_open)


def _cutoff(batch: Sequence[_Judged]) -> float:
    """Find the margin above which an unlisted fact is taken for one that the table lacks.

    There are as many of those as the listed facts and their coverage imply. Without that limit,
    the model would do best by finding every fact everywhere.
    """
    missing, margins = 0.0, [np.zeros(0, np.float32)]
    for own in batch:
        shares = own.coverage[own.listed.nonzero()[1]]
        missing += (1 / shares[shares > 0] - 1).sum()
        margins.append(own.margins[own.is_open])
    ranked = -np.sort(-np.concatenate(margins))
    return float(ranked[min(round(missing), len(ranked) - 1)]) if len(ranked) else np.inf


def _threshold_loss(
    margins: Floats, listed: Floats, is_unknown: np.ndarray, smoothing: float
) -> tuple[float, Floats]:
    """Ask each listed label to beat the threshold, and that to beat the false ones together.

    This is ATLOP's adaptive threshold (Zhou et al. 2021), with a term for each listed label. That
    term is a likelihood, so the model can overrule a fact whose score is below 1.
    """
    margins[:, 0] = 0
    is_listed, probs = listed > 0, sigmoid(margins)
    doubt = (1 - listed) * sigmoid(-margins) + 1e-30
    belief = listed * probs.clip(min=LEAST_BELIEF)
    d_listed = probs - belief / (belief + doubt)
    false_probs = softmax(np.where(is_listed | is_unknown, np.float32(IMPOSSIBLE), margins))
    loss = (
        -np.log((listed * probs + doubt)[is_listed]).sum() - np.log(false_probs[:, 0] + 1e-30).sum()
    )
    floor = smoothing / margins.shape[1]
    return float(loss), np.where(is_listed, d_listed + floor, false_probs - floor * ~is_unknown)


def sigmoid(margins: Floats) -> Floats:
    return np.exp(-np.logaddexp(np.float32(0), -margins))


@registry.misc("spacy_rbert.FactBags.v1")
def build_fact_bags() -> FactBags:
    """Build the objective for facts, which need no word on which mentions state them."""
    return FactBags()
