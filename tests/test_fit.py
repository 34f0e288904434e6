"""`fit`: which checkpoint ships, and what happens to earlier results."""

import json
import re

import pytest
import spacy
from helpers import ROOT, cli, with_entities

from spacy_rbert import progress
from spacy_rbert.workflows import loop
from spacy_rbert.workflows.fit import compare_checkpoints

pytestmark = pytest.mark.slow


@pytest.fixture
def fit(encoder, corpus, tmp_path):
    def run(*more, status=0, **training):
        config = spacy.util.load_config(ROOT / "configs" / "small.cfg")
        config["paths"].update(encoder=encoder, train=str(corpus), dev=str(corpus))
        config["training"].update(max_epochs=0, max_steps=4, eval_frequency=2, **training)
        config.to_disk(tmp_path / "config.cfg", interpolate=False)
        return cli("fit", tmp_path / "config.cfg", tmp_path / "run", *more, status=status)

    return run


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@spacy.registry.callbacks("test.Interrupt.v1")
def build_interrupt():
    def interrupt(nlp, info):
        if info["step"] == 3:
            raise KeyboardInterrupt

    return interrupt


def test_finished_results_stay_until_new_ones_are_whole(fit, tmp_path):
    run = tmp_path / "run"
    fit()
    (run / "metrics.json").write_text("{}")
    first = contents(run / "model-best")
    fit("--system.seed", 1, before_update={"@callbacks": "test.Interrupt.v1"}, status=130)
    assert contents(run / "model-best") == first and (run / "metrics.json").exists()
    fit("--system.seed", 1)
    assert contents(run / "previous" / "model-best") == first != contents(run / "model-best")
    assert (run / "previous" / "metrics.json").exists() and not (run / "metrics.json").exists()
    assert not (run / "unfinished").exists()


STEPS = []


@spacy.registry.callbacks("test.Watch.v1")
def build_watch():
    def watch(nlp, info):
        (pair,) = nlp.get_pipe("relation_rbert").explain(with_entities(nlp, "Ada met Acme"))
        STEPS.append((info["step"], pair.no_relation))
        if len(STEPS) == 4:
            raise KeyboardInterrupt

    return watch


@pytest.mark.parametrize("seed", [0, 1])
def test_a_stopped_run_continues_unless_its_config_changed(fit, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "WORK_PER_SAVING", 0)
    STEPS.clear()
    watch = {"@callbacks": "test.Watch.v1"}
    fit("--system.seed", 0, before_update=watch, status=130)
    printed = fit("--system.seed", seed, before_update=watch)
    steps, weights = zip(*STEPS, strict=True)
    if seed:
        assert "Starting again" in printed and steps == (0, 1, 2, 3, 0, 1, 2, 3, 4)
    else:
        assert "Continuing" in printed and steps == (0, 1, 2, 3, 3, 4)
        assert weights[2] != weights[3] == weights[4] != weights[5]
    assert not list((tmp_path / "run").rglob("training.json"))


def test_a_log_shows_the_time_left(fit, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_REPORT", 0)
    assert re.search(r"Training: \d+% done, about \d+ s left", fit())


@pytest.mark.parametrize(
    ("best", "last", "gold", "ships_last"),
    [
        (0.8534, 0.8533, 650, True),
        (0.85, 0.80, 650, False),
        (0.85, 0.80, 40, True),
        (1.0, 0.8, 5, True),
        (0.9, 0.3, 40, False),
    ],
)
def test_an_earlier_checkpoint_must_lead_by_more_than_the_noise(best, last, gold, ships_last):
    scores = ({"rel_micro_f": f, "rel_per_type": {"R": {"support": gold}}} for f in (best, last))
    assert compare_checkpoints(*scores, {"rel_micro_f": 1.0}).ships_last == ships_last


@spacy.registry.scorers("test.Falling.v1")
def build_falling(step: float):
    calls = []

    def score(examples, prefix, **kwargs):
        calls.append(prefix)
        value = 0.9 - step * calls.count(prefix)
        return {f"{prefix}_micro_f": value, f"{prefix}_per_type": {"R": {"support": 500}}}

    return score


@pytest.mark.parametrize(("step", "shipped"), [(0.001, "last"), (0.2, "best")])
def test_model_best_is_the_chosen_checkpoint(fit, tmp_path, step, shipped):
    scorer = json.dumps({"@scorers": "test.Falling.v1", "step": step})
    assert f"the {shipped} checkpoint" in fit("--components.relation_rbert.scorer", scorer)
    best, last = (contents(tmp_path / "run" / name) for name in ("model-best", "model-last"))
    assert (best == last) == (shipped == "last")
