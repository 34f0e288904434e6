"""What a relation model is trained towards. An objective owns the targets and the loss."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import NumpyOps

from ..doc.candidates import Candidates
from ..doc.fact import has_pair_annotation
from ..doc.provenance import coverage
from ..models.inputs.pieces import Floats
from .gold import Gold, match_gold
from .labels import LabelScheme, Link

softmax = NumpyOps().softmax

LIKELY = 0.5
"""A teacher's relation counts as found if it scores more than this."""


class Loss(NamedTuple):
    mean: float
    gradient: Floats
    """That of the rows' summed loss, so that batches of any size can be accumulated."""


def cross_entropy(logits: Floats, targets: Floats) -> Loss:
    """Compare rows of logits with distributions. A row of zeros is unknown, and teaches nothing."""
    if not len(logits):
        return Loss(0.0, logits)
    probs, known = softmax(logits), targets.any(axis=1, keepdims=True)
    total = -(targets * np.log(probs + 1e-30)).sum()
    return Loss(float(total / max(1, known.sum())), (probs - targets) * known)


def unlisted_shares(logits: Floats, unlisted: Floats) -> Floats:
    """Share out the pairs that an annotation gives no label among the classes that they may have.

    unlisted: For each class, the chance that a pair which has it is given no label.
    RETURNS: The model's probabilities once that is known. As targets, they give the gradient of
        the likelihood of the annotation.
    """
    with np.errstate(divide="ignore"):
        return softmax(logits + np.log(unlisted))


@runtime_checkable
class Objective(Protocol):
    def learns_from(self, reference: Doc) -> bool:
        """Tell whether a Doc has the annotation. A Doc that nobody annotated has no negatives."""

    def match(self, item: Candidates, symmetric: frozenset[str]) -> Gold:
        """Find the gold relations that the candidates can learn, and those that they cannot."""

    def loss(
        self, batch: Sequence[Candidates], logits: Floats, scheme: LabelScheme, smoothing: float
    ) -> Loss:
        """Judge the logits of a batch's pairs, with a share of each target spread evenly."""


class GoldPairs:
    """Each candidate pair has exactly the relations that its reference gives it."""

    def learns_from(self, reference: Doc) -> bool:
        return has_pair_annotation(reference)

    def match(self, item: Candidates, symmetric: frozenset[str]) -> Gold:
        return match_gold(item, symmetric)

    def targets(self, item: Candidates, scheme: LabelScheme) -> Floats:
        """Give the distribution over classes that each pair should get, (pairs, classes)."""
        rows = [self._target(links, scheme) for links in match_gold(item, scheme.symmetric).links]
        return np.array(rows, np.float32).reshape(-1, len(scheme.classes))

    def _target(self, links: dict[Link, float], scheme: LabelScheme) -> Floats:
        return scheme.target(frozenset(links))

    def loss(
        self, batch: Sequence[Candidates], logits: Floats, scheme: LabelScheme, smoothing: float
    ) -> Loss:
        parts, first = [logits[:0]], 0
        for item in batch:
            own = logits[first : (first := first + len(item.pairs))]
            unlisted = scheme.unlisted(coverage(item.doc))
            # Smoothing would slowly raise a class that no negative holds down.
            even = np.append(True, unlisted[1:] == 0).astype(np.float32)
            targets = (1 - smoothing) * self.targets(item, scheme) + smoothing * even / even.sum()
            if len(own) and unlisted[1:].any():
                none = targets[:, :1].copy()
                targets[:, 0] = 0
                targets += none * unlisted_shares(own, unlisted)
            parts.append(targets)
        return cross_entropy(logits, np.concatenate(parts))


class SoftPairs(GoldPairs):
    """A relation's score is the probability that it holds. The rest goes to "no relation"."""

    def match(self, item: Candidates, symmetric: frozenset[str]) -> Gold:
        links, reached, missed = match_gold(item, symmetric)
        return Gold(
            [{link: score for link, score in own.items() if score > LIKELY} for own in links],
            [rel for rel in reached if rel.score > LIKELY],
            [rel for rel in missed if rel.score > LIKELY],
        )

    def _target(self, links: dict[Link, float], scheme: LabelScheme) -> Floats:
        target, left = np.zeros(len(scheme.classes), np.float32), dict(links)
        for index, together in scheme.combinations:
            if together <= left.keys():
                # Scores do not say how often relations hold together. Take them as independent.
                target[index] = np.prod([left[link] for link in together])
                left.update({link: left[link] - target[index] for link in together})
        for link, score in left.items():
            target[scheme.own_class(link)] = score
        target[0] = max(0, 1 - target.sum())
        return target / target.sum()


@registry.misc("spacy_rbert.GoldPairs.v1")
def build_gold_pairs() -> GoldPairs:
    """Build the usual objective: a reference's relations are true, and its other pairs are not."""
    return GoldPairs()


@registry.misc("spacy_rbert.SoftPairs.v1")
def build_soft_pairs() -> GoldPairs:
    """Build the objective for a teacher's labels: each relation's score is its probability."""
    return SoftPairs()
