"""What a span recogniser is trained towards."""

from collections.abc import Sequence

import numpy as np
from spacy.attrs import ENT_IOB
from spacy.tokens import Doc, Span

from ..doc.entities import entity_spans
from ..doc.spans import SpanCandidates
from ..errors import require
from ..models.inputs.passages import token_offsets
from ..models.inputs.pieces import Floats, Ints


def gold_entities(reference: Doc) -> list[Span]:
    """List the entities to learn. A span group with no `doc.ents` only gives the arguments of
    relations, and teaches a recogniser nothing."""
    return entity_spans(reference, None) if reference.has_annotation("ENT_IOB") else []


def span_targets(item: SpanCandidates, reference: Doc, labels: Sequence[str]) -> Floats:
    """Give each candidate span its class, one-hot, or zeros if the reference cannot say.

    The reference may have other tokens than the candidates' Doc.
    """
    offsets = token_offsets(item.doc)
    chars = np.stack([offsets[item.bounds[:, 0], 0], offsets[item.bounds[:, 1] - 1, 1]], axis=1)
    rows = {(start, end): row for row, (start, end) in enumerate(chars.tolist())}
    targets = np.zeros((len(chars), 1 + len(labels)), np.float32)
    targets[:, 0] = _touch_annotation(chars, reference)
    gold = gold_entities(reference)
    unknown = sorted({span.label_ for span in gold} - set(labels))
    require(not unknown, f"The entity types {unknown} are new. Call add_label for each.")
    starts, ends = set(offsets[:, 0].tolist()), set(offsets[:, 1].tolist())
    for span in gold:
        if span.start_char not in starts or span.end_char not in ends:
            # These tokens cannot spell the entity, so the spans nearest to it are not wrong.
            targets[(chars[:, 0] < span.end_char) & (span.start_char < chars[:, 1])] = 0
    for span in gold:
        if (row := rows.get((span.start_char, span.end_char))) is not None:
            targets[row] = 0
            targets[row, 1 + labels.index(span.label_)] = 1
    return targets


def _touch_annotation(chars: Ints, reference: Doc) -> Ints:
    """Flag the spans with a token that is known to be in an entity, or outside all."""
    known = reference.to_array(ENT_IOB) > 0
    starts, ends = token_offsets(reference)[known].T
    return starts.searchsorted(chars[:, 1]) > ends.searchsorted(chars[:, 0], side="right")
