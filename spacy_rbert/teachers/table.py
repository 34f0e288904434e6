"""Distant supervision: finding a table's facts in text.

A text that names both parties need not state the fact, and a pair that the table lacks need not
be unrelated. So each Doc also says how far its labels can be trusted, in both respects.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc

from ..doc.concepts import Concept, Grouping
from ..doc.entities import entity_spans, offsets
from ..doc.fact import Fact, assigned_facts, set_facts
from ..doc.names import name_key
from ..doc.provenance import set_coverage
from ..doc.relation import Relation, get_rels
from ..doc.schema import Schema
from ..io.fact_table import read_fact_table
from .teaching import Lesson

MAX_COVERAGE = 0.5
"""However well a table knows the texts' names, it is taken to list no more of their facts."""
MIN_COVERAGE = 0.05
SURE, LEAST_SURE = 0.99, 0.9
"""How strongly a match suggests that a text states a fact: if it is the only one, and at worst."""

_Row = tuple[str, str, str]
"""A head's key, a label and a tail's key."""


@dataclass
class Found:
    """How much of a table the texts have."""

    rows: Counter[str] = field(default_factory=Counter)
    """By label, as all these counts are."""
    found: Counter[str] = field(default_factory=Counter)
    """The rows whose head and tail some text names together."""
    matches: Counter[str] = field(default_factory=Counter)
    coverage: float = MAX_COVERAGE
    """The estimated share of the texts' facts that the table lists."""


class _Concepts(NamedTuple):
    grouping: Grouping
    by_key: dict[str, list[int]]


class TableTeacher:
    def __init__(
        self, path: Path, schema: Schema, docs: Sequence[Doc], labels: Iterable[str]
    ) -> None:
        """Read the rows that matter to some Docs.

        labels: Those of other data. With the schema's, they decide a label's letter case.
        """
        self._schema, self.found = schema, Found()
        self._texts = {doc: _concepts(doc) for doc in docs}
        wanted = {key for text in self._texts.values() for key in text.by_key}
        self._links, known = self._read(path, wanted, [*labels, *schema.joins])
        self.found.coverage = _coverage(self._texts.values(), known)

    def match(self, lessons: Sequence[Lesson]) -> list[list[Fact]]:
        """Give each Doc's facts that are in the table, scored by how sure the match is."""
        texts, links = [self._texts[doc] for doc, _ in lessons], self._links
        matched = [
            {place: row for place, row in self._matches(text, links) if row[1] in labels}
            for text, (_, labels) in zip(texts, lessons, strict=True)
        ]
        uses = Counter(row for own in matched for row in set(own.values()))
        self.found.found.update(label for _, label, _ in uses)
        self.found.matches.update(label for own in matched for _, label, _ in own)
        return [
            [
                Fact(
                    text.grouping.concept(head),
                    text.grouping.concept(tail),
                    label,
                    _sureness(uses[row]),
                )
                for (head, label, tail), row in own.items()
            ]
            for text, own in zip(texts, matched, strict=True)
        ]

    def _read(
        self, path: Path, wanted: Collection[str], labels: Iterable[str]
    ) -> tuple[dict[str, dict[str, set[str]]], set[str]]:
        """Keep the rows whose names the texts have, as labels by head and tail.

        RETURNS: Those, and the texts' names that are in any row.
        """
        links: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        known, key_of = set(), lru_cache(2**18)(name_key)
        spellings = {label.casefold(): label for label in labels}
        for _, head, label, tail in read_fact_table(path):
            label = spellings.setdefault(label.casefold(), label)
            self.found.rows[label] += 1
            ends = [key for key in (key_of(head), key_of(tail)) if key in wanted]
            known.update(ends)
            if len(ends) == 2:
                links[ends[0]][ends[1]].add(label)
        return dict(links), known

    def _matches(
        self, text: _Concepts, links: dict[str, dict[str, set[str]]]
    ) -> Iterator[tuple[tuple[int, str, int], _Row]]:
        """Yield each match as the Doc's two concepts with a label, and as its row."""
        for head_key in sorted(text.by_key.keys() & links.keys()):
            for tail_key in sorted(text.by_key.keys() & links[head_key].keys()):
                for label in sorted(links[head_key][tail_key]):
                    for head in text.by_key[head_key]:
                        for tail in text.by_key[tail_key]:
                            if head != tail and self._allows(label, text.grouping, head, tail):
                                yield (head, label, tail), (head_key, label, tail_key)

    def _allows(self, label: str, grouping: Grouping, head: int, tail: int) -> bool:
        types = grouping.concept(head).label, grouping.concept(tail).label
        return self._schema.allows(label, *types, types)

    def set_facts(self, lessons: Sequence[Lesson], matches: Iterable[list[Fact]]) -> None:
        """Give the Docs their matches as facts, for `spacy_rbert.FactBags.v1`."""
        for (doc, labels), facts in zip(lessons, matches, strict=True):
            set_facts(doc, [*assigned_facts(doc), *facts], rels=get_rels(doc))
            found = (label for label in self.found.found if label in labels)
            set_coverage(doc, dict.fromkeys(found, self.found.coverage))

    def weigh(self, lessons: Sequence[Lesson], matches: Iterable[list[Fact]]) -> None:
        """Let the table raise the odds of the relations that another teacher gave the Docs."""
        for (doc, _), facts in zip(lessons, matches, strict=True):
            sureness = {
                (offsets(head), fact.label, offsets(tail)): fact.score
                for fact in facts
                for one, other in self._directions(fact)
                for head in one.mentions
                for tail in other.mentions
            }
            rels = []
            for rel in get_rels(doc):
                sure = sureness.get((offsets(rel.head), rel.label, offsets(rel.tail)), 0.5)
                score = sure * rel.score / (sure * rel.score + (1 - sure) * (1 - rel.score))
                rels.append(Relation(rel.head, rel.tail, rel.label, score))
            set_facts(doc, assigned_facts(doc), rels=rels)

    def _directions(self, fact: Fact) -> list[tuple[Concept, Concept]]:
        turned = [(fact.tail, fact.head)] * (fact.label in self._schema.symmetric)
        return [(fact.head, fact.tail), *turned]


def _concepts(doc: Doc) -> _Concepts:
    grouping, by_key = Grouping(doc, entity_spans(doc, None)), defaultdict(list)
    for number, (kb_id, members) in enumerate(zip(grouping.kb_ids, grouping.members, strict=True)):
        names = {kb_id, *(grouping.spans[i].text for i in members)}
        for key in set(map(name_key, names)) - {""}:
            by_key[key].append(number)
    return _Concepts(grouping, dict(by_key))


def _sureness(n_texts: int) -> float:
    """Two names that many texts have together are often there for another reason."""
    return LEAST_SURE + (SURE - LEAST_SURE) / n_texts


def _coverage(texts: Iterable[_Concepts], known: Collection[str]) -> float:
    """Estimate a table's share of the facts by the share of pairs of which it knows a name."""
    pairs = reached = 0
    for text in texts:
        n = len(text.grouping.members)
        unknown = n - len({x for key, own in text.by_key.items() if key in known for x in own})
        pairs += n * (n - 1)
        reached += n * (n - 1) - unknown * (unknown - 1)
    return max(MIN_COVERAGE, min(MAX_COVERAGE, reached / max(1, pairs)))
