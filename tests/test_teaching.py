"""`distill` and `adapt`."""

import json
import os
import random
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import spacy
import transformers
from filelock import FileLock
from helpers import (
    CORPUS,
    NO_DROPOUT,
    ROOT,
    add_ruler,
    build,
    build_joint,
    cli,
    examples_of,
    gold_docs,
    scores_of,
    train,
    triples,
    with_entities,
)
from spacy.tokens import DocBin

from spacy_rbert import RbertError, Relation, adapt, distill
from spacy_rbert.doc.provenance import set_coverage
from spacy_rbert.doc.relation import mark_symmetric
from spacy_rbert.io.formats.corpus import corpus_bytes

pytestmark = pytest.mark.slow


@pytest.fixture
def student(encoder, tmp_path):
    config = spacy.util.load_config(ROOT / "configs" / "small.cfg")
    config["paths"]["encoder"] = encoder
    config["nlp"]["pipeline"] = ["relation_rbert"]
    del config["components"]["ner"], config["training"]["score_weights"]["rel_e2e_micro_f"]
    settings = config["components"]["relation_rbert"]
    settings["label_smoothing"] = 0.0
    settings["model"] = config.pop("given_entities")
    settings["model"].update(max_encoder_rate=5e-3, max_head_rate=5e-3, mask_rate=0.0)
    config["training"].update(max_epochs=0, max_steps=200, dropout=0.0)
    config["training"]["optimizer"]["learn_rate"]["peak"] = 5e-3
    config.to_disk(tmp_path / "student.cfg", interpolate=False)
    return tmp_path / "student.cfg"


def save(docs, path):
    DocBin(docs=docs, store_user_data=True).to_disk(path)
    return path


