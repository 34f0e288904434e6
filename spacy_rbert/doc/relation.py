"""`Relation`, and the `doc._.rels` extension that stores relations on a Doc.

Each relation is one plain record in `doc.user_data`, under a span-level key at its head's
character offsets. spaCy shifts such keys in `Doc.from_docs` and `Span.as_doc`, and every
serialiser can write them. The tail is stored relative to the head, so it moves along.

`as_doc` also copies the records of text outside the span. A checksum of the text from one
argument to the other tells those from live ones, and it is part of the key, so that a
stray record cannot overwrite a live one when Docs are joined again.
"""

import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NoReturn

from spacy.tokens import Doc, Span

from ..errors import RbertError
from .entities import Offsets, span_at

_FAMILY = "spacy_rbert.rels/"
_PREFIX = _FAMILY + "1/"  # The number is the version of the stored format.
_ANNOTATED = _PREFIX + "annotated"
_SYMMETRIC = "spacy_rbert.symmetric/"


class ReadOnly(dict[str, Any]):
    """A dict that refuses edits, since they would never reach the Doc. Its copies are plain."""

    __slots__ = ()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RbertError(
            "Relations and facts cannot be changed. Make a new Relation(head, tail, label, score), "
            "and assign a list with it to doc._.rels. For a dict to edit, use copy.deepcopy."
        )

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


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


def span_to_dict(span: Span) -> dict[str, Any]:
    """Describe a span by character offsets, as in our JSON Lines."""
    plain = {
        "start": span.start_char,
        "end": span.end_char,
        "label": span.label_,
        "text": span.text,
    }
    if span.kb_id:
        plain["kb_id"] = span.kb_id_
    return plain


def _identity(rel: Mapping[str, Any]) -> tuple[int, int, int, int, str]:
    head, tail = rel["head"], rel["tail"]
    return head["start"], head["end"], tail["start"], tail["end"], rel["label"]


def _text_order(rel: Relation) -> tuple[Any, ...]:
    identity = _identity(rel)
    return *sorted([identity[:2], identity[2:4]]), identity


def _checksum(text: str, *offsets: int) -> int | None:
    start, end = min(offsets), max(offsets)
    if start < 0 or end > len(text):
        return None
    return zlib.crc32(text[start:end].encode("utf-8", "surrogatepass"))


def _keys(doc: Doc, prefix: str = _FAMILY) -> list[Any]:
    return [
        key
        for key in doc.user_data
        if isinstance(key, tuple) and len(key) == 4 and str(key[1]).startswith(prefix)
    ]


class _Arguments:
    """Finds the entity that a Doc now has at a stored argument's place."""

    def __init__(self, doc: Doc) -> None:
        self._doc = doc
        self._ents = {(span.start_char, span.end_char): span for span in doc.ents}
        self._grouped: dict[tuple[Offsets, str], Span] = {}
        for group in doc.spans.values():
            for span in group:
                self._grouped.setdefault(((span.start_char, span.end_char), span.label_), span)

    def find(self, place: Offsets, label: str, kb_id: str) -> Span:
        span = self._ents.get(place)
        if span is None or span.label_ != label:
            span = self._grouped.get((place, label), span)
        if span is None:
            return span_at(self._doc, *place, label, kb_id)
        # A new Span, so that nothing done to it can change a span group.
        return Span(
            self._doc, span.start, span.end, span.label, kb_id=span.kb_id or kb_id, span_id=span.id
        )


def _records(doc: Doc) -> dict[Any, Any]:
    records = {key: doc.user_data[key] for key in _keys(doc) if key[1] != _ANNOTATED}
    if not all(key[1].startswith(_PREFIX) for key in records):
        raise RbertError("A newer spacy-rbert stored these relations. Upgrade spacy-rbert.")
    return records


def get_rels(doc: Doc) -> tuple[Relation, ...]:
    """Read a Doc's relations, in text order."""
    if not (records := _records(doc)):
        return ()
    text, arguments, rels = doc.text, _Arguments(doc), []
    for (_, _, start, end), record in records.items():
        label, score, checksum, head, tail_start, tail_end, tail = record
        tail_place = start + tail_start, start + tail_end
        if _checksum(text, start, end, *tail_place) == checksum:
            spans = arguments.find((start, end), *head), arguments.find(tail_place, *tail)
            rels.append(Relation(*spans, label, score))
    return tuple(sorted(rels, key=_text_order))


def set_rels(
    doc: Doc, rels: Iterable[Mapping[str, Any]], labels: Collection[str] | None = None
) -> None:
    """Replace a Doc's relations with `Relation`s, or the dicts that they become in JSON.

    labels: Replace only the relations with these labels.
    """
    rels = list(rels)
    text = doc.text if rels else ""
    records: dict[Any, Any] = {("._.", _ANNOTATED, 0, 0): True}
    if labels is not None:
        records |= {key: old for key, old in _records(doc).items() if old[0] not in labels}
    for rel in rels:
        if not (isinstance(rel, Relation) and rel.head.doc is doc):
            _check_fits(doc, text, rel)
        start, end, tail_start, tail_end, label = _identity(rel)
        checksum = _checksum(text, start, end, tail_start, tail_end)
        name = f"{_PREFIX}{checksum}/{tail_start - start}/{tail_end - start}/{label}"
        head, tail = (
            (arg.get("label", ""), arg.get("kb_id", "")) for arg in (rel["head"], rel["tail"])
        )
        score = float(rel.get("score", 1.0))
        record = label, score, checksum, head, tail_start - start, tail_end - start, tail
        records["._.", name, start, end] = record
    clear_rels(doc)
    doc.user_data.update(records)


def clear_rels(doc: Doc) -> None:
    """Leave the Doc as if its relations had never been annotated."""
    for key in _keys(doc):
        del doc.user_data[key]


def _check_fits(doc: Doc, text: str, rel: Mapping[str, Any]) -> None:
    try:
        _identity(rel)
    except (KeyError, TypeError):
        raise RbertError(
            f"doc._.rels takes a list of Relation(head, tail, label), but got {rel!r}."
        ) from None
    for arg in rel["head"], rel["tail"]:
        found = text[arg["start"] : arg["end"]]
        if not doc.char_span(arg["start"], arg["end"]) or arg.get("text", found) != found:
            raise RbertError(
                f"The argument {arg} is not a span of this Doc. Build each Relation from spans "
                "of the Doc that it is set on."
            )


def mark_symmetric(doc: Doc, labels: Iterable[str]) -> None:
    """Record on a Doc that these labels' direction has no meaning."""
    records: dict[Any, bool] = {("._.", _SYMMETRIC + label, 0, 0): True for label in labels}
    doc.user_data.update(records)


def symmetric_labels(doc: Doc) -> set[str]:
    return {key[1].removeprefix(_SYMMETRIC) for key in _keys(doc, _SYMMETRIC)}


def has_rels(doc: Doc) -> bool:
    """Tell whether relations were set on the Doc, if only as an empty list."""
    return bool(_keys(doc))


Doc.set_extension("rels", getter=get_rels, setter=set_rels, force=True)
Doc.set_extension("rels_annotated", getter=has_rels, force=True)
