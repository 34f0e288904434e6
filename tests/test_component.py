import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution

import numpy as np
import pytest
import spacy
from helpers import (
    CORPUS,
    PER_PAIR,
    ROOT,
    add_ruler,
    build,
    examples_of,
    gold_docs,
    python,
    scores_of,
    train,
    triples,
    with_entities,
)
from spacy.cli.evaluate import evaluate
from spacy.cli.find_threshold import find_threshold
from spacy.tokens import Span
from spacy.training import Example

from spacy_rbert import RbertError, Relation

EXPECTED = [sorted(rels) for rels in CORPUS.values()]


def test_it_learns_directions_negatives_and_several_labels_for_a_pair(any_nlp):
    docs = list(any_nlp.pipe(CORPUS))
    assert list(map(triples, docs)) == EXPECTED
    assert all(type(rel.score) is float and 0.5 < rel.score <= 1 for d in docs for rel in d._.rels)
    assert any_nlp.get_pipe("relation_rbert").labels == (
        "BASED_IN",
        "FOUNDED",
        "RIVAL",
        "WORKS_FOR",
    )


@pytest.mark.parametrize("text", ["", " \n", "Ada", "Nobody here."])
def test_text_with_no_pair_never_reaches_the_encoder(nlp, text):
    nlp.get_pipe("relation_rbert").model = None
    doc = nlp(text)
    assert doc._.rels == () and doc._.rels_annotated


def test_a_result_does_not_depend_on_its_batch_or_on_threads(any_nlp):
    docs = [with_entities(any_nlp, text) for text in CORPUS] * 8
    together = scores_of(any_nlp, docs)
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda doc: scores_of(any_nlp, [doc])[0], docs)
    np.testing.assert_allclose(np.concatenate(list(alone)), np.concatenate(together), atol=1e-6)


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.slow
def test_a_new_process_loads_offline_and_runs_several_workers(
    saved, joint, method, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = tmp_path / "run.py"
    script.write_text(
        f"""
import multiprocessing, spacy, sys, torch
if __name__ == "__main__":
    multiprocessing.set_start_method({method!r})
    torch.set_num_threads(2)
    torch.randn(1000, 1000).exp().sum()  # Starts OpenMP's threads, which a fork loses.
    for path in sys.argv[1:]:
        nlp, texts = spacy.load(path), {list(CORPUS)!r} * 100
        alone, shared = (
            [[(r.head.text, r.label, r.tail.text) for r in doc._.rels]
             for doc in nlp.pipe(texts, n_process=n, batch_size=300)]
            for n in (1, 2)
        )
        print(alone == shared, sum(map(len, shared)))
"""
    )
    assert python(script, saved["per_pair"], joint / "int8") == "True 700\n" * 2


def test_bytes_and_pickle(any_nlp):
    any_nlp("Ada works for Acme .")
    fresh = spacy.util.load_model_from_config(any_nlp.config).from_bytes(any_nlp.to_bytes())
    for copy in fresh, pickle.loads(pickle.dumps(any_nlp)):
        docs = copy.get_pipe("relation_rbert").pipe(with_entities(copy, text) for text in CORPUS)
        assert list(map(triples, docs)) == EXPECTED


def test_a_saved_pipeline_needs_no_encoder_folder(model):
    nlp = spacy.load(model, config={"components.relation_rbert.model.name": "nowhere"})
    assert list(map(triples, nlp.pipe(CORPUS))) == EXPECTED


def test_a_later_format_is_refused(nlp, tmp_path):
    nlp.to_disk(tmp_path)
    labels = tmp_path / "relation_rbert" / "labels.json"
    labels.write_text(labels.read_text().replace('"format_version":2', '"format_version":3'))
    with pytest.raises(RbertError, match=r"format 3.*Upgrade"):
        spacy.load(tmp_path)


def test_source_behind_another_recogniser(nlp):
    app = add_ruler(spacy.blank("en"))
    app.add_pipe("relation_rbert", source=nlp)
    assert list(map(triples, app.pipe(CORPUS))) == EXPECTED


def test_an_override_at_load_takes_effect(model):
    def scores(threshold):
        nlp = spacy.load(model, config={"components.relation_rbert.threshold": threshold})
        return sorted(rel.score for doc in nlp.pipe(CORPUS) for rel in doc._.rels)

    everything = scores(0.0)
    highest = everything[-1]
    assert scores(highest) == [highest] * everything.count(highest) != everything


def test_spacy_evaluate_and_find_threshold(model, corpus, tmp_path):
    output = tmp_path / "scores.json"
    scores = evaluate(str(model), corpus, output, per_component=True)
    assert scores["relation_rbert"]["rel_micro_f"] == 1
    *_, trials = find_threshold(
        str(model), corpus, "relation_rbert", "threshold", "rel_micro_f", n_trials=3
    )
    assert trials[0] == trials[0.5] == 1 > trials[1]


def test_an_unknown_entity_type_warns_once_and_can_be_mapped(model):
    def run(nlp):
        doc = nlp.make_doc("Ada works for Acme .")
        doc.ents = [Span(doc, 0, 1, "PER"), Span(doc, 3, 4, "ORG")]
        return nlp(doc)._.rels

    nlp = spacy.load(model)
    other = nlp.make_doc("Oslo , May , Bo")
    other.ents = [Span(other, 0, 1, "CITY"), Span(other, 2, 3, "DATE")]
    with warnings.catch_warnings(record=True, action="always") as caught:
        (plain,), _ = run(nlp), nlp(other)
    assert ['entity_map = {"PER": "PERSON"}' in str(w.message) for w in caught] == [True]
    with warnings.catch_warnings(action="error"):
        config = {"components": {"relation_rbert": {"entity_map": {"PER": "PERSON"}}}}
        (mapped,) = run(spacy.load(model, config=config))
    assert mapped.score == nlp("Ada works for Acme .")._.rels[0].score != plain.score
    assert mapped.head.label_ == "PER"


def test_no_relation_weight_scales_the_odds_of_no_relation(model):
    def run(weight):
        config = {"components": {"relation_rbert": {"no_relation_weight": weight}}}
        nlp = spacy.load(model, config=config)
        doc = nlp("Ada visited Zenith .")
        (pair,) = nlp.get_pipe("relation_rbert").explain(doc)
        return pair.no_relation / pair.relations[0].score, len(doc._.rels) > 0

    odds, found = run(1.0)
    assert not found
    assert run(0.5 / odds) == (pytest.approx(0.5, rel=1e-3), True)


def test_dates_and_numbers_that_the_model_never_saw_are_in_no_relation(nlp):
    extractor, doc = nlp.get_pipe("relation_rbert"), nlp.make_doc("Ada works for Acme .")
    doc.ents = [doc.char_span(0, 3, "PERSON"), doc.char_span(14, 18, "DATE")]
    with pytest.warns(UserWarning, match=r"\['DATE'\] are in no relation"):
        assert not extractor(doc)._.rels
    assert "no type DATE" in extractor.explain(doc)[0].reason
    extractor.cfg["entity_map"]["DATE"] = "ORG"
    assert triples(extractor(doc)) == [("Ada", "WORKS_FOR", "Acme")]


def test_the_default_is_the_papers_model_and_says_when_it_is_untrained():
    nlp = spacy.blank("en")
    nlp.add_pipe("relation_rbert")
    model = nlp.config["components"]["relation_rbert"]["model"]
    assert (model["@architectures"], model["name"]) == (PER_PAIR, "google-bert/bert-base-uncased")
    with pytest.raises(RbertError, match="not trained"):
        nlp("Ada works for Acme .")
    with pytest.raises(RbertError, match="not trained"):
        nlp.update(examples_of(nlp, gold_docs(nlp)))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"threshold": 50.0}, "from 0 to 1"),
        ({"suggester": {"max_tokens": -1}}, "0 or more"),
        ({"suggester": {"types": [["ORG"]]}}, "pairs"),
        ({"model": {"max_pieces": 3}}, "16 or more"),
        ({"model": {"batch_pieces": 0}}, "above 0"),
        ({"model": {"markers": False, "typed_markers": True}}, "markers = true"),
    ],
)
def test_a_bad_setting_names_its_remedy(encoder, config, message):
    with pytest.raises(RbertError, match=message):
        build(encoder, PER_PAIR, **config)


