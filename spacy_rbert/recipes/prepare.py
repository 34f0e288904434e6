"""The project's first step: convert a corpus, and fit a config to it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import srsly
from spacy.tokens import Doc
from spacy.util import load_config
from thinc.api import Config

from ..errors import require
from ..files import staged
from ..formats.account import Account
from ..formats.convert import read_annotations
from ..formats.corpus import write_corpus
from ..formats.splits import SPLITS, hold_out, split_files
from ..training import count_sentences

MIN_EPOCHS = 3
MIN_STEPS = 100
EVALUATIONS = 5


@dataclass
class Prepared:
    accounts: dict[str, Account]
    """For each split that has a file of its own."""
    docs: dict[str, list[Doc]]
    config: Config


def prepare(
    source: Path, config_path: Path, corpus_dir: Path, config_output: Path, project: Path
) -> Prepared:
    """Convert the corpus in `source`, and write a config that trains on it.

    project: The project.yml that holds the corpus's checksums and its entry in `vars.corpora`.
    """
    require(config_path.is_file(), f"{config_path} does not exist. Name a file in configs/.")
    config = load_config(config_path)
    description: Any = srsly.read_yaml(project)
    facts = description["vars"].get("corpora", {}).get(source.name, {})
    checksums = {
        Path(a["dest"]).parts[-2:]: a.get("checksum") for a in description.get("assets", [])
    }
    accounts, docs = {}, {}
    named = {split: source / facts[split] for split in SPLITS if split in facts}
    for split, path in ({"train": source / "train.*"} | split_files(source) | named).items():
        require(
            path.exists(),
            f"{path} does not exist. Download the benchmarks with `spacy project assets --extra`, "
            "or set --vars.data to the folder that holds the corpus's folder.",
        )
        _verify(path, checksums.get((source.name, path.name)))
        docs[split], accounts[split] = read_annotations(path, lang=config["nlp"]["lang"])
    for split in SPLITS:
        if split not in docs:
            docs["train"], docs[split] = hold_out(docs["train"])
    for split in SPLITS:
        write_corpus(docs[split], corpus_dir / f"{split}.spacy")
    config["paths"].update({s: (corpus_dir / f"{s}.spacy").as_posix() for s in ("train", "dev")})
    if "symmetric" in facts:
        config["components"]["relation_rbert"]["symmetric"] = facts["symmetric"]
    _fit_pipeline(config, docs["train"])
    _fit_length(config, docs["train"])
    with staged(config_output) as draft:
        config.to_disk(draft, interpolate=False)
    return Prepared(accounts, docs, config)


def _verify(path: Path, expected: str | None) -> None:
    # `spacy project assets` keeps a file whose checksum is wrong, and reports success.
    require(
        not expected
        or hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() == expected,
        f"{path} does not have the checksum in project.yml. Delete it and run `spacy project "
        "assets --extra`, or give your own corpus another folder name.",
    )


def _fit_pipeline(config: Config, train: Sequence[Doc]) -> None:
    """Take the entity recogniser out unless the corpus has all its entities labelled."""
    if not all(doc.has_annotation("ENT_IOB", require_complete=True) for doc in train):
        config["nlp"]["pipeline"] = [name for name in config["nlp"]["pipeline"] if name != "ner"]
        config["components"].pop("ner", None)
        weights = config["training"]["score_weights"]
        for name in [name for name in weights if name.startswith(("ents_", "rel_e2e_"))]:
            del weights[name]


def _fit_length(config: Config, train: Sequence[Doc]) -> None:
    """Turn max_epochs, capped by max_steps, into steps that end with an evaluation."""
    training = config["training"]
    per_epoch = min(len(train), sum(map(count_sentences, train)) / training["batcher"]["size"])
    steps = training["max_epochs"] * per_epoch or training["max_steps"]
    if training["max_steps"]:
        steps = min(steps, max(training["max_steps"], MIN_EPOCHS * per_epoch))
    training["eval_frequency"] = math.ceil(max(steps, MIN_STEPS) / EVALUATIONS)
    training["max_steps"] = training["eval_frequency"] * EVALUATIONS
    training["max_epochs"] = 0
    schedule = training["optimizer"]["learn_rate"]
    if isinstance(schedule, dict) and "steps" in schedule:
        # A number, since `nlp.resume_training` does not fill in a config's variables.
        schedule["steps"] = training["max_steps"]
