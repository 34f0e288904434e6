"""Entities and relations from one shared encoder."""

import copy
import pickle
import shutil

import numpy as np
import pytest
import spacy
import torch
import transformers
from helpers import (
    CORPUS,
    add_ruler,
    build_joint,
    entities,
    examples_of,
    gold_docs,
    save_encoder,
    scores_of,
    train,
    triples,
)
from spacy.tokens import Span
from spacy.training import Example

from spacy_rbert import RbertError, Relation, optimize
from spacy_rbert.models.deberta import skip_unused_distances
from spacy_rbert.training.objectives import GoldPairs

pytestmark = pytest.mark.slow
EXPECTED = [sorted(rels) for rels in CORPUS.values()]


@pytest.fixture(params=["fp32", "int8"])
def folder(request, joint):
    return joint / request.param


def probabilities(nlp):
    return np.concatenate(scores_of(nlp, gold_docs(nlp)))


def test_raw_text_gives_entities_and_relations(folder):
    nlp = spacy.load(folder)
    fresh = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for same in nlp, fresh, pickle.loads(pickle.dumps(nlp)):
        docs = list(same.pipe(["", *CORPUS, " \n"], batch_size=4))
        assert list(map(triples, docs)) == [[], *EXPECTED, []]
        assert list(map(entities, docs[1:-1])) == list(map(entities, gold_docs(nlp)))


def test_the_text_is_encoded_once_in_use_and_in_training(joint, monkeypatch):
    rows, forward = [], transformers.models.bert.modeling_bert.BertEmbeddings.forward

    def counted(self, *args, inputs_embeds, **kwargs):
        rows.append(len(inputs_embeds))
        return forward(self, *args, inputs_embeds=inputs_embeds, **kwargs)

    monkeypatch.setattr(transformers.models.bert.modeling_bert.BertEmbeddings, "forward", counted)
    nlp = spacy.load(joint / "fp32")
    list(nlp.pipe(CORPUS))
    assert sum(rows) == len(CORPUS)
    nlp.update(examples_of(nlp), sgd=nlp.resume_training())
    assert sum(rows) == 2 * len(CORPUS)


def test_an_int8_result_is_the_same_beside_other_texts_of_its_length(joint):
    nlp = spacy.load(joint / "int8")
    texts = [f"{a} works for {b} ." for a in ("Ada", "Bo", "Oslo") for b in ("Acme", "Zenith")]
    together = [doc._.rels for doc in nlp.pipe(texts)]
    assert any(together) and together == [nlp(text)._.rels for text in texts]


def test_the_encoder_is_stored_once(folder, tmp_path):
    spacy.load(folder).to_disk(tmp_path)
    for saved in folder, tmp_path:
        assert [path.parent.name for path in saved.glob("*/encoder")] == ["ner"]


def test_each_component_can_be_sourced_alone_and_saved(folder, tmp_path):
    app = add_ruler(spacy.blank("en"))
    app.add_pipe("relation_rbert", source=spacy.load(folder))
    app.to_disk(tmp_path / "relations")
    for nlp in app, spacy.load(tmp_path / "relations"):
        assert list(map(triples, nlp.pipe(CORPUS))) == EXPECTED
    app = spacy.blank("en")
    app.add_pipe("ner", source=spacy.load(folder))
    app.to_disk(tmp_path / "entities")
    for nlp in app, spacy.load(tmp_path / "entities"):
        assert list(map(entities, nlp.pipe(CORPUS))) == list(map(entities, gold_docs(nlp)))


def test_the_recogniser_can_be_excluded_at_load(folder):
    nlp = add_ruler(spacy.load(folder, exclude=["ner"]))
    assert list(map(triples, nlp.pipe(CORPUS))) == EXPECTED


def test_a_component_between_the_two_may_change_the_tokens(joint):
    nlp = spacy.load(joint / "fp32")
    doc = nlp.get_pipe("ner")(nlp.make_doc("Ada works for Acme ."))
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[1:3])
    assert triples(nlp.get_pipe("relation_rbert")(doc)) == [("Ada", "WORKS_FOR", "Acme")]


@pytest.mark.parametrize("frozen", ["ner", "relation_rbert"])
def test_a_frozen_component_keeps_its_results_while_the_other_learns(joint, frozen, tmp_path):
    def results(nlp):
        found = nlp.get_pipe("ner").predict(map(nlp.make_doc, CORPUS))
        scores = [span.score for spans in found for span in spans]
        return {"ner": scores, "relation_rbert": probabilities(nlp).tolist()}

    nlp = spacy.load(joint / "fp32")
    before, optimizer = results(nlp), nlp.resume_training()
    for _ in range(3):
        nlp.update(examples_of(nlp), sgd=optimizer, exclude=[frozen])
    nlp.to_disk(tmp_path)
    after = results(spacy.load(tmp_path))
    assert {name for name in before if before[name] == after[name]} == {frozen}


def test_entities_nest_if_the_training_data_has_them_so(encoder):
    nlp = build_joint(encoder)
    doc = nlp.make_doc("Acme Oslo employs Ada")
    outer, inner, ada = Span(doc, 0, 2, "ORG"), Span(doc, 1, 2, "GPE"), Span(doc, 3, 4, "PERSON")
    doc.ents, doc.spans["rbert_entities"] = [outer, ada], [outer, inner, ada]
    doc._.rels = [Relation(outer, inner, "BASED_IN"), Relation(ada, outer, "WORKS_FOR")]
    found = train(nlp, 80, [doc])(doc.text)
    assert entities(found) == entities(doc) and triples(found) == triples(doc)
    assert [span.text for span in found.spans["rbert_entities"]] == ["Acme Oslo", "Oslo", "Ada"]