def test_a_student_learns_from_unlabelled_text_what_its_training_set_lacks(
    saved, student, tmp_path, capsys
):
    texts, gold = list(CORPUS), gold_docs(spacy.blank("en"))
    held = with_entities(spacy.blank("en"), "Bo works for Zenith .")
    held._.rels = [Relation(*held.ents, "WORKS_FOR")]
    save([held], tmp_path / "test.spacy")
    lines = [*texts[1:], "Nothing here .", "Hi . BO works for Zenith .", "Ada works for Acme ."]
    (tmp_path / "texts.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in lines))
    corpora = {name: save(gold[:1], tmp_path / f"{name}.spacy") for name in ("train", "dev")}
    output = tmp_path / "student"
    result = distill(saved["per_pair"], output, tmp_path / "texts.jsonl", config=student, **corpora)
    assert (result.unlabelled_texts, result.without_pairs, result.held_out) == (5, 1, 2)
    assert result.scores == {"rel_micro_f": 1.0}

    nlp, teacher = spacy.load(output), spacy.load(saved["per_pair"])
    docs = [with_entities(nlp, text) for text in texts]
    assert [triples(doc) for doc in nlp.pipe(docs)] == [sorted(rels) for rels in CORPUS.values()]
    assert nlp.get_pipe("relation_rbert").symmetric == {"RIVAL"}
    taught, own = (np.concatenate(scores_of(model, docs)) for model in (teacher, nlp))
    np.testing.assert_allclose(own, taught, atol=0.5)
    assert not list(tmp_path.glob(".*"))
    printed = capsys.readouterr().out
    assert "REL_MICRO_F" in printed
    for folder in ".partial", ".unfinished":
        assert folder not in printed + (output / "config.cfg").read_text()


KILLED_AT_STEP_3 = """
import os, sys
import spacy
from spacy_rbert.cli import app
from spacy_rbert.workflows import loop

loop.CHECKPOINT_SECONDS = loop.WORK_PER_SAVING = 0

@spacy.registry.callbacks("test.Kill.v1")
def build():
    return lambda nlp, info: info["step"] == 3 and os.environ["KILL"] and os._exit(9)

app(sys.argv[1:])
"""


def test_a_killed_distill_continues_in_a_new_process(encoder, corpus, student, tmp_path):
    train(build(encoder), 0).to_disk(tmp_path / "teacher")  # Unsure, so a pair has many relations.
    config = spacy.util.load_config(student)
    config["training"].update(max_steps=5, before_update={"@callbacks": "test.Kill.v1"})
    config.to_disk(student, interpolate=False)
    output = tmp_path / "out"
    command = [sys.executable, "-c", KILLED_AT_STEP_3, "distill", tmp_path / "teacher", output]
    command += ["--config", student, "--train", corpus, "--dev", corpus]

    def run(**variables):
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    assert run(KILL="yes", PYTHONHASHSEED="1").returncode == 9 and not output.exists()
    assert "Continuing after step 2" in run(KILL="", PYTHONHASHSEED="2").stdout
    assert spacy.load(output).get_pipe("relation_rbert").labels
    assert not list(tmp_path.glob(".*"))


def test_a_corpus_has_the_same_bytes_in_any_order_of_its_labels():
    def stored(labels):
        doc = with_entities(spacy.blank("en"), "Ada works for Acme .")
        set_coverage(doc, dict.fromkeys(labels, 0))
        mark_symmetric(doc, labels)
        return corpus_bytes([doc])

    assert stored(["OWNS", "RIVAL"]) == stored(["RIVAL", "OWNS"])


def test_two_runs_cannot_distill_into_one_folder(model, corpus, student, tmp_path):
    with FileLock(tmp_path / ".out.unfinished/.lock"), pytest.raises(RbertError, match="Another"):
        distill(model, tmp_path / "out", config=student, train=corpus, dev=corpus)


def test_soft_targets_are_learned_as_probabilities(encoder):
    objective = {"@misc": "spacy_rbert.SoftPairs.v1"}
    nlp = build(encoder, model={"transformer_config": NO_DROPOUT}, objective=objective)
    doc = with_entities(nlp, "Ada works for Acme .")
    doc._.rels = [Relation(*doc.ents, "WORKS_FOR", 0.6), Relation(*doc.ents[::-1], "OWNS", 0.1)]
    (pair,) = train(nlp, 100, [doc]).get_pipe("relation_rbert").explain(doc)
    found = [(rel.label, rel.head.text, rel.score) for rel in pair.relations[:2]]
    near = partial(pytest.approx, abs=0.03)
    assert found == [("WORKS_FOR", "Ada", near(0.6)), ("OWNS", "Acme", near(0.1))]


@pytest.fixture
def taught(monkeypatch):
    """The Docs that `distill` would train on. It raises InterruptedError in place of training."""
    found = []

    def stop(config, docs, *args):
        found.extend(docs)
        raise InterruptedError

    monkeypatch.setattr(sys.modules["spacy_rbert.workflows.distill"], "_train", stop)
    return found


def test_the_targets_are_the_teachers_probabilities_and_half_gold(encoder, taught, tmp_path):
    teacher = add_ruler(train(build(encoder, model={"mixed_precision": False}), 0))
    teacher.to_disk(tmp_path / "teacher")
    gold = gold_docs(teacher)
    (tmp_path / "text.txt").write_text("Bo works for Zenith .")
    corpora = {
        "train": save(gold[:1], tmp_path / "a.spacy"),
        "dev": save(gold[1:2], tmp_path / "b.spacy"),
    }
    with pytest.raises(InterruptedError):
        distill(tmp_path / "teacher", tmp_path / "out", tmp_path / "text.txt", **corpora)
    for doc, gold_share in zip(taught, [0.5, 0], strict=True):
        (pair,) = teacher.get_pipe("relation_rbert").explain(doc)
        expected = {(x.label, x.head.start): (1 - gold_share) * x.score for x in pair.relations}
        expected["WORKS_FOR", 0] += gold_share
        assert {(x.label, x.head.start): x.score for x in doc._.rels} == pytest.approx(
            expected, abs=1e-5
        )


def test_distill_suggests_more_text_when_it_had_none(model, corpus, student, tmp_path):
    options = "--config", student, "--train", corpus, "--dev", corpus
    assert "try --variants" in cli("distill", model, tmp_path / "out", *options)


def test_distill_refuses_before_it_trains(model, corpus, student, tmp_path):
    options = {"config": student, "train": corpus, "dev": corpus}
    with pytest.raises(RbertError, match="--train"):
        distill(model, tmp_path / "out", config=student)
    with pytest.raises(RbertError, match="is the input"):
        distill(model, model, overwrite=True, **options)
    with pytest.raises(RbertError, match=r"no masked-word head.* --rewriter .* --variants 0"):
        distill(model, tmp_path / "out", variants=1, **options)
    (tmp_path / "texts.jsonl").write_text('{"text": "Ada"}\n{"body": "Bo"}')
    with pytest.raises(RbertError, match=r"line 2: no text .* --text-field"):
        distill(model, tmp_path / "out", tmp_path / "texts.jsonl", **options)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def sentences(tmp_path):
    rng = random.Random(0)
    lines = [" ".join(rng.choices(list(CORPUS), k=4)) for _ in range(300)]
    (tmp_path / "texts.txt").write_text("\n".join(lines))
    return tmp_path / "texts.txt"


def test_an_adapted_encoder_has_a_lower_loss_and_trains(encoder, sentences, tmp_path):
    result = adapt(encoder, tmp_path / "out", sentences, input_format="lines", rate=3e-3)
    assert result.loss_after < result.loss_before - 1
    assert 0.03 < result.held_out_pieces / result.training_pieces < 0.07
    nlp = train(build(str(tmp_path / "out")), 1)
    assert nlp.get_pipe("relation_rbert").labels
    before, after = (
        transformers.AutoModel.from_pretrained(name).encoder.layer[0].output.dense.weight
        for name in (encoder, tmp_path / "out")
    )
    assert not before.allclose(after)


def test_a_teacher_on_a_language_model_labels_variants_of_the_training_texts(
    encoder, sentences, student, tmp_path
):
    adapt(encoder, tmp_path / "adapted", sentences, epochs=0.1)
    train(build(str(tmp_path / "adapted")), 1).to_disk(tmp_path / "teacher")
    gold = gold_docs(spacy.blank("en"))
    corpora = {
        "train": save(gold, tmp_path / "a.spacy"),
        "dev": save(gold[:1], tmp_path / "b.spacy"),
    }
    result = distill(tmp_path / "teacher", tmp_path / "out", config=student, variants=20, **corpora)
    # Some variants of the dev text come out unchanged.
    assert 0 < result.held_out < 20 and result.variants == 20 * len(gold) - result.held_out

    # A teacher that finds entities does so anew, so a name that was drawn over is no longer one.
    add_ruler(spacy.load(tmp_path / "teacher")).to_disk(tmp_path / "ruled")
    ruled = distill(tmp_path / "ruled", tmp_path / "out2", config=student, variants=20, **corpora)
    assert result.without_pairs == 0 and ruled.without_pairs > 20 and ruled.variants > 0


def test_variants_from_a_teacher_with_no_recogniser_teach_no_entities(
    encoder, sentences, corpus, tmp_path, taught
):
    adapt(encoder, tmp_path / "adapted", sentences, epochs=0.1)
    train(build(encoder), 1).to_disk(tmp_path / "teacher")  # Its own encoder could not write them.
    options = {"train": corpus, "dev": corpus, "variants": 4, "rewriter": tmp_path / "adapted"}
    with pytest.raises(InterruptedError):
        distill(tmp_path / "teacher", tmp_path / "out", **options)
    variants = taught[len(CORPUS) :]
    assert variants and all(doc._.rels for doc in variants)
    nlp = train(build_joint(encoder), 0)
    assert nlp.update(examples_of(nlp, variants), exclude=["relation_rbert"])["ner"] == 0


def test_adapt_reads_all_of_a_long_text_and_measures_on_the_same_masks(
    encoder, sentences, tmp_path
):
    result = adapt(encoder, tmp_path / "out", sentences, epochs=0.1, rate=1e-12)
    assert result.training_pieces + result.held_out_pieces > len(sentences.read_text().split())
    assert result.loss_after == pytest.approx(result.loss_before, abs=1e-5)


def test_adapt_refuses_an_encoder_that_lacks_weights(encoder, sentences, tmp_path):
    deeper = shutil.copytree(encoder, tmp_path / "deeper")
    transformers.AutoConfig.from_pretrained(encoder, num_hidden_layers=3).save_pretrained(deeper)
    with pytest.raises(RbertError, match=r"lacks 16 weights, such as encoder\.layer\.2"):
        adapt(deeper, tmp_path / "out", sentences)
    assert not (tmp_path / "out").exists()


def test_adapt_refusals(encoder, sentences, tmp_path):
    with pytest.raises(RbertError, match="is the input"):
        adapt(encoder, encoder, sentences, overwrite=True)
    with pytest.raises(RbertError, match="exists"):
        adapt(encoder, tmp_path, sentences, overwrite=True)
    with pytest.raises(RbertError, match="Cannot load the encoder"):
        adapt(tmp_path / "no" / "such", tmp_path / "out", sentences)
    sentences.write_text("Ada works for Acme .\n" * 1000)
    with pytest.raises(RbertError, match="has 7 word pieces"):
        adapt(encoder, tmp_path / "out", sentences, input_format="lines")
    sentences.write_bytes("Привет, это длинный русский текст в другой кодировке".encode("cp1251"))
    with pytest.raises(RbertError, match=r"texts\.txt: .* UTF-8"):
        adapt(encoder, tmp_path / "out", sentences)
    assert not (tmp_path / "out").exists()
