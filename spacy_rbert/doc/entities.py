"""Reading and writing a Doc's entities, which may nest."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

Offsets = tuple[int, int]

OVERLAPPING_KEY = "rbert_entities"
"""The span group with all of a Doc's entities, where `doc.ents` can hold only the longest."""


def offsets(span: Span) -> Offsets:
    return span.start_char, span.end_char


def entity_spans(doc: Doc, spans_key: str | None) -> list[Span]:
    """List a Doc's entities in text order, the outer first, and one for each stretch of tokens."""
    if spans_key is not None:
        return in_text_order(doc.spans.get(spans_key, ()))
    if OVERLAPPING_KEY not in doc.spans:
        return list(doc.ents)
    group = in_text_order(doc.spans[OVERLAPPING_KEY])
    if not doc.has_annotation("ENT_IOB"):
        return group
    return in_text_order([*doc.ents, *_still_hidden(group, doc.ents)])


def _still_hidden(group: list[Span], ents: Sequence[Span]) -> Iterable[Span]:
    """Yield the group's spans that overlap an entity that `doc.ents` once took from the group.

    The others are stale: `doc.ents` has since been set anew there.
    """
    longest = {(span.start, span.end) for span in filter_spans(group)}
    kept = [ent for ent in ents if (ent.start, ent.end) in longest]
    ends = [ent.end for ent in kept]
    for span in group:
        following = bisect_right(ends, span.start)
        if following < len(kept) and kept[following].start < span.end:
            yield span


def in_text_order(spans: Iterable[Span]) -> list[Span]:
    """Sort spans, the outer first. Of those with the same bounds, keep the first."""
    unique: dict[Offsets, Span] = {}
    for span in spans:
        if len(span):
            unique.setdefault((span.start, -span.end), span)
    return [unique[key] for key in sorted(unique)]


def set_entities(doc: Doc, spans: Iterable[Span], *, complete: bool = True) -> None:
    """Set `doc.ents` and, if some spans overlap, the group that holds them all.

    complete: Whether the other tokens are known to be outside any entity.
    """
    entities = sorted(spans, key=lambda span: (span.start, span.end))
    if any(first.end > second.start for first, second in pairwise(entities)):
        doc.spans[OVERLAPPING_KEY] = entities
        entities = filter_spans(entities)
    else:
        doc.spans.pop(OVERLAPPING_KEY, None)
    doc.set_ents(entities, default="outside" if complete else "missing")


def has_entity_annotation(doc: Doc, spans_key: str | None) -> bool:
    """Tell whether anything looked for entities in the Doc, even if it found none."""
    if spans_key is not None:
        return spans_key in doc.spans
    return OVERLAPPING_KEY in doc.spans or doc.has_annotation("ENT_IOB")


def has_all_entities(doc: Doc) -> bool:
    """Tell whether each token is known to be in an entity or outside all."""
    return doc.has_annotation("ENT_IOB", require_complete=True)


def span_at(doc: Doc, start: int, end: int, label: str, kb_id: str = "") -> Span:
    """Make the span at character offsets, widened to any merged token that has swallowed it."""
    span = doc.char_span(start, end, label, kb_id) or doc.char_span(
        start, end, label, kb_id, alignment_mode="expand"
    )
    assert span is not None
    return span
