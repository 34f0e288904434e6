"""Shards: the unit of work, which every kind of worker runs through the same function."""

import hashlib
import json
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import spacy
import torch
from spacy.tokens import Doc

from ..errors import require
from ..files import files_in
from ..io.formats.corpus import corpus_bytes
from ..io.texts.annotator import NO_ENTITIES, Annotator, Setup
from ..io.texts.sources import Item
from .records import make_record

SHARD_CHARACTERS = 200_000
MAX_STRINGS = 2_000_000
"""spaCy keeps every word that it has seen. Past this many, a worker loads the pipeline afresh."""


class Shard(NamedTuple):
    number: int
    items: list[Item]
    digest: str


class Result(NamedTuple):
    digest: str
    payload: bytes
    """JSON Lines, or a DocBin."""
    documents: int
    relations: int
    set_aside: list[str]
    """For each record that was refused, JSON with its place, id and reason."""


@dataclass(frozen=True)
class Task:
    setup: Setup
    pipelines: str
    """The digest of the pipelines' files."""
    as_docbin: bool
    facts: bool
    threads: int | None


def make_shards(items: Iterable[Item], size: int) -> Iterator[Shard]:
    def groups() -> Iterator[list[Item]]:
        group, characters = [], 0
        for item in items:
            group.append(item)
            characters += len(item.text)
            if len(group) >= size or characters >= SHARD_CHARACTERS:
                yield group
                group, characters = [], 0
        if group:
            yield group

    for number, group in enumerate(groups()):
        yield Shard(
            number, group, hashlib.sha256(json.dumps(group, default=str).encode()).hexdigest()
        )


def digest_pipelines(setup: Setup) -> str:
    digest = hashlib.sha256()
    for name in filter(None, (setup.model, setup.ner)):
        folder = spacy.util.get_package_path(name) if spacy.util.is_package(name) else Path(name)
        for path in files_in(folder) if folder.is_dir() else ():
            if path.suffix != ".pyc":
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


_loading = threading.Lock()


@lru_cache(maxsize=1)
def load_annotator(task: Task) -> Annotator:
    if task.threads:
        torch.set_num_threads(task.threads)
    annotator = Annotator(task.setup)
    require(
        digest_pipelines(task.setup) == task.pipelines,
        f"A worker's {task.setup.model} is not the one that the job started with. Give every "
        "worker the same files at the same path.",
    )
    return annotator


def process_shard(task: Task, shard: Shard) -> Result:
    with _loading:
        if len(load_annotator(task).nlp.vocab.strings) > MAX_STRINGS:
            load_annotator.cache_clear()
        annotator = load_annotator(task)
    results = annotator.annotate(shard.items)
    done = [(i, doc) for i, doc in zip(shard.items, results, strict=True) if isinstance(doc, Doc)]
    if shard.number == 0 and not done:
        require(NO_ENTITIES not in results, f"{task.setup.model}: {NO_ENTITIES}.")
    set_aside = [
        json.dumps({"place": item.place, "id": item.id, "reason": reason})
        for item, reason in zip(shard.items, results, strict=True)
        if isinstance(reason, str)
    ]
    if task.as_docbin:
        for item, doc in done:
            doc.user_data["id"] = item.id
        payload = corpus_bytes(doc for _, doc in done)
        relations = sum(len(doc._.rels) for _, doc in done)
    else:
        records = [make_record(item.id, doc, annotator.spans_key, task.facts) for item, doc in done]
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        payload = "".join(lines).encode("utf-8", "backslashreplace")
        relations = sum(len(record["rels"]) for record in records)
    return Result(shard.digest, payload, len(done), relations, set_aside)
