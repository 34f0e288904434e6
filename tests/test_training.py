import random
import shutil
from collections import Counter

import numpy as np
import pytest
import spacy
import torch
from helpers import (
    NO_DROPOUT,
    PER_PAIR,
    SINGLE_PASS,
    build,
    examples_of,
    gold_docs,
    save_encoder,
    scores_of,
    train,
    triples,
    with_entities,
)
from spacy.tokens import DocBin, Span
from spacy.training import Example
from transformers import AutoModel, AutoTokenizer

from spacy_rbert import RbertError, Relation


def test_a_plain_loop_with_the_default_optimizer_learns(encoder):
    nlp = build(encoder, PER_PAIR)
    examples = examples_of(nlp)
    nlp.initialize(lambda: examples)
    losses = [nlp.update(examples)["relation_rbert"] for _ in range(60)]
    assert losses[-1] < 0.75 * losses[0]


@pytest.mark.parametrize("family", ["roberta", "distilbert", "modernbert", "xlm-roberta"])
def test_other_encoders_train_save_and_read_up_to_their_limit(family, tmp_path):
    nlp = train(build(save_encoder(tmp_path / "encoder", family)), 2)
    nlp.to_disk(tmp_path / "pipeline")
    docs = [with_entities(nlp, "Ada " + "and " * n + "Acme") for n in (1, 64)]
    reloaded = [scores_of(spacy.load(tmp_path / "pipeline"), [doc])[0] for doc in docs]
    np.testing.assert_allclose(reloaded, scores_of(nlp, docs), atol=1e-6)


def test_a_half_precision_checkpoint_trains(encoder, tmp_path):
    shutil.copytree(encoder, tmp_path, dirs_exist_ok=True)
    AutoModel.from_pretrained(encoder).half().save_pretrained(tmp_path)
    nlp = train(build(str(tmp_path)), 2)
    assert np.isfinite(scores_of(nlp, gold_docs(nlp))[0]).all()


def test_a_missing_encoder_or_tokenizer_is_an_error(encoder, tmp_path):
    with pytest.raises(RbertError, match="Cannot load the encoder"):
        train(build(str(tmp_path)), 0)
    AutoModel.from_pretrained(encoder).save_pretrained(tmp_path)
    with pytest.raises(RbertError, match="no tokenizer files"):
        train(build(str(tmp_path)), 0)


def test_an_encoder_may_lack_its_pooler_but_no_other_weights(encoder, tmp_path):
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path)
    AutoModel.from_pretrained(encoder, add_pooling_layer=False).save_pretrained(tmp_path)
    assert train(build(str(tmp_path)), 0).get_pipe("relation_rbert").labels
    deeper = {"transformer_config": {"num_hidden_layers": 3}}
    with pytest.raises(RbertError, match=r"lacks 16 weights, such as encoder\.layer\.2"):
        train(build(str(tmp_path), model=deeper), 0)


@pytest.mark.parametrize("architecture", [PER_PAIR, SINGLE_PASS])
def test_a_small_piece_budget_learns_the_same(encoder, architecture):
    found = []
    for budget in 8, 2048:
        model = {"batch_pieces": budget, "mixed_precision": False, "transformer_config": NO_DROPOUT}
        nlp = build(encoder, architecture, model)
        found.append(np.concatenate(scores_of(train(nlp, 3), gold_docs(nlp))))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_nested_spans_from_a_group_are_learned(encoder):
    nlp = build(encoder, model={"max_head_rate": 5e-3}, spans_key="sc")
    doc = nlp.make_doc("Acme Oslo employs Ada")
    outer, inner, ada = Span(doc, 0, 2, "ORG"), Span(doc, 1, 2, "GPE"), Span(doc, 3, 4, "PERSON")
    doc.spans["sc"] = [ada, inner, outer]
    doc._.rels = [Relation(outer, inner, "BASED_IN"), Relation(ada, outer, "WORKS_FOR")]
    assert triples(train(nlp, 40, [doc])(doc.copy())) == triples(doc)


def test_a_corpus_that_lost_its_relations_names_the_causes(encoder):
    nlp = build(encoder)
    docs = list(DocBin(docs=gold_docs(nlp)).get_docs(nlp.vocab))
    with pytest.raises(RbertError, match="store_user_data=True"):
        train(nlp, 0, docs)


def test_unreachable_and_unannotated_gold_is_reported(encoder, capsys):
    nlp = build(encoder, suggester={"max_tokens": 2})
    train(nlp, 1, [*gold_docs(nlp), with_entities(nlp, "Ada met Bo")])
    printed = " ".join(capsys.readouterr().out.split())
    assert "3 of 7 gold relations" in printed and "no relation annotation: 1" in printed
    with pytest.raises(RbertError, match="No gold relation"):
        train(build(encoder, spans_key="typo"), 0)


