"""`Relation`, and the `doc._.rels` extension that stores relations on a Doc.

Each relation is one record, under a key at its head's character offsets. The tail is stored
relative to the head, so it moves along. The checksum is of the text from one argument to the other.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from spacy.tokens import Doc, Span

from ..errors import RbertError
from .sentences import text_of
from .stored import (
    ANNOTATED,
    RELATION,
    Arguments,
    ReadOnly,
    check_span,
    checksum,
    keys,
    records,
    records_without,
    span_to_dict,
)

_SYMMETRIC = "spacy_rbert.symmetric/"


class Relation(ReadOnly):
    """A directed, labelled link from one span to another.

    It is also a read-only, JSON-ready dict, with each argument's character offsets, text and label.
    """

    __slots__ = ("_head", "_tail")

    def __init__(self, head: Span, tail: Span, label: str, score: float = 1.0) -> None:
        if not (isinstance(head, Span) and isinstance(tail, Span) and isinstance(label, str)):
            raise RbertError("Write Relation(head, tail, label), with two Spans and a string.")
        if head.doc is not tail.doc or not (len(head) and len(tail) and label):
            raise RbertError("A Relation needs a label and two non-empty spans of the same Doc.")
        first, second = ReadOnly(span_to_dict(head)), ReadOnly(span_to_dict(tail))
        super().__init__(head=first, label=label, tail=second, score=float(score))
        self._head = head
        self._tail = tail

    @property
    def head(self) -> Span:
        return self._head

    @property
    def tail(self) -> Span:
        return self._tail

    @property
    def label(self) -> str:
        return self["label"]

    @property
    def score(self) -> float:
        return self["score"]

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(_identity(self))

    def __repr__(self) -> str:
        head, tail = self["head"]["text"], self["tail"]["text"]
        return f"Relation({head!r} -{self.label}-> {tail!r}, score={self.score:.2f})"


def _identity(rel: Mapping[str, Any]) -> tuple[int, int, int, int, str]:
    head, tail = rel["head"], rel["tail"]
    return head["start"], head["end"], tail["start"], tail["end"], rel["label"]


def _text_order(rel: Relation) -> tuple[Any, ...]:
    identity = _identity(rel)
    return *sorted([identity[:2], identity[2:4]]), identity


def get_rels(doc: Doc) -> tuple[Relation, ...]:
    """Read a Doc's relations, in text order."""
    if not (stored := records(doc, RELATION)):
        return ()
    text, arguments, rels = text_of(doc), Arguments(doc), []
    for (_, _, start, end), record in stored.items():
        label, score, expected, head, tail_start, tail_end, tail = record
        tail_place = start + tail_start, start + tail_end
        if checksum(text, start, end, *tail_place) == expected:
            spans = arguments.find((start, end), *head), arguments.find(tail_place, *tail)
            rels.append(Relation(*spans, label, score))
    return tuple(sorted(rels, key=_text_order))


def set_rels(
    doc: Doc, rels: Iterable[Mapping[str, Any]], labels: Collection[str] | None = None
) -> None:
    """Replace a Doc's relations with `Relation`s, or the dicts that they become in JSON.

    labels: Replace only the relations with these labels. Assigned facts go with their label.
    """
    rels = list(rels)
    text = text_of(doc) if rels else ""
    new: dict[Any, Any] = {("._.", ANNOTATED, 0, 0): True}
    if labels is not None:
        new |= records_without(doc, labels)
    for rel in rels:
        if not (isinstance(rel, Relation) and rel.head.doc is doc):
            _check_fits(doc, text, rel)
        start, end, tail_start, tail_end, label = _identity(rel)
        own = checksum(text, start, end, tail_start, tail_end)
        name = f"{RELATION}{own}/{tail_start - start}/{tail_end - start}/{label}"
        head, tail = (
            (arg.get("label", ""), arg.get("kb_id", "")) for arg in (rel["head"], rel["tail"])
        )
        score = float(rel.get("score", 1.0))
        record = label, score, own, head, tail_start - start, tail_end - start, tail
        new["._.", name, start, end] = record
    clear_rels(doc)
    doc.user_data.update(new)


def clear_rels(doc: Doc) -> None:
    """Leave the Doc as if its relations and facts had never been annotated."""
    for key in keys(doc):
        del doc.user_data[key]


def _check_fits(doc: Doc, text: str, rel: Mapping[str, Any]) -> None:
    try:
        _identity(rel)
    except (KeyError, TypeError):
        raise RbertError(
            f"doc._.rels takes a list of Relation(head, tail, label), but got {rel!r}."
        ) from None
    for arg in rel["head"], rel["tail"]:
        check_span(doc, text, arg)


def mark_symmetric(doc: Doc, labels: Iterable[str]) -> None:
    """Record on a Doc that these labels' direction has no meaning."""
    flags: dict[Any, bool] = {("._.", _SYMMETRIC + label, 0, 0): True for label in sorted(labels)}
    doc.user_data.update(flags)


def symmetric_labels(doc: Doc) -> set[str]:
    return {key[1].removeprefix(_SYMMETRIC) for key in keys(doc, _SYMMETRIC)}


def has_rels(doc: Doc) -> bool:
    """Tell whether relations were set on the Doc, if only as an empty list."""
    return bool(keys(doc))


Doc.set_extension("rels", getter=get_rels, setter=set_rels, force=True)
Doc.set_extension("rels_annotated", getter=has_rels, force=True)
