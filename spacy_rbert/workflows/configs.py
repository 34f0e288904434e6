"""The project files that come with the package, and fitting a config to a corpus."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy.tokens import Doc
from spacy.util import load_config
from thinc.api import Config

from ..errors import require
from ..training.batchers import count_sentences

_PACKAGE = Path(__file__).parent.parent
# setup.py copies the project files into a wheel. In a checkout they lie beside the package.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent

MULTILINGUAL: dict[str, dict[str, Any]] = {
    # Twice the layers, so half the steps for the same wait.
    "small": {
        "encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "max_epochs": 7,
        "max_steps": 1050,
    },
    "base": {"encoder": "FacebookAI/xlm-roberta-base"},
    "paper": {"encoder": "google-bert/bert-base-multilingual-cased"},
}
"""What each config changes for a language other than English."""

_CHINESE_BERT = {"encoder": "google-bert/bert-base-chinese"}
CHINESE: dict[str, dict[str, Any]] = {
    "small": _CHINESE_BERT | {"max_epochs": 4, "max_steps": 600},
    "base": _CHINESE_BERT,
    "paper": _CHINESE_BERT,
}
"""The same for Chinese, where the small multilingual encoder is well behind this one."""

MIN_EPOCHS = 3
MIN_STEPS = 100
EVALUATIONS = 5


def language_settings(lang: str, config: str) -> dict[str, Any]:
    """Give what one of the packaged configs changes for a language."""
    return {} if lang == "en" else (CHINESE if lang == "zh" else MULTILINGUAL)[config]


def read_config(path: Path) -> Config:
    require(path.is_file(), f"{path} does not exist. Name a file in configs/.")
    return load_config(path)


def fit_config(config: Config, train: Sequence[Doc]) -> None:
    """Fit the pipeline and the length of training to a corpus, in place."""
    _fit_pipeline(config, train)
    _fit_length(config, train)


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
