"""Writing a spaCy project for a user's data, from the repository's own project files."""

import json
import math
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from spacy.tokens import Doc

from ..doc.entities import entity_spans, set_entities
from ..doc.fact import get_facts
from ..doc.relation import get_rels
from ..doc.schema import write_schema
from ..errors import require
from ..files import staged
from ..io.formats.account import Account
from ..io.formats.convert import blank
from ..io.formats.corpus import write_corpus
from ..io.formats.docbin import argument_group
from ..io.formats.near_duplicates import Overlap
from ..io.formats.splits import SPLITS, hold_out, overlaps, read_splits
from ..pipeline.escaping import as_setting
from ..pipeline.factories import survey_corpus
from ..training.survey import Survey
from .configs import TEMPLATE, language_settings
from .symmetry import symmetric_fact_labels, symmetric_labels

CORPUS = "data"
REACHED = 99
"""The percentage of training relations that each distance setting must reach."""


@dataclass
class Project:
    accounts: dict[str, Account] = field(default_factory=dict)
    """For each set that the data came with. Data that is not divided counts as `train`."""
    splits: dict[str, list[Doc]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """The config values that were taken from the data."""
    overlaps: dict[tuple[str, str], Overlap] = field(default_factory=dict)
    """The texts that the data's own sets share."""

    @property
    def account(self) -> Account | None:
        """The account of the data or, if it came divided, of its training set."""
        return self.accounts.get("train")


def init(
    folder: str | Path,
    data: str | Path | None = None,
    *,
    format: str | None = None,
    lang: str = "en",
    negative: Collection[str] | None = None,
    finished: bool | None = None,
    seed: int = 0,
) -> Project:
    """Write a project that trains on `data`, or on the starter corpus."""
    folder, project = Path(folder), Project()
    taken = [name for name in ("project.yml", "configs", "assets") if (folder / name).exists()]
    require(not taken, f"{folder} already has {', '.join(taken)}. Name a new folder.")
    require(data or lang == "en", "The starter corpus is English. Give --data with --lang.")
    if data is not None:
        sets, project.accounts = read_splits(
            Path(data), blank(lang), format=format, negative=negative, finished=finished
        )
        _use_arguments_as_entities([doc for docs in sets.values() for doc in docs])
        project.overlaps = overlaps(sets)
        for split in "test", "dev":
            if split not in sets:
                sets["train"], sets[split] = hold_out(sets["train"], seed)
        project.splits = {split: sets[split] for split in SPLITS}
        train = sets["train"]
        require(any(map(get_facts, train)), f"{data} has no relations to train on. Annotate some.")
        project.settings = {"lang": lang, **_settings(train)}
    with (
        staged(folder / "project.yml") as project_file,
        staged(folder / "configs") as configs,
        staged(folder / "assets") as assets,
    ):
        _copy(TEMPLATE / "project.yml", project_file, {"corpus": CORPUS} if data else {})
        configs.mkdir()
        for config in (TEMPLATE / "configs").glob("*.cfg"):
            settings = project.settings | language_settings(lang, config.stem)
            _copy(config, configs / config.name, settings)
        for name, docs in project.splits.items():
            write_corpus(docs, assets / CORPUS / f"{name}.spacy")
        if data is None:
            shutil.copytree(TEMPLATE / "assets" / "starter", assets / "starter")
    return project


def _use_arguments_as_entities(docs: list[Doc]) -> None:
    """If relations join the spans of a group, the project's recogniser has to find those."""
    if key := argument_group(docs):
        for doc in docs:
            set_entities(doc, entity_spans(doc, key))


def _copy(source: Path, target: Path, settings: dict[str, Any]) -> None:
    """Copy a config or project file with its comments, replacing each key's literal values."""
    text = source.read_text(encoding="utf-8")
    for key, value in settings.items():
        written = _written(as_setting(value)).replace("\\", "\\\\")
        line = rf"^( *{key}(?: =|:)) (?!\$\{{).*$"
        text, count = re.subn(line, rf"\1 {written}", text, flags=re.MULTILINE)
        assert count, key
    target.write_text(text, encoding="utf-8")


def _written(value: Any) -> str:
    """Write a value as JSON. A schema gets a line for each label, to be edited."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(r'(?<=\]\}), (?=["{])', ",\n    ", text)


def _settings(train: Sequence[Doc]) -> dict[str, Any]:
    survey = survey_corpus(train, blank("xx"), {})
    if survey.of_facts:
        return {"symmetric": symmetric_fact_labels(survey.type_pairs), "schema": _schema(survey)}
    return _reach(train, survey) | {"symmetric": symmetric_labels(train), "schema": _schema(survey)}


def _schema(survey: Survey) -> Any:
    """Describe the types that each label joins, unless the data has no types to tell apart."""
    return write_schema(survey.type_pairs) if len(survey.entity_types) > 1 else {}


def _reach(train: Sequence[Doc], survey: Survey) -> dict[str, int]:
    sentences, tokens = np.percentile(survey.distances, REACHED, axis=0, method="higher").tolist()
    widths = (len(s) for doc in train for rel in get_rels(doc) for s in (rel.head, rel.tail))
    return {
        "max_sentences": sentences,
        "max_tokens": max(32, math.ceil(1.5 * tokens)),
        "max_width": max(100, max(widths)),
    }
