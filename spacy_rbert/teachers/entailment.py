"""A teacher that needs no training: it asks whether a text implies each label's sentence.

This is the method of Sainz et al. (2021, arXiv:2109.03659).
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc, Span

from ..doc.candidates import Pair
from ..doc.names import name_key
from ..doc.relation import Relation
from ..doc.sentences import sentence_around, sentence_bounds, text_layout
from ..io.descriptions import Description
from ..models.entailment import Entailment, Question
from ..pipeline.extractor import RelationExtractor
from .answers import ask
from .teaching import FAINT, Lesson

DEFAULT_TEACHER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


class Claim(NamedTuple):
    """A relation that the schema allows."""

    pair: Pair
    head: Span
    tail: Span
    description: Description


def claims(
    extractor: RelationExtractor, descriptions: Sequence[Description], doc: Doc
) -> Iterator[Claim]:
    """List what may hold between a Doc's candidate pairs. The extractor has the schema."""
    item = extractor.candidates(doc)
    for pair in item.pairs:
        first, second = item.spans[pair[0]], item.spans[pair[1]]
        # In words, "Acme owns Acme" cannot say which mention is which, and is often implied.
        if name_key(first.text) == name_key(second.text):
            continue
        for own in descriptions:
            for head, tail in (first, second), (second, first):
                if _joins(own.heads, head) and _joins(own.tails, tail):
                    yield Claim(pair, head, tail, own)


def _joins(types: Collection[str], entity: Span) -> bool:
    return entity.label_ in types or "*" in types


class EntailmentTeacher:
    def __init__(
        self,
        name: str,
        extractor: RelationExtractor,
        descriptions: Sequence[Description],
        answers: Path,
    ) -> None:
        """extractor: An untrained component, which finds the candidate pairs.
        answers: The file that keeps the model's answers.
        """
        self.model = Entailment(name)
        self.symmetric = {own.label for own in descriptions if own.symmetric}
        self.too_long = 0
        """How many claims were not judged, since their text exceeds the model's length."""
        self._extractor, self._descriptions, self._answers = extractor, descriptions, answers

    def relations(self, lessons: Sequence[Lesson]) -> Iterator[list[Relation]]:
        asked = [list(self._questions(doc, labels)) for doc, labels in lessons]
        every = (question for own in asked for _, questions in own for question in questions)
        answers = ask(self.model, every, self._answers)
        for own in asked:
            # A pair gets a label by its best sentence, and in its likelier direction alone.
            rivals = defaultdict(list)
            for claim, questions in own:
                score, label = max(map(answers.__getitem__, questions)), claim.description.label
                rivals[claim.pair, label].append(Relation(claim.head, claim.tail, label, score))
            best = (max(rels, key=lambda rel: rel.score) for rels in rivals.values())
            yield [rel for rel in best if rel.score >= FAINT]

    def _questions(
        self, doc: Doc, labels: Collection[str]
    ) -> Iterator[tuple[Claim, list[Question]]]:
        bounds = sentence_bounds(doc)
        wanted = [own for own in self._descriptions if own.label in labels]
        for claim in claims(self._extractor, wanted, doc):
            head, tail = (_plain(span) for span in (claim.head, claim.tail))
            says = [x.format(head=head, tail=tail) for x in claim.description.says]
            ends = claim.head, claim.tail
            between = doc[min(span.start for span in ends) : max(span.end for span in ends)]
            for passage in sentence_around(claim.head, claim.tail, bounds), between:
                questions = [Question(_plain(passage), hypothesis) for hypothesis in says]
                if all(map(self.model.fits, questions)):
                    yield claim, questions
                    break
            else:
                self.too_long += 1


def _plain(span: Span) -> str:
    return " ".join(text_layout(span.doc).plain[span.start_char : span.end_char].split())
