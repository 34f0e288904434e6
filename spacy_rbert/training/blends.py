"""Starting a new label's weights from those of the trained labels that its examples resemble."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from thinc.api import to_numpy

from ..doc.candidates import Candidates
from ..doc.names import same_kind
from ..models.inputs.pieces import Floats
from .gold import match_gold
from .labels import LabelScheme
from .objectives import LIKELY, softmax


def find_blends(
    items: Iterable[Candidates], predict: Callable, old: LabelScheme, new: LabelScheme
) -> dict[int, Floats]:
    """Give each new class that has examples the mean of what the old model takes them for.

    predict: The old model, from candidates to logits.
    RETURNS: For a class's number, its share of each old class. "No relation" has none.
    """
    totals = np.zeros((len(new.classes), len(old.classes)), np.float32)
    for item in (item for item in items if item.pairs):
        names = (same_kind(span.label_, old.entity_types) or "" for span in item.named)
        typed = replace(item, types=[old.type_numbers.get(name, 0) for name in names])
        probs = softmax(to_numpy(predict([typed]))[:, 1:].copy())
        for row, links in zip(probs, match_gold(item, new.symmetric).links, strict=True):
            for link in (link for link, score in links.items() if score > LIKELY):
                totals[new.own_class(link), 1:] += row
                turned = link._replace(reverse=not link.reverse)
                if turned in new.classes_with:  # The same holds in the other direction.
                    totals[new.own_class(turned), old.mirrored[1:]] += row
    is_new = [links not in old.classes for links in new.classes]
    return {i: row / row.sum() for i, row in enumerate(totals) if is_new[i] and row.any()}