def test_every_entry_point_is_the_registered_function():
    points = [p for p in distribution("spacy-rbert").entry_points if p.name.endswith(".v1")]
    sources = " ".join(path.read_text("utf-8") for path in ROOT.glob("spacy_rbert/**/*.py"))
    registered = re.findall(r'@registry\.\w+\("(.*)"\)', sources)
    assert sorted(point.name for point in points) == sorted(registered)
    for point in points:
        assert spacy.registry.get(point.group.split("_")[1], point.name) is point.load()


def test_two_components_keep_each_others_relations_and_score_only_their_own(nlp, encoder):
    gold = with_entities(nlp, "Ada works for Acme .")
    gold._.rels = [Relation(*gold.ents, "LIKES")]
    second = train(build(encoder, model={"max_head_rate": 5e-3}), 20, [gold])
    likes = nlp.add_pipe("relation_rbert", name="likes", source=second)
    doc = nlp(gold.text)
    assert triples(doc) == [("Ada", "LIKES", "Acme"), ("Ada", "WORKS_FOR", "Acme")]
    likes.cfg["no_relation_weight"] = 1e30
    assert triples(likes(doc)) == [("Ada", "WORKS_FOR", "Acme")]
    # A gold label that the model lacks stays on a copy of the reference, but is no prediction.
    scores = nlp.get_pipe("relation_rbert").score([Example(doc, gold)])
    assert scores["rel_micro_r"] == scores["rel_e2e_micro_r"] == 0
