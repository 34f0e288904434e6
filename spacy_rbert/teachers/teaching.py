"""Giving Docs a teacher's probabilities, which `spacy_rbert.SoftPairs.v1` then trains on."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol

from spacy.tokens import Doc
from spacy.util import minibatch
from thinc.util import get_torch_default_device

from ..doc.entities import OVERLAPPING_KEY, entity_spans
from ..doc.fact import as_relation, assigned_facts, set_facts
from ..doc.relation import Relation, get_rels, set_rels
from ..doc.sentences import sentence_around, sentence_bounds
from ..io.formats.offsets import folded
from ..models.nodes import shim_of
from ..models.runtime.precision import mixed_precision
from ..pipeline.extractor import RelationExtractor
from ..progress import Progress
from ..training.objectives import LIKELY
from ..training.scoring import RelationKey, relation_key

FAINT = 0.01
"""A relation with a lower probability is left out, so that the corpus stays small."""
BATCH = 256

Lesson = tuple[Doc, Collection[str]]
"""A Doc with entities, and the labels that a teacher is to look for in it."""


class Teacher(Protocol):
    @property
    def symmetric(self) -> Collection[str]: ...

    def relations(self, lessons: Sequence[Lesson]) -> Iterable[list[Relation]]:
        """Give each Doc's possible relations, scored by their probabilities."""


class PipelineTeacher:
    """A trained `relation_rbert`."""

    def __init__(self, extractor: RelationExtractor) -> None:
        extractor.cfg["no_relation_weight"] = 1.0  # The student applies its own.
        self.extractor, self.symmetric = extractor, extractor.symmetric

    def relations(self, lessons: Sequence[Lesson]) -> Iterator[list[Relation]]:
        with Progress("Labelling", len(lessons)) as progress:
            for batch in minibatch((doc for doc, _ in lessons), BATCH):
                yield from self._relations(batch)
                progress.advance(len(batch))

    def _relations(self, docs: list[Doc]) -> Iterator[list[Relation]]:
        extractor, scheme = self.extractor, self.extractor.scheme
        wanted = shim_of(extractor.model).settings.mixed_precision
        with mixed_precision(get_torch_default_device(), wanted):
            predictions = extractor.predict(docs)
        for spans, pairs, probs, facts in predictions:
            if extractor.finds_facts:
                yield list(map(as_relation, facts))
                continue
            probs = probs * (probs >= probs.max(axis=1, keepdims=True).clip(max=FAINT))
            probs /= probs.sum(axis=1, keepdims=True)
            yield [
                link.between(spans[first], spans[second], scheme.probability(row, link))
                for (first, second), row in zip(pairs, probs, strict=True)
                for link in sorted({link for i in row.nonzero()[0] for link in scheme.classes[i]})
            ]


def teach(teacher: Teacher, lessons: Sequence[Lesson], gold_share: float = 0.0) -> None:
    """Give each Doc the teacher's relations for its lesson's labels. Other labels stay as they are.

    gold_share: The weight of the relations that an annotated Doc has, beside the teacher's.
    """
    for (doc, labels), taught in zip(lessons, teacher.relations(lessons), strict=True):
        gold = get_rels(doc)
        share = gold_share if doc._.rels_annotated else 0.0
        weighed = [(rel, 1 - share) for rel in taught] + [(rel, share) for rel in gold if share]
        mixed: dict[RelationKey, Relation] = {}
        for rel, weight in weighed:
            if rel.label in labels:
                key = relation_key(rel, teacher.symmetric)
                score = weight * rel.score + (mixed[key].score if key in mixed else 0)
                mixed[key] = Relation(rel.head, rel.tail, rel.label, score)
        set_rels(doc, mixed.values(), labels)


def harden(doc: Doc) -> None:
    """Keep only a Doc's likely relations, so that a model can be scored against them."""
    set_facts(doc, assigned_facts(doc), rels=[r for r in get_rels(doc) if r.score > LIKELY])


def only_as_arguments(doc: Doc) -> Doc:
    """Keep a Doc's entities for the relation model, where a recogniser does not learn from them."""
    doc.spans[OVERLAPPING_KEY] = entity_spans(doc, None)
    doc.set_ents([], default="missing")
    return doc


class HeldOut:
    """The texts of annotated Docs that a student must not be taught."""

    def __init__(self, docs: Iterable[Doc]) -> None:
        self._texts: set[str] = set()
        for doc in docs:
            bounds = sentence_bounds(doc)
            sentences = (sentence_around(rel.head, rel.tail, bounds) for rel in get_rels(doc))
            self._texts.update(folded(part.text) for part in (doc[:], *sentences))

    def __contains__(self, doc: Doc) -> bool:
        """Tell whether a Doc or a sentence of it repeats one, or a sentence that has a relation."""
        bounds = sentence_bounds(doc)
        sentences = map(doc.__getitem__, map(slice, bounds, bounds[1:]))
        return any(folded(part.text) in self._texts for part in (doc[:], *sentences))
