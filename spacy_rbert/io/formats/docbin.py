"""`.spacy` files: our own, and those made for spaCy's rel_component tutorial."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from ...doc.relation import get_rels, has_rels
from .corpus import read_corpus
from .record import UNTYPED, Mention, Record

# The tutorial's doc._.rel maps the first tokens of two entities to a score for each label.
_TUTORIAL_KEY: Any = "._.", "rel", None, None


def read_docbin(path: Path) -> Iterator[Record]:
    for number, doc in enumerate(read_corpus(path, Vocab()), 1):
        spans = [*doc.ents, *(span for group in doc.spans.values() for span in group)]
        record = Record(
            f"{path}, record {number}",
            doc.text,
            list(dict.fromkeys(map(_mention, spans))),
            all_entities=doc.has_annotation("ENT_IOB", require_complete=True)
            or (bool(doc.spans) and not doc.has_annotation("ENT_IOB")),
            tokens=[(token.idx, token.idx + len(token)) for token in doc],
        )
        if doc.has_annotation("SENT_START"):
            record.sentences = [sentence.start_char for sentence in doc.sents]
        if has_rels(doc):
            _add_own(record, doc)
        elif _TUTORIAL_KEY in doc.user_data:
            _add_tutorial(record, doc)
        else:
            record.unusable = "no doc._.rels or doc._.rel: was store_user_data=True set?"
        yield record


def _mention(span: Span) -> Mention:
    return Mention(span.start_char, span.end_char, span.label_ or UNTYPED, kb_id=span.kb_id_)


def _add_own(record: Record, doc: Doc) -> None:
    record.literal_labels = True
    at = {mention[:2]: mention for mention in record.mentions}
    for rel in get_rels(doc):
        head, tail = (at.setdefault(m[:2], m) for m in map(_mention, (rel.head, rel.tail)))
        record.link(head, tail, rel.label)
    record.mentions = list(dict.fromkeys([*record.mentions, *at.values()]))


def _add_tutorial(record: Record, doc: Doc) -> None:
    at = {span.start: _mention(span) for span in doc.ents}
    for (head, tail), scores in doc.user_data[_TUTORIAL_KEY].items():
        for label, score in scores.items():
            if score >= 0.5:
                record.link(at.get(head), at.get(tail), label)
