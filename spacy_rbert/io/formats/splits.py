"""A corpus's train, dev and test sets: finding them, and making them."""

import random
from collections.abc import Sequence
from pathlib import Path

from spacy.tokens import Doc

from ...doc.relation import get_rels
from ...errors import require
from .offsets import folded

SPLITS = "train", "dev", "test"
HELD_OUT = 0.1


def split_files(folder: Path) -> dict[str, Path]:
    """Find the files or folders named train, dev and test, with any suffix."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("*")):
        if (split := path.stem.lower()) in SPLITS:
            require(split not in found, f"{folder} has several {split} files. Keep one.")
            found[split] = path
    return found


def text_key(doc: Doc) -> str:
    """Identify a text, whatever its case and spacing."""
    return folded(doc.text)


def hold_out(docs: Sequence[Doc], seed: int = 0) -> tuple[list[Doc], list[Doc]]:
    """Split off a tenth of the texts with relations, and of those without. Copies stay together."""
    keys = [text_key(doc) for doc in docs]
    related = {key for key, doc in zip(keys, docs, strict=True) if get_rels(doc)}
    require(
        len(related) > 1,
        "Too few different texts have relations to hold some out. Annotate more texts.",
    )
    unrelated = set(keys) - related
    rng = random.Random(seed)
    held = set(rng.sample(sorted(related), max(1, round(len(related) * HELD_OUT))))
    held.update(rng.sample(sorted(unrelated), round(len(unrelated) * HELD_OUT)))
    return (
        [doc for key, doc in zip(keys, docs, strict=True) if key not in held],
        [doc for key, doc in zip(keys, docs, strict=True) if key in held],
    )
