"""The project's first step: convert a corpus, and fit a config to it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import srsly
from spacy.tokens import Doc
from thinc.api import Config

from ..errors import require
from ..files import staged
from ..io.formats.account import Account
from ..io.formats.convert import read_annotations
from ..io.formats.corpus import write_corpus
from ..io.formats.splits import SPLITS, hold_out, split_files
from .configs import fit_config, read_config


@dataclass
class Prepared:
    accounts: dict[str, Account]
    """For each split that has a file of its own."""
    docs: dict[str, list[Doc]]
    config: Config


def prepare(
    source: Path,
    config_path: Path,
    corpus_dir: Path,
    config_output: Path,
    project: Path,
    train_on_dev: bool = False,
) -> Prepared:
    """Convert the corpus in `source`, and write a config that trains on it.

    project: The project.yml that holds the corpus's checksums and its entry in `vars.corpora`.
    train_on_dev: Whether the dev set is also training data. Its scores then choose nothing.
    """
    config = read_config(config_path)
    description: Any = srsly.read_yaml(project)
    facts = description["vars"].get("corpora", {}).get(source.name, {})
    config.update(config.merge(facts.get("configs", {}).get(config_path.stem, {})))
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
    if train_on_dev:
        docs["train"] = docs["train"] + docs["dev"]
    for split in SPLITS:
        write_corpus(docs[split], corpus_dir / f"{split}.spacy")
    config["paths"].update({s: (corpus_dir / f"{s}.spacy").as_posix() for s in ("train", "dev")})
    if "symmetric" in facts:
        config["components"]["relation_rbert"]["symmetric"] = facts["symmetric"]
    fit_config(config, docs["train"])
    if train_on_dev:
        config["training"]["eval_frequency"] = config["training"]["max_steps"]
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
