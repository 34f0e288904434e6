"""The project's first step: convert a corpus, and fit a config to it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import srsly
from spacy.tokens import Doc
from thinc.api import Config

from ..errors import require
from ..files import files_in, staged
from ..io.formats.account import Account
from ..io.formats.convert import blank
from ..io.formats.corpus import write_corpus
from ..io.formats.near_duplicates import Overlap
from ..io.formats.splits import SPLITS, hold_out, overlaps, read_splits
from ..pipeline.escaping import as_setting
from .configs import choose_model, fit_config, read_config


@dataclass
class Prepared:
    accounts: dict[str, Account]
    """For each split that has a file of its own."""
    docs: dict[str, list[Doc]]
    config: Config
    overlaps: dict[tuple[str, str], Overlap]
    """The texts that the splits with files of their own share."""


def prepare(
    source: Path,
    config_path: Path,
    corpus_dir: Path,
    config_output: Path,
    project: Path,
    train_on_dev: bool = False,
    finished: bool | None = None,
) -> Prepared:
    """Convert the corpus in `source`, and write a config that trains on it.

    project: The project.yml that holds the corpus's checksums and its entry in `vars.corpora`.
    train_on_dev: Whether the dev set is also training data. Its scores then choose nothing.
    finished: Whether the texts with no relation are negatives, as in `read_annotations`.
    """
    config = read_config(config_path)
    description: Any = srsly.read_yaml(project)
    entry = description["vars"].get("corpora", {}).get(source.name, {})
    checksums = {
        Path(a["dest"]).parts[-2:]: a.get("checksum") for a in description.get("assets", [])
    }
    named = {split: source / entry[split] for split in SPLITS if split in entry}
    for path in *named.values(), source:
        require(
            path.exists(),
            f"{path} does not exist. Download the benchmarks with `spacy project assets --extra`, "
            "or set --vars.data to the folder that holds the corpus's folder.",
        )
    for path in files_in(source):
        _verify(path, checksums.get((source.name, path.name)))
    changes = entry.get("configs", {}).get(config_path.stem, {})
    nlp = blank(config.merge(changes)["nlp"]["lang"])
    docs, accounts = read_splits(source, nlp, finished=finished, named=named)
    shared = overlaps(docs)
    for split in SPLITS:
        if split not in docs:
            docs["train"], docs[split] = hold_out(docs["train"])
    if train_on_dev:
        docs["train"] = docs["train"] + docs["dev"]
    for split in SPLITS:
        write_corpus(docs[split], corpus_dir / f"{split}.spacy")
    choose_model(config, docs["train"])
    config.update(config.merge(changes))
    config["paths"].update({s: (corpus_dir / f"{s}.spacy").as_posix() for s in ("train", "dev")})
    settings = config["components"]["relation_rbert"]
    for name in "schema", "symmetric":
        if name in entry:
            settings[name] = as_setting(entry[name])
        elif "$$" in (written := json.dumps(settings.get(name))):
            settings[name] = as_setting(json.loads(written.replace("$$", "$")))
    fit_config(config, docs["train"])
    if train_on_dev:
        config["training"]["eval_frequency"] = config["training"]["max_steps"]
    with staged(config_output) as draft:
        config.to_disk(draft, interpolate=False)
    return Prepared(accounts, docs, config, shared)


def _verify(path: Path, expected: str | None) -> None:
    # `spacy project assets` keeps a file whose checksum is wrong, and reports success.
    require(
        not expected
        or hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() == expected,
        f"{path} does not have the checksum in project.yml. Delete it and run `spacy project "
        "assets --extra`, or give your own corpus another folder name.",
    )
