"""Several records of one text: merging those that agree, and keeping one of those that do not."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from .account import Account
from .detect import REPEATING
from .offsets import folded
from .record import Group, Record

Place = tuple[int, int]

# A published benchmark is used as it is, and a `.spacy` file holds what was decided already.
_AS_THEY_ARE = "spert", "spacy"


class _Claims(NamedTuple):
    """What a record says of its text, by offsets that ignore white space."""

    entities: frozenset[tuple[Place, str]]
    relations: frozenset[tuple[Hashable, Hashable, str]]
    """A relation joins two places, and a fact two sets of them."""


def settle_copies(records: Iterable[tuple[str, Record]], account: Account) -> list[Record]:
    """Return the records that stay, in their order. Each comes with the name of its format."""
    listed = list(records)
    groups = defaultdict(list)
    for format, record in listed:
        if format not in _AS_THEY_ARE:
            # Where a record marks one pair, it says nothing about the text's other pairs.
            pair = None if record.all_entities else frozenset(m[:2] for m in record.mentions)
            groups[folded(record.text), pair].append((format, record))
    dropped: set[int] = set()
    for copies in groups.values():
        if len(copies) > 1:
            dropped.update(map(id, _settle(copies, account)))
    return [record for _, record in listed if id(record) not in dropped]


def _settle(copies: list[tuple[str, Record]], account: Account) -> list[Record]:
    """Fold the copies into the best one. Returns those that are no longer needed."""
    claims = [_claims(record) for _, record in copies]
    votes = Counter(claims)

    def rank(i: int) -> tuple[int, ...]:
        entities, relations = claims[i]
        annotated = copies[i][1].relations_annotated
        sizes = len(relations), len(entities)
        return bool(relations), bool(entities), annotated, votes[claims[i]], *sizes

    first = max(range(len(copies)), key=rank)
    best, kept = copies[first][1], claims[first]
    dropped, twins = [], []
    for (format, record), said in zip(copies, claims, strict=True):
        if record is best:
            continue
        same_text = record.text == best.text
        if said == claims[first] and not (format in REPEATING and same_text):
            twins.append(record)
        elif same_text and said.entities == kept.entities and _agree(said, kept, record):
            _add_relations(best, record, account)
            kept = _Claims(kept.entities, kept.relations | said.relations)
            dropped.append(record)
        elif said.entities <= kept.entities and said.relations <= kept.relations:
            account.merge(record)
            dropped.append(record)
        else:
            account.leave_out(record, "it contradicts another copy of the text", best.place)
            dropped.append(record)
    for twin in twins:
        if kept != claims[first] or twin.relations_annotated != best.relations_annotated:
            account.merge(twin)  # The best copy now says more than its twins do.
            dropped.append(twin)
    return dropped


def _claims(record: Record) -> _Claims:
    offsets = sorted({offset for mention in record.mentions for offset in mention[:2]})
    inked, count = {}, 0
    for before, offset in zip([0, *offsets], offsets, strict=False):
        count += len(folded(record.text[before:offset]))
        inked[offset] = count
    place = {m: (inked[m.start], inked[m.end]) for m in record.mentions}

    def places(group: Group) -> Hashable:
        return frozenset(place[mention] for mention in group.mentions), group.kb_id

    return _Claims(
        frozenset((place[mention], mention.label) for mention in record.mentions),
        frozenset((place[head], place[tail], label) for head, tail, label in record.edges)
        | frozenset((places(head), places(tail), label) for head, tail, label in record.facts),
    )


def _agree(first: _Claims, second: _Claims, record: Record) -> bool:
    """Tell whether no pair has a relation in each copy that the other copy lacks."""
    if not record.all_entities:
        return True  # A record for each label is how these formats give a pair several.
    only_first, only_second = (
        {frozenset(relation[:2]) for relation in one.relations - other.relations}
        for one, other in ((first, second), (second, first))
    )
    return only_first.isdisjoint(only_second)


def _add_relations(best: Record, copy: Record, account: Account) -> None:
    at = {mention[:2]: mention for mention in best.mentions}
    for head, tail, label in copy.edges:
        best.link(at[head[:2]], at[tail[:2]], label)
    for fact in copy.facts:
        one, other = (Group(tuple(at[m[:2]] for m in x.mentions), x.kb_id) for x in fact[:2])
        best.link_concepts(one, other, fact.label)
    copy.edges, copy.facts = [], []
    account.merge(copy)
