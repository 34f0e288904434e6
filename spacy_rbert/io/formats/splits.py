"""A corpus's train, dev and test sets: finding them, comparing them, and making them."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ...doc.fact import get_facts
from ...doc.relation import has_rels
from ...errors import require
from ...training.objectives import LIKELY
from .account import Account
from .convert import read_files
from .detect import Annotations, find_annotations
from .near_duplicates import Overlap, group_keys, overlap
from .record import Remark

SPLITS = "train", "dev", "test"
HELD_OUT = 0.1

_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_FILLER = re.compile("(set|data|file|split)s?$")
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def read_splits(
    source: Path,
    nlp: Language,
    *,
    format: str | None = None,
    negative: Collection[str] | None = None,
    finished: bool | None = None,
    named: Mapping[str, Path] | None = None,
    needs_train: bool = True,
) -> tuple[dict[str, list[Doc]], dict[str, Account]]:
    """Read each set that a corpus has. One that is not divided is all training set.

    named: The files of some of the sets, which are then not looked for by name.
    needs_train: Whether dev and test files alone are an error.
    """
    found, remarks = find_annotations(source, format)
    files = _by_split(found)
    for split, path in (named or {}).items():
        files[split] = find_annotations(path, format)[0]
    if "train" not in files:
        files["train"] = files.pop(None, [])
    require(
        files["train"] or not found or not needs_train,
        f"{source} has dev and test files, but no training file. Name one train.",
    )
    if found and not files["train"]:
        del files["train"]
    used = {annotations.file.path for split in SPLITS for annotations in files.get(split, [])}
    reason = "its name is not that of a train, dev or test file"
    unused = [annotations.file for annotations in found if annotations.file.path not in used]
    remarks += [Remark("left out", "other", reason, str(file), "") for file in unused]
    docs: dict[str, list[Doc]] = {}
    accounts = {}
    for split in (split for split in SPLITS if split in files):
        name = f"{source} ({split})" if len(files) > 1 else str(source)
        own = [] if docs else remarks
        docs[split], accounts[split] = read_files(name, files[split], own, nlp, negative, finished)
    return docs, accounts


def _by_split(found: Sequence[Annotations]) -> dict[str | None, list[Annotations]]:
    """Sort files by the set that their names or folders give. None holds the others."""
    if not found:
        return {}
    # A folder that all files share, such as `training_data`, says nothing.
    root = Path(os.path.commonpath([annotations.file.path.parent for annotations in found]))
    for loosely in True, False:
        files: dict[str | None, list[Annotations]] = defaultdict(list)
        for annotations in found:
            files[_split_of(annotations, root, loosely)].append(annotations)
        # `blood_test.jsonl` is a test set only beside a training set.
        if len(files) > 1 and ("train" in files or not loosely):
            return dict(files)
    return {None: list(found)}


def _split_of(annotations: Annotations, root: Path, loosely: bool) -> str | None:
    """Find a set's name in a file's path: as a whole part of it or, loosely, as a word of one."""
    path = annotations.file.plain_path.relative_to(root)
    parts = [_words(part) for part in (path.stem, *reversed(path.parent.parts))]
    # A brat file is a single document, named for what it is about.
    worded = parts[1:] if annotations.format == "brat" else parts
    whole = [words for words in parts if len(words) == 1]
    for words in whole + worded if loosely else whole:
        splits = {_NAMES[word] for word in words if word in _NAMES}
        if len(splits) == 1:
            return splits.pop()
    return None


def _words(name: str) -> list[str]:
    name = re.sub(r"\.(zip|tar\.gz|tgz|tar)$", "", name, flags=re.IGNORECASE)
    words = (_FILLER.sub("", word.lower()) for word in _WORD.findall(name))
    return [word for word in words if word]


def overlaps(docs: Mapping[str, Sequence[Doc]]) -> dict[tuple[str, str], Overlap]:
    """Find the texts of dev and test that an earlier set has too, for each two sets with any."""
    pairs = ("dev", "train"), ("test", "train"), ("test", "dev")
    found = {(a, b): overlap(docs[a], docs[b]) for a, b in pairs if a in docs and b in docs}
    return {pair: shared for pair, shared in found.items() if any(shared)}


def hold_out(
    docs: Sequence[Doc], seed: int = 0, share: float = HELD_OUT
) -> tuple[list[Doc], list[Doc]]:
    """Split off a share of the texts with relations, and of the negatives.

    Near-duplicates stay together. A text whose relations are not annotated can only teach the
    recogniser, so it is held out only with a near-duplicate.
    """
    keys = group_keys(docs)
    related = {key for key, doc in zip(keys, docs, strict=True) if _is_related(doc)}
    require(
        len(related) > 1,
        "Too few different texts have relations to hold some out. Give more texts.",
    )
    unrelated = {key for key, doc in zip(keys, docs, strict=True) if has_rels(doc)} - related
    rng = random.Random(seed)
    held = set(rng.sample(sorted(related), max(1, round(len(related) * share))))
    held.update(rng.sample(sorted(unrelated), round(len(unrelated) * share)))
    return (
        [doc for key, doc in zip(keys, docs, strict=True) if key not in held],
        [doc for key, doc in zip(keys, docs, strict=True) if key in held],
    )


def folds(docs: Sequence[Doc], count: int, seed: int = 0) -> list[int]:
    """Deal the texts into folds, each with its share of those with relations. Near-duplicates stay
    together. RETURNS: Each Doc's fold, from 0."""
    keys = group_keys(docs)
    related = {key for key, doc in zip(keys, docs, strict=True) if _is_related(doc)}
    require(
        2 <= count <= len(related),
        f"{len(related)} different texts have relations. Set the folds from 2 to that number.",
    )
    shuffled = random.Random(seed).sample(sorted(set(keys)), len(set(keys)))
    numbers = {key: n % count for n, key in enumerate(sorted(shuffled, key=related.__contains__))}
    return [numbers[key] for key in keys]


def _is_related(doc: Doc) -> bool:
    return any(fact.score > LIKELY for fact in get_facts(doc))