def test_entities_that_the_doc_has_stay_and_are_related(joint):
    nlp = spacy.load(joint / "fp32")
    doc = nlp.make_doc("Ada works for Acme .")
    doc.set_ents([Span(doc, 3, 4, "ORG", kb_id="Q1")], default="missing")
    (rel,) = nlp(doc)._.rels
    assert (rel.head.label_, rel.tail.kb_id_) == ("PERSON", "Q1")


def test_a_sentence_past_the_encoders_limit_has_all_its_entities_judged(folder):
    nlp = spacy.load(folder, config={"components": {"ner": {"threshold": 1e-30}}})
    doc = nlp("Ada works for Acme and " * 40)
    assert all(token.ent_type for token in doc)


def test_the_relations_learn_from_the_recognisers_mistakes(encoder):
    seen = []

    class Watching(GoldPairs):
        def targets(self, item, scheme):
            targets = super().targets(item, scheme)
            for (i, j), target in zip(item.pairs, targets, strict=True):
                seen.append(({item.spans[i].text, item.spans[j].text}, target.argmax()))
            return targets

    spacy.registry.misc.register("test.Watching.v1", func=Watching)
    for rate in 0.0, 1.0:
        nlp = build_joint(encoder, mistake_rate=rate, objective={"@misc": "test.Watching.v1"})
        nlp.get_pipe("ner").cfg["threshold"] = 1e-9
        train(nlp, 1, gold_docs(nlp)[:1])
        wrong = [target for texts, target in seen if texts != {"Ada", "Acme"}]
        assert set(wrong) == ({0} if rate else set())


def test_gold_that_the_tokenizer_cannot_spell_still_trains(encoder):
    nlp = build_joint(encoder)
    gold = spacy.tokens.Doc(nlp.vocab, ["Ada", "joined", "Acme."], ents=["B-PERSON", "O", "B-ORG"])
    gold._.rels = [Relation(*gold.ents, "WORKS_FOR")]
    examples = [Example(nlp.make_doc(gold.text), gold)]
    nlp.initialize(lambda: examples)
    assert all(loss > 0 for loss in nlp.update(examples).values())


@pytest.mark.parametrize("family", ["roberta", "distilbert", "deberta-v2", "albert", "electra"])
def test_other_encoders_train_save_and_become_int8(family, corpus, tmp_path):
    nlp = train(build_joint(save_encoder(tmp_path / "encoder", family)), 5)
    nlp.to_disk(tmp_path / "fp32")
    loaded = probabilities(spacy.load(tmp_path / "fp32"))
    np.testing.assert_allclose(loaded, probabilities(nlp), atol=1e-6)
    if family == "deberta-v2":  # The others are exported in test_optimize.py, or laid out as BERT.
        optimize(tmp_path / "fp32", tmp_path / "int8", dev=corpus, max_loss=100)
        small = probabilities(spacy.load(tmp_path / "int8"))
        np.testing.assert_allclose(small, probabilities(nlp), atol=0.02)


@pytest.mark.parametrize("length", [1, 7, 16, 17, 60])
def test_deberta_gives_the_same_states_without_its_unused_distances(length, tmp_path):
    folder = save_encoder(tmp_path, "deberta-v2")
    stock = transformers.AutoModel.from_pretrained(folder)
    for parameter in stock.parameters():
        torch.nn.init.normal_(parameter, std=0.3)  # Large enough for the positions to matter.
    skip_unused_distances(ours := copy.deepcopy(stock))
    ids = torch.randint(50, (2, length))
    torch.testing.assert_close(ours(ids)[0], stock(ids)[0])


@pytest.mark.parametrize("name", ["ner/encoder", "ner/model", "ner/cfg", "relation_rbert/model"])
@pytest.mark.parametrize("damage", ["cut short", "changed", "gone"])
def test_a_damaged_file_is_named(folder, tmp_path, name, damage):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    data = bytearray((tmp_path / name).read_bytes())
    data[len(data) // 2 if name != "ner/cfg" else 0] ^= 1
    (tmp_path / name).write_bytes(data if damage == "changed" else data[: len(data) // 2])
    if damage == "gone":
        (tmp_path / name).unlink()
    with pytest.raises(RbertError, match=f"{name} is damaged or missing"):
        spacy.load(tmp_path)


def test_parts_combine_and_a_misfit_is_refused(encoder):
    def model(reducer):
        return {
            "@architectures": "spacy_rbert.RelationModel.v1",
            "encoder": {"@layers": "spacy_rbert.PerPairEncoder.v1", "name": encoder},
            "reducer": {"@layers": f"spacy_rbert.{reducer}.v1"},
            "scorer": {"@layers": "spacy_rbert.LinearScorer.v1"},
        }

    found = []
    for config in model("RBertReducer"), {"name": encoder}, model("GapReducer"):
        nlp = spacy.blank("en")
        nlp.add_pipe("relation_rbert", config={"model": config})
        found.append(probabilities(train(nlp, 2)).tolist())
    assert found[0] == found[1] != found[2]
    with pytest.raises(RbertError, match="Choose a reducer"):
        spacy.blank("en").add_pipe("relation_rbert", config={"model": model("SpanReducer")})
