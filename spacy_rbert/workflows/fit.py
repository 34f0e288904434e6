"""Training a pipeline, choosing the checkpoint to ship, and putting it in place."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy.training.initialize import init_nlp
from thinc.api import Config

from ..files import locked
from ..models.runtime.devices import use_gpu
from ..training.scoring import count_gold, is_agreement, noise
from .loop import BEST, LAST, Trainer

RESULTS = BEST, "model-int8", "metrics.json", "metrics-int8.json", "report.html"
"""A trained pipeline, and what the project makes from it."""


@dataclass
class Choice:
    """The dev scores of the best checkpoint and the last, and how far chance alone moves them."""

    best: float
    last: float
    noise: float
    gold: int
    """How many relations or facts the dev set has."""
    is_agreement: bool
    """Whether those are a teacher's or a table's, and not gold."""

    @property
    def ships_last(self) -> bool:
        return self.best - self.last <= self.noise


def fit(config: Config, output: Path, gpu_id: int = -1) -> Choice:
    """Train into `output`. Its earlier results stay until the new pipeline is whole, and then
    move together to `previous`. A run that was stopped continues from `unfinished`."""
    work = output / "unfinished"
    with locked(output / ".lock", output):
        work.mkdir(exist_ok=True)
        choice = train(config, work, gpu_id)
        _set_aside(output)
        shutil.rmtree(output / LAST, ignore_errors=True)
        for name in BEST, LAST:
            os.replace(work / name, output / name)
        shutil.rmtree(work)
    return choice


def _set_aside(output: Path) -> None:
    if not (output / BEST).exists():
        return
    previous = output / "previous"
    shutil.rmtree(previous, ignore_errors=True)
    previous.mkdir()
    for name in RESULTS:
        if (output / name).exists():
            os.replace(output / name, previous / name)


def train(config: Config, folder: Path, gpu_id: int) -> Choice:
    """Write `model-last`, and as `model-best` the checkpoint to ship.

    That is the last one, unless an earlier one beat it by more than the dev set's noise.
    """
    use_gpu(gpu_id)
    nlp = init_nlp(config, use_gpu=gpu_id)
    trainer = Trainer(nlp, folder)
    trainer.resume()
    trainer.run()
    weights = nlp.config["training"]["score_weights"]
    choice = compare_checkpoints(trainer.state.best, nlp.meta["performance"], weights)
    if choice.ships_last:
        shutil.rmtree(folder / BEST)
        shutil.copytree(folder / LAST, folder / BEST)
    return choice


def compare_checkpoints(
    best: dict[str, Any], last: dict[str, Any], weights: dict[str, float | None]
) -> Choice:
    """Weigh two checkpoints' dev scores as spaCy does."""
    used = {name: weight for name, weight in weights.items() if weight}
    high, low = (
        sum(weight * (scores.get(name) or 0) for name, weight in used.items())
        / (sum(used.values()) or 1)
        for scores in (best, last)
    )
    gold = count_gold(last)
    return Choice(high, low, noise((high + low) / 2, gold), gold, is_agreement(last))
