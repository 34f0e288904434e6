"""What a gold corpus holds, and how much of it training can use."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from spacy.tokens import Span

from ..doc.candidates import Candidates, Suggester, distance, why_no_candidate
from ..doc.relation import has_rels
from ..doc.schema import Schema, Signature
from ..errors import require
from .labels import LabelScheme, Link
from .objectives import Objective

MIN_FOR_SIGNATURES = 100
_REMEDY = "`spacy-rbert inspect` lists the others, with the settings that would reach them."


class Missed(NamedTuple):
    """A gold relation that is not between a candidate pair."""

    document: int
    head: str
    label: str
    tail: str
    reason: str


@dataclass
class Survey:
    of_facts: bool = False
    """Whether it counts facts and pairs of concepts, and not relations and pairs of mentions."""
    documents: int = 0
    unannotated: int = 0
    entity_types: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    type_pairs: Counter[Signature] = field(default_factory=Counter)
    distances: list[tuple[int, int]] = field(default_factory=list)
    """The sentence boundaries and tokens between each relation's arguments."""
    link_sets: Counter[frozenset[Link]] = field(default_factory=Counter)
    """How many candidate pairs or bags have each set of relations. Negatives have none."""
    missed: list[Missed] = field(default_factory=list)

    def add(
        self,
        item: Candidates,
        suggester: Suggester,
        objective: Objective,
        symmetric: frozenset[str],
    ) -> None:
        self.documents += 1
        if not has_rels(item.doc):
            self.unannotated += 1
            return
        require(
            objective.learns_from(item.doc),
            f"The text {item.doc.text[:50]!r} has facts that do not say which mentions state them. "
            'To learn from those, set the component\'s objective to "spacy_rbert.FactBags.v1". '
            "The project's `small` and `base` do so by themselves.",
        )
        gold = objective.match(item, symmetric)
        self.entity_types.update(span.label_ for span in item.named)
        self.link_sets.update(map(frozenset, gold.links))
        for rel in gold.reached + gold.missed:
            self.labels[rel.label] += 1
            self.type_pairs[rel.label, _type(item, rel.head), _type(item, rel.tail)] += 1
            first, second = sorted((rel.head, rel.tail), key=lambda span: span.start)
            self.distances.append(distance(first, second, item.sentence_of))
        for rel in gold.missed:
            reason = why_no_candidate(item, suggester, item.index(rel.head), item.index(rel.tail))
            self.missed.append(
                Missed(self.documents, rel.head.text, rel.label, rel.tail.text, reason)
            )

    @property
    def noun(self) -> str:
        return "facts" if self.of_facts else "relations"

    def coverage(self, schema: Schema | None = None) -> list[str]:
        """Say how much of the annotation training can use, and a schema lets the model predict."""
        total = self.labels.total()
        reached = total - len(self.missed)
        lines = [f"{reached} of {total} gold {self.noun} are between candidate pairs."]
        if self.missed:
            lines.append(_REMEDY)
        pairs = self.type_pairs
        if barred := [key for key in pairs if schema and not schema.allows(*key, key[1:])]:
            lines.append(
                f"The schema rules out {sum(map(pairs.__getitem__, barred))} gold {self.noun}, "
                "such as {} from {} to {}. Add their types to it.".format(*barred[0])
            )
        if self.unannotated:
            lines.append(
                f"Documents left out for having no relation annotation: {self.unannotated}. "
                "Set doc._.rels = [] on those that have no relations."
            )
        return lines

    def scheme(
        self, extra_labels: Iterable[str], schema: Schema, known: Iterable[str] = ()
    ) -> LabelScheme:
        """Make the classes to learn, if the corpus can teach any.

        known: The labels that the model already has, which the schema may name too.
        """
        labels = {*self.labels, *extra_labels}
        require(
            labels,
            "There are no relations in the training data. Set doc._.rels on each reference Doc, "
            "or use `spacy-rbert convert`. Relations are lost by a DocBin without "
            "store_user_data=True, and by spaCy's Corpus with gold_preproc, max_length or an "
            "augmenter: use the reader spacy_rbert.Corpus.v1.",
        )
        require(
            not self.missed or len(self.missed) < self.labels.total(),
            "No gold relation is between a candidate pair. Check the component's spans_key and "
            f"suggester. The first one's reason: {self.missed and self.missed[0].reason}.",
        )
        symmetric = schema.symmetric
        for name, named in ("symmetric", symmetric), ("The schema", schema.joins):
            unknown = sorted(set(named) - labels - set(known))
            require(not unknown, f"{name} names {unknown}. Choose from {sorted(labels)}.")
        types = set(self.entity_types) - {""}
        return LabelScheme.build(types, labels, symmetric, self.link_sets, self._signatures())

    def _signatures(self) -> list[Signature]:
        """List the type pairs of the labels that more data would hardly give a new one.

        A pair that was seen just once is the sign that others are still unseen.
        """
        settled = {label for label, count in self.labels.items() if count >= MIN_FOR_SIGNATURES}
        settled -= {label for (label, *_), count in self.type_pairs.items() if count == 1}
        return [signature for signature in self.type_pairs if signature[0] in settled]


def _type(item: Candidates, argument: Span) -> str:
    """Give an argument's entity type as the model knows it."""
    index = item.index(argument)
    return (item.named[index] if index >= 0 else argument).label_
