"""Showing the relation model the entities that its recogniser finds in training, wrong ones too."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from spacy.tokens import Doc, Span
from spacy.training import Example

from ..doc.entities import entity_spans, has_all_entities, has_entity_annotation, in_text_order

_guesses: WeakKeyDictionary[Doc, list[tuple[int, int, str]]] = WeakKeyDictionary()
"""By predicted Doc, which lives for one update. It is left as it is, for other components."""


def note_guesses(example: Example, spans: Sequence[Span]) -> None:
    """Keep what a recogniser found during its own update, which saves running it again."""
    _guesses[example.predicted] = _offsets(spans)


def _offsets(spans: Sequence[Span]) -> list[tuple[int, int, str]]:
    return [(span.start_char, span.end_char, span.label_) for span in spans]


def guessed_entities(example: Example, spans_key: str | None) -> list[Span] | None:
    """Give the recogniser's entities on the reference, and the gold ones that it passed over.

    RETURNS: None if nothing guessed, or if the reference cannot tell a mistake from a find.
    """
    predicted, reference = example.predicted, example.reference
    if spans_key is None and not has_all_entities(reference):
        return None
    if spans_key is None and predicted in _guesses:
        offsets = _guesses[predicted]
    elif has_entity_annotation(predicted, spans_key):  # It is among the annotating_components.
        offsets = _offsets(entity_spans(predicted, spans_key))
    else:
        return None
    guessed = [span for place in offsets if (span := reference.char_span(*place))]
    taken = {i for span in guessed for i in range(span.start, span.end)}
    gold = entity_spans(reference, spans_key)
    return in_text_order(guessed + [s for s in gold if taken.isdisjoint(range(s.start, s.end))])
