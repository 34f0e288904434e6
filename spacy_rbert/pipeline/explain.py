"""Why a pair of entities did or did not get a relation."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from spacy.tokens import Span

from ..doc.candidates import Candidates, Suggester, why_no_candidate
from ..doc.relation import Relation
from ..errors import require
from ..models.inputs.pieces import Floats
from .types import TypeRules

MAX_ENTITIES = 1000


class Explanation(NamedTuple):
    first: Span
    second: Span
    reason: str | None
    """Why the pair is not a candidate, or None if it is one."""
    no_relation: float | None = None
    relations: tuple[Relation, ...] = ()
    """Every label in each direction with its score, the likeliest first."""

    def __repr__(self) -> str:
        pair = f"{self.first.text!r} and {self.second.text!r}"
        if self.reason:
            return f"{pair}: not a candidate, {self.reason}"
        return f"{pair}: no relation {self.no_relation:.2f}, best {self.relations[0]}"


def why_not_judged(
    item: Candidates, types: TypeRules, suggester: Suggester, i: int, j: int, is_candidate: bool
) -> str | None:
    """Give the reason that the model never sees two entities, by their indices in text order."""
    if not is_candidate:
        return why_no_candidate(item, suggester, i, j)
    first, second = item.named[i].label_, item.named[j].label_
    if not types.between(first, second)[1:].any():
        return f"the schema has no label for {first} and {second}"
    return None


def explain_pairs(
    item: Candidates, predict: Callable[[], Floats], types: TypeRules, suggester: Suggester
) -> list[Explanation]:
    require(
        len(item.spans) <= MAX_ENTITIES,
        f"explain lists every pair, for up to {MAX_ENTITIES} entities, but the Doc has "
        f"{len(item.spans)}. Give it a part of the Doc, made with Span.as_doc.",
    )
    scheme = types.scheme
    probs = dict(zip(item.pairs, predict(), strict=True))
    explanations = []
    for (i, first), (j, second) in combinations(enumerate(item.spans), 2):
        if reason := why_not_judged(item, types, suggester, i, j, (i, j) in probs):
            explanations.append(Explanation(first, second, reason))
            continue
        relations = [
            link.between(first, second, scheme.probability(probs[i, j], link))
            for link in scheme.classes_with
        ]
        relations.sort(key=lambda rel: -rel.score)
        explanations.append(Explanation(first, second, None, probs[i, j].item(0), tuple(relations)))
    return explanations
