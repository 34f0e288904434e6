"""`.spacy` files: our own, and those made for spaCy's rel_component tutorial."""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from ...doc.concepts import Concept
from ...doc.entities import entity_spans, has_entity_annotation
from ...doc.fact import assigned_facts
from ...doc.relation import get_rels, has_rels
from ..input_file import InputFile
from .corpus import unpack_corpus
from .record import UNTYPED, Group, Mention, Record

# The tutorial's doc._.rel maps the first tokens of two entities to a score for each label.
_TUTORIAL_KEY: Any = "._.", "rel", None, None


def read_docbins(files: Iterable[InputFile], vocab: Vocab) -> Iterator[Record]:
    for file in files:
        docs = list(unpack_corpus(file, vocab))
        key = argument_group(docs)
        annotated = any(has_rels(doc) or _TUTORIAL_KEY in doc.user_data for doc in docs)
        for number, doc in enumerate(docs, 1):
            record = _record(f"{file}, record {number}", doc, key)
            if not annotated:
                record.unusable = "no doc._.rels or doc._.rel: was store_user_data=True set?"
            elif key and number == 1 and doc.has_annotation("ENT_IOB"):
                reason = f'the arguments are not in doc.ents: set spans_key = "{key}" to train'
                record.note_change("other", reason)
            yield record


def argument_group(docs: list[Doc]) -> str | None:
    """Name the span group that holds all the relations' arguments, if the entities do not."""
    keys = [None, *sorted({key for doc in docs for key in doc.spans})]
    for doc in docs if len(keys) > 1 else ():
        arguments = {(s.start, s.end) for rel in get_rels(doc) for s in (rel.head, rel.tail)}
        keys = [k for k in keys if arguments <= {(s.start, s.end) for s in entity_spans(doc, k)}]
    return keys[0] if keys else None


def _record(place: str, doc: Doc, key: str | None) -> Record:
    record = Record(
        place,
        doc.text,
        list(map(_mention, entity_spans(doc, key))),
        all_entities=doc.has_annotation("ENT_IOB", require_complete=True)
        or (has_entity_annotation(doc, key) and not doc.has_annotation("ENT_IOB")),
        exact_offsets=True,
        decided=True,
        doc=doc,
    )
    if has_rels(doc):
        _add_own(record, doc)
    elif _TUTORIAL_KEY in doc.user_data:
        _add_tutorial(record, doc)
    else:
        record.relations_annotated = False
    return record


def _mention(span: Span) -> Mention:
    return Mention(span.start_char, span.end_char, span.label_ or UNTYPED, kb_id=span.kb_id_)


def _add_own(record: Record, doc: Doc) -> None:
    record.literal_labels = True
    at = {mention[:2]: mention for mention in record.mentions}
    for rel in get_rels(doc):
        head, tail = (at.setdefault(m[:2], m) for m in map(_mention, (rel.head, rel.tail)))
        record.link(head, tail, rel.label)

    def group(concept: Concept) -> Group:
        mentions = (at.setdefault(m[:2], m) for m in map(_mention, concept.mentions))
        return Group(tuple(mentions), concept.kb_id)

    for fact in assigned_facts(doc):
        record.link_concepts(group(fact.head), group(fact.tail), fact.label)
    record.mentions = list(at.values())


def _add_tutorial(record: Record, doc: Doc) -> None:
    at = {span.start: _mention(span) for span in doc.ents}
    for (head, tail), scores in doc.user_data.pop(_TUTORIAL_KEY).items():
        for label, score in scores.items():
            if score >= 0.5:
                record.link(at.get(head), at.get(tail), label)
