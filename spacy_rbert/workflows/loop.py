"""Running spaCy's training steps so that they show the time left, and can be stopped."""

import hashlib
import io
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import Example, loop
from spacy.util import registry, resolve_dot_names
from thinc.api import Optimizer, fix_random_seed
from tqdm import tqdm

from ..errors import require
from ..files import files_in, staged
from ..progress import Progress
from ..training.scoring import AGREEMENT

BEST, LAST = "model-best", "model-last"
_STATE = "training.json"

CHECKPOINT_SECONDS = 60
"""The most work that a kill loses, unless saving is slow."""
WORK_PER_SAVING = 20
"""Training goes on for at least this many times as long as the last checkpoint took to save."""
EVALUATION_COST = 0.6
"""The time that scoring a dev text takes, as a share of that of training on one."""
SETTLING_STEPS = 20
"""A checkpoint holds no optimizer, so the rate rises again over this many steps."""


@dataclass
class State:
    """How far a run has come. It is saved inside the checkpoint, so the two always agree."""

    run: str
    """A digest of the config and the corpora."""
    steps: int = 0
    best_step: int = 0
    best: dict[str, Any] = field(default_factory=dict)
    """The dev scores at that step."""
    best_score: float = -1.0


class Trainer:
    def __init__(self, nlp: Language, folder: Path) -> None:
        self.nlp, self.folder = nlp, folder
        config = nlp.config.interpolate()
        if config["training"]["seed"] is not None:
            fix_random_seed(config["training"]["seed"])
        self.settings = registry.resolve(config["training"], schema=ConfigSchemaTraining)
        names = self.settings["train_corpus"], self.settings["dev_corpus"]
        self.train_corpus, self.dev_corpus = resolve_dot_names(config, list(names))
        self.optimizer: Optimizer = self.settings["optimizer"]
        self.state = State(_digest(nlp))
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS

    def resume(self) -> None:
        """Take up the checkpoint of a stopped run, if that had the same config and corpora."""
        file = self.folder / LAST / _STATE
        saved: Any = srsly.read_json(file) if file.is_file() else {}
        if saved.get("run") == self.state.run:
            self.state = State(**saved)
            self.nlp.from_disk(self.folder / LAST)
            tqdm.write(f"Continuing after step {self.state.steps - 1}, from {file.parent}")
            return
        if saved:
            tqdm.write("The config or corpus has changed since the stopped run. Starting again.")
        for name in BEST, LAST:
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def run(self) -> None:
        """Train to the end. The folder then has the best checkpoint and the last."""
        settings, first = self.settings, self.state.steps
        limit, frequency = settings["max_steps"], settings["eval_frequency"]
        columns = [name for name, weight in settings["score_weights"].items() if weight is not None]
        if any(name.startswith(AGREEMENT) for name in columns):  # The table cuts these short.
            tqdm.write(f"The score columns are {' and '.join(columns)}.")
        with self.nlp.select_pipes(disable=settings["frozen_components"]):
            log, close_log = settings["logger"](self.nlp, _BesideBar(), sys.stderr)
        steps, evaluation = self._work()
        total = steps + evaluation * max(1, steps // frequency)
        losses: dict[str, float] = {}
        info: dict[str, Any] = {}
        with Progress("Training", total, total * min(1, first / steps)) as progress:
            for info in self._steps(losses):
                step = info["step"]
                self.state.steps = step + 1
                progress.advance(1)
                if step and not step % frequency:
                    log(self._evaluate(info))
                    losses.clear()
                    progress.advance(evaluation)
                    if 0 < settings["patience"] <= step - self.state.best_step:
                        break
                else:
                    log(None)
                if 0 < limit <= step:
                    break
                if time.monotonic() >= self._next_save:
                    self._checkpoint()
            if losses or not info:
                log(self._evaluate(info | {"losses": losses}))
        close_log()
        self._save(LAST)

    def _steps(self, losses: dict[str, float]) -> Iterator[dict[str, Any]]:
        """Take spaCy's steps from where the run stands, adding up their losses."""
        settings, optimizer, first = self.settings, self.optimizer, self.state.steps
        batches = loop.create_train_batches(
            self.nlp, self.train_corpus, settings["batcher"], settings["max_epochs"]
        )
        for _ in range(first):
            optimizer.step_schedules()
        steps = loop.train_while_improving(
            self.nlp,
            optimizer,
            _settling(islice(batches, first, None), optimizer) if first else batches,
            lambda: (0.0, {}),  # We evaluate, and not before the model has learned anything.
            dropout=settings["dropout"],
            eval_frequency=sys.maxsize,
            accumulate_gradient=settings["accumulate_gradient"],
            patience=0,
            max_steps=0,
            exclude=settings["frozen_components"],
            annotating_components=settings["annotating_components"],
            before_update=self._before_update,
        )
        for _, info, _ in steps:
            for name, loss in info["losses"].items():
                losses[name] = losses.get(name, 0.0) + loss
            info["losses"].clear()
            yield info | {"step": first + info["step"], "losses": losses}

    def _before_update(self, nlp: Language, info: dict[str, Any]) -> None:
        if callback := self.settings["before_update"]:
            callback(nlp, info | {"step": self.state.steps})

    def _work(self) -> tuple[int, float]:
        """Estimate the number of steps, and how many of them an evaluation is worth."""
        settings = self.settings
        sample = list(islice(self.train_corpus(self.nlp), 500))
        batches = list(settings["batcher"](sample))
        require(batches, "The training corpus is empty. Check paths.train.")
        per_step = max(1.0, _words(sample) / len(batches))
        steps = settings["max_steps"] or sys.maxsize
        if settings["max_epochs"] > 0:
            per_epoch = _words(self.train_corpus(self.nlp)) / per_step
            steps = min(steps, max(1, round(settings["max_epochs"] * per_epoch)))
        return steps, EVALUATION_COST * _words(self.dev_corpus(self.nlp)) / per_step

    def _evaluate(self, info: dict[str, Any]) -> dict[str, Any]:
        weights = self.settings["score_weights"]
        with self.nlp.use_params(self.optimizer.averages):
            score, scores = loop.create_evaluation_callback(self.nlp, self.dev_corpus, weights)()
        performance = {name: scores[name] for name in weights if name in scores}
        performance |= {f"{name}_loss": loss for name, loss in info["losses"].items()}
        self.nlp.meta["performance"] = performance
        if score >= self.state.best_score:
            self.state.best_step, self.state.best_score = self.state.steps - 1, float(score)
            self.state.best = performance
            self._save(BEST)
        return info | {"score": score, "other_scores": scores}

    def _checkpoint(self) -> None:
        started = time.monotonic()
        self._save(LAST, self.state)
        took = time.monotonic() - started
        self._next_save = time.monotonic() + max(CHECKPOINT_SECONDS, WORK_PER_SAVING * took)

    def _save(self, name: str, state: State | None = None) -> None:
        finish = loop.create_before_to_disk_callback(self.settings["before_to_disk"])
        with staged(self.folder / name) as draft, self.nlp.use_params(self.optimizer.averages):
            finish(self.nlp).to_disk(draft)
            if state:
                srsly.write_json(draft / _STATE, asdict(state))


def _settling(batches: Iterable[Any], optimizer: Optimizer) -> Iterator[Any]:
    """Lower the optimizer's rate for each of the first batches, before it is used."""
    constant = None if "learn_rate" in optimizer.schedules else optimizer.learn_rate
    for number, batch in enumerate(batches, 1):
        if number <= SETTLING_STEPS:
            optimizer.learn_rate = (constant or optimizer.learn_rate) * number / SETTLING_STEPS
        yield batch


def _words(examples: Iterable[Example]) -> int:
    return sum(len(example.reference) for example in examples)


def _digest(nlp: Language) -> str:
    digest = hashlib.sha256(nlp.config.to_bytes())
    for split in "train", "dev":
        path = nlp.config.interpolate()["paths"].get(split)
        for file in files_in(Path(path)) if path else ():
            digest.update(file.read_bytes())
    return digest.hexdigest()


class _BesideBar(io.StringIO):
    """Prints the logger's table without breaking the progress bar."""

    def write(self, text: str) -> int:
        tqdm.write(text, end="")
        sys.stdout.flush()
        return len(text)
