"""Pairing predicted with gold relations, and finding each error's cause."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from spacy.tokens import Doc, Span
from spacy.training import Example

from ..doc.entities import entity_spans, has_all_entities, offsets
from ..doc.fact import as_relation
from ..doc.relation import Relation
from ..pipeline.explain import why_not_judged
from ..pipeline.extractor import RelationExtractor
from ..training.scoring import keyed_facts, keyed_relations, types_agree

CORRECT = "correct"
ENTITY_MISSED, BOTH_MISSED = "entity missed", "missed even with gold entities"
CAUSES = (
    ENTITY_MISSED,
    "spurious entity",
    BOTH_MISSED,
    "never a candidate",
    "wrong direction",
    "wrong label",
    "spurious",
    "missed",
)


class Outcome(NamedTuple):
    cause: str
    gold: Relation | None
    predicted: Relation | None
    confidence: float
    """The predicted relation's score or, for a missed one, that of "no relation"."""
    document: int
    note: str = ""
    key: Hashable = None
    """What identifies the gold relation in its document."""


def find_outcomes(
    extractor: RelationExtractor,
    example: Example,
    source: Doc,
    document: int,
    unit: str,
    match_types: bool,
) -> Iterator[Outcome]:
    """Give an outcome for each gold relation, and for each predicted one that is left over.

    source: The Doc that went through the whole pipeline, which a listener needs.
    unit: With `fact`, it is facts that are compared, and each is shown as a relation.
    """
    item = replace(extractor.candidates(example.predicted), source=source)
    if unit == "fact":
        gold, predicted = (
            {key: as_relation(fact, lambda s: item.index(s) >= 0) for key, fact in facts.items()}
            for facts in keyed_facts(example, extractor.symmetric)
        )
    else:
        gold, predicted = keyed_relations(example, extractor.symmetric)
    for key in [key for key in gold if key in predicted]:
        want, got = gold.pop(key), predicted.pop(key)
        if not match_types or types_agree(got, want, extractor.cfg["entity_map"]):
            yield Outcome(CORRECT, want, got, got.score, document, key=key)
        else:
            note = f"the types found are {got.head.label_} and {got.tail.label_}"
            yield Outcome(ENTITY_MISSED, want, got, got.score, document, note, key)
    rows = {pair: row for row, pair in enumerate(item.pairs)}
    probs = cache(lambda: extractor.predict_pairs([item])[0].probs)
    for (head, tail, label), want in gold.items():
        i, j = sorted((item.index(want.head), item.index(want.tail)))
        rivals = [key for key in predicted if {key[0], key[1]} == {head, tail}]
        if i < 0:
            lost = (span for span in (want.head, want.tail) if item.index(span) < 0)
            note = "; ".join(_found_instead(span, item.spans) for span in lost)
            yield Outcome(ENTITY_MISSED, want, None, 1, document, note, (head, tail, label))
        elif reason := why_not_judged(
            item, extractor.types, extractor.suggester, i, j, (i, j) in rows
        ):
            yield Outcome("never a candidate", want, None, 1, document, reason)
        elif rivals:
            got = predicted.pop(min(rivals, key=lambda key: key[2] != label))
            cause = "wrong direction" if got.label == label else "wrong label"
            yield Outcome(cause, want, got, got.score, document)
        else:
            none = probs().item(rows[i, j], 0)
            yield Outcome("missed", want, None, none, document, f'"no relation" scores {none:.2f}')
    for got in predicted.values():
        yield Outcome("spurious", None, got, got.score, document)


def _found_instead(entity: Span, found: Iterable[Span]) -> str:
    start, end = offsets(entity)
    near = [f"{s.text!r} ({s.label_})" for s in found if s.start_char < end and start < s.end_char]
    return f"found {' and '.join(near) or 'no entity'} for {entity.text!r}"


def blame(
    outcomes: Iterable[Outcome], on_gold: Iterable[Outcome], reference: Doc, spans_key: str | None
) -> list[Outcome]:
    """Blame the recogniser for just those errors that gold entities would mend.

    on_gold: The same document's outcomes with gold entities.
    """
    mended = {outcome.key for outcome in on_gold if outcome.cause == CORRECT}
    entities = set(map(offsets, entity_spans(reference, spans_key)))
    is_complete = spans_key or has_all_entities(reference)
    blamed = []
    for outcome in outcomes:
        cause, got = outcome.cause, outcome.predicted
        if cause == ENTITY_MISSED and outcome.key not in mended:
            cause = BOTH_MISSED
        elif cause == "spurious" and got and is_complete:
            is_gold = entities.issuperset(map(offsets, (got.head, got.tail)))
            cause = cause if is_gold else "spurious entity"
        blamed.append(outcome._replace(cause=cause))
    return blamed