def test_labels_come_from_initialize_and_from_later_examples(encoder):
    nlp = build(encoder)
    pipe = nlp.get_pipe("relation_rbert")
    assert [pipe.add_label("EXTRA"), pipe.add_label("EXTRA")] == [1, 0]
    train(nlp, 0, gold_docs(nlp)[:1])
    assert pipe.labels == ("EXTRA", "WORKS_FOR")
    nlp.update(examples_of(nlp))
    assert pipe.labels == ("BASED_IN", "EXTRA", "FOUNDED", "RIVAL", "WORKS_FOR")
    other = build(encoder).get_pipe("relation_rbert")
    other.initialize(lambda: examples_of(nlp), labels=pipe.label_data)
    assert other.labels == pipe.labels
    with pytest.raises(RbertError, match="symmetric names"):
        train(build(encoder, symmetric=["RIVALS"]), 0)


def test_a_loaded_pipeline_resumes_training_unless_it_is_int8(saved):
    nlp = spacy.load(saved["single_pass"])
    doc, optimizer = gold_docs(nlp)[0], nlp.resume_training()
    assert triples(nlp(doc.text)) == [("Ada", "WORKS_FOR", "Acme")]
    doc._.rels, optimizer.learn_rate = [Relation(*doc.ents, "FOUNDED")], 5e-3
    for _ in range(30):
        nlp.update(examples_of(nlp, [doc]), sgd=optimizer)
    assert triples(nlp(doc.text)) == [("Ada", "FOUNDED", "Acme")]
    with pytest.raises(RbertError, match="already int8"):
        spacy.load(saved["single_pass_int8"]).update(examples_of(nlp))


def test_the_batcher_groups_by_length_and_loses_nothing(encoder):
    nlp = spacy.blank("en")
    texts = [text + " and" * n for n in (0, 30) for text in ["Ada"] * 8]
    examples = [Example(nlp(text), nlp(text)) for text in random.sample(texts, len(texts))]
    batcher = spacy.registry.batchers.get("spacy_rbert.LengthBatcher.v1")(size=8, encoder=encoder)
    assert sorted([eg.text for eg in batch] for batch in batcher(examples)) == [
        texts[:8],
        texts[8:],
    ]


def test_the_schedule_rises_falls_and_is_never_zero():
    make = spacy.registry.schedules.get("spacy_rbert.LinearSchedule.v1")
    schedule = make(peak=1.0, steps=5, warmup=0.4)
    assert [next(schedule) for _ in range(6)] == [0.5, 1, 0.75, 0.5, 0.25, 0.25]


def test_layer_decay_slows_the_lower_layers(encoder):
    nlp = train(build(encoder, model={"layer_decay": 0.5, "max_encoder_rate": 1e-3}), 1)
    trained = nlp.get_pipe("relation_rbert").model.shims[0].trainable.network.transformer
    before = AutoModel.from_pretrained(encoder).state_dict()
    names = "embeddings.LayerNorm.bias", *(f"encoder.layer.{n}.output.dense.bias" for n in (0, 1))
    moved = [(trained.state_dict()[name] - before[name]).abs().max().item() for name in names]
    assert moved == pytest.approx([2.5e-4, 5e-4, 1e-3], rel=0.01)  # Adam's first step is its rate.


def test_masking_and_smoothing_act_in_training_alone(encoder):
    def first_loss_and_scores(model, **config):
        nlp = train(build(encoder, model=model | {"transformer_config": NO_DROPOUT}, **config), 0)
        scores = np.concatenate(scores_of(nlp, gold_docs(nlp))).tolist()
        return nlp.update(examples_of(nlp))["relation_rbert"], scores

    plain, *others = [
        first_loss_and_scores({}),
        first_loss_and_scores({"mask_rate": 0.5}),
        first_loss_and_scores({}, label_smoothing=0.5),
    ]
    assert all(loss != plain[0] and scores == plain[1] for loss, scores in others)


def test_training_hides_one_entity_type_in_ten(encoder):
    nlp = train(build(encoder, model={"transformer_config": NO_DROPOUT}), 0)
    extractor, examples = nlp.get_pipe("relation_rbert"), examples_of(nlp)[:1]
    losses = Counter(extractor.update(examples)["relation_rbert"] for _ in range(100))
    # Each of the two entities has its type or not.
    assert 3 <= len(losses) <= 4 and max(losses.values()) == pytest.approx(81, abs=12)


@pytest.mark.parametrize("has_instructions", [True, False])
def test_bfloat16_is_for_training_on_processors_that_have_it(
    encoder, monkeypatch, has_instructions
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_instructions})
    losses, scores = [], []
    for mixed in True, False:
        model = {"mixed_precision": mixed, "transformer_config": NO_DROPOUT}
        nlp = train(build(encoder, model=model), 0)
        scores.append(np.concatenate(scores_of(nlp, gold_docs(nlp))).tolist())
        losses.append(nlp.update(examples_of(nlp))["relation_rbert"])
    assert scores[0] == scores[1]
    assert losses[0] == pytest.approx(losses[1], abs=0.01)
    assert (losses[0] != losses[1]) == has_instructions
