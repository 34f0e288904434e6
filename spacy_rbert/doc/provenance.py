"""What a training Doc says of its own labels: how complete they are, and where they came from."""

from collections.abc import Iterable, Mapping
from typing import Any

from spacy.tokens import Doc

from .stored import keys

_COVERAGE = "spacy_rbert.coverage/"
_LABELLER = "spacy_rbert.labeller/"


def set_coverage(doc: Doc, shares: Mapping[str, float]) -> None:
    """Record, for some labels, what share of the text's true relations the Doc lists.

    The share is 1 unless it is recorded: a pair without the label is a negative. At 0, nobody
    looked for the label, and such a pair teaches nothing about it.
    """
    marks: dict[Any, float] = {
        ("._.", _COVERAGE + label, 0, 0): float(shares[label]) for label in sorted(shares)
    }
    doc.user_data.update(marks)


def coverage(doc: Doc) -> dict[str, float]:
    return {key[1].removeprefix(_COVERAGE): doc.user_data[key] for key in keys(doc, _COVERAGE)}


def unasked_labels(doc: Doc) -> set[str]:
    """Name the labels that nobody looked for in a Doc."""
    return {label for label, share in coverage(doc).items() if not share}


def set_labeller(doc: Doc, name: str) -> None:
    """Record that a Doc's labels are not gold, but those of "the teacher" or "the table"."""
    key: Any = "._.", _LABELLER + name, 0, 0
    doc.user_data[key] = True


def labeller(docs: Iterable[Doc]) -> str | None:
    """Say what labelled any of some Docs, unless they are all gold."""
    names = (key[1].removeprefix(_LABELLER) for doc in docs for key in keys(doc, _LABELLER))
    return next(names, None)


def copy_provenance(old: Doc, new: Doc) -> None:
    set_coverage(new, coverage(old))
    if name := labeller([old]):
        set_labeller(new, name)
