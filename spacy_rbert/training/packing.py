"""Running sentences together in training, so that a missed sentence break does little harm."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from spacy.attrs import SENT_START
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..doc.entities import OVERLAPPING_KEY, entity_spans, has_all_entities, set_entities
from ..doc.relation import has_rels
from ..doc.sentences import count_sentences, sentence_starts


def pack_some(examples: Iterable[Example], share: float) -> Iterator[tuple[Example, int]]:
    """Yield examples with a share of their sentence breaks gone, and how many sentences each had.

    A document loses breaks of its own. A single sentence is joined with another.
    """
    waiting = None
    for example in examples:
        count = count_sentences(example.reference)
        if not (share and _is_complete(example.reference)):
            yield example, count
        elif count > 1:
            yield _with_fewer_breaks(example, share), count
        elif random.random() >= share:
            yield example, count
        elif waiting is None:
            waiting = example
        else:
            yield _joined(waiting, example), 2
            waiting = None
    if waiting is not None:
        yield waiting, 1


def _is_complete(doc: Doc) -> bool:
    """Only then are the new pairs, across the missing break, known to be unrelated."""
    # A parse fixes the sentence boundaries, and another component is learning from it.
    parsed = doc.has_annotation("DEP")
    return len(doc) > 0 and has_rels(doc) and has_all_entities(doc) and not (parsed or doc.cats)


def _with_fewer_breaks(example: Example, share: float) -> Example:
    starts = sentence_starts(example.reference)
    later = starts.nonzero()[0][1:].tolist()
    if not (missed := [start for start in later if random.random() < share]):
        return example
    starts[missed] = False
    return Example(example.predicted, _with_starts(example.reference.copy(), starts))


def _joined(first: Example, second: Example) -> Example:
    reference = Doc.from_docs([first.reference, second.reference])
    if OVERLAPPING_KEY in reference.spans:  # The group lacks the entities of a Doc that had none.
        own = [(0, first.reference), (len(first.reference), second.reference)]
        spans = [(at, span) for at, doc in own for span in entity_spans(doc, None)]
        set_entities(reference, [_moved(reference, span, at) for at, span in spans])
    predicted = Doc.from_docs([first.predicted, second.predicted])
    return Example(predicted, _with_starts(reference, np.arange(len(reference)) == 0))


def _moved(doc: Doc, span: Span, offset: int) -> Span:
    return Span(doc, span.start + offset, span.end + offset, span.label, kb_id=span.kb_id)


def _with_starts(doc: Doc, starts: np.ndarray) -> Doc:
    values: Any = np.where(starts, 1, -1).astype(np.uint64)
    return doc.from_array([SENT_START], values[:, None])
