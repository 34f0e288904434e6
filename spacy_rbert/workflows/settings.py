"""The config values that `init` takes from a user's data, and writing them into a config."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from spacy.tokens import Doc

from ..doc.relation import get_rels
from ..doc.schema import write_schema
from ..io.formats.convert import blank
from ..pipeline.escaping import as_setting
from ..pipeline.factories import survey_corpus
from ..training.survey import Survey
from .symmetry import symmetric_fact_labels, symmetric_labels

REACHED = 99
"""The percentage of training relations that each distance setting must reach."""


def copy_config(source: Path, target: Path, settings: dict[str, Any]) -> None:
    """Copy a config with its comments, replacing each key's literal values."""
    text = source.read_text(encoding="utf-8")
    for key, value in settings.items():
        written = _written(as_setting(value)).replace("\\", "\\\\")
        line = rf"^( *{key} =) (?!\$\{{).*$"
        text, count = re.subn(line, rf"\1 {written}", text, flags=re.MULTILINE)
        assert count, key
    target.write_text(text, encoding="utf-8")


def _written(value: Any) -> str:
    """Write a value as JSON. A schema gets a line for each label, to be edited."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(r'(?<=\]\}), (?=["{])', ",\n    ", text)


def settings_for(train: Sequence[Doc]) -> dict[str, Any]:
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
