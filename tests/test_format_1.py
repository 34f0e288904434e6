"""What commit 8f8900a stored still opens, and gives the results that it gave then.

`format_1.tar.xz` was written by that commit, and must never be made again. It holds four tiny
pipelines, each with `ner_rbert`, a corpus, and their results in `expected.json`.
"""

import json
import tarfile
from pathlib import Path

import pytest
import spacy
from helpers import examples_of, scores_of, with_entities
from spacy.tokens import DocBin

from spacy_rbert import optimize, read_annotations

pytestmark = pytest.mark.slow
PIPELINES = "per_pair", "per_pair_int8", "single_pass", "single_pass_int8"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "format_1"


@pytest.fixture(scope="module")
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def check(nlp, results, tolerance):
    for result in results:
        doc = nlp(result["text"])
        assert [[e.start_char, e.end_char, e.label_] for e in doc.ents] == result["ents"]
        rels = [[r.head.start_char, r.label, r.tail.start_char, r.score] for r in doc._.rels]
        assert rels == [pytest.approx(rel, abs=tolerance) for rel in result["rels"]]
        pairs = nlp.get_pipe("relation_rbert").explain(doc)
        none = [pair.no_relation for pair in pairs if not pair.reason]
        assert none == pytest.approx(result["no_relation"], abs=tolerance)


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_gives_the_same_results_and_again_once_saved_anew(
    stored, expected, name, tmp_path
):
    tolerance = 5e-3 if name.endswith("int8") else 1e-4  # Processors round 8-bit inputs apart.
    nlp = spacy.load(stored / name)
    check(nlp, expected[name], tolerance)
    nlp.to_disk(tmp_path)
    check(spacy.load(tmp_path), expected[name], tolerance)


@pytest.mark.parametrize("name", ["per_pair", "single_pass"])
def test_a_pipeline_can_be_trained_further_and_optimized(stored, name, tmp_path):
    nlp = spacy.load(stored / name)
    losses = nlp.update(examples_of(nlp), sgd=nlp.resume_training())
    assert 0 < losses["ner"] < 0.5 and 0 < losses["relation_rbert"] < 0.5
    DocBin(docs=[eg.reference for eg in examples_of(nlp)], store_user_data=True).to_disk(
        tmp_path / "dev.spacy"
    )
    result = optimize(stored / name, tmp_path / "int8", dev=tmp_path / "dev.spacy")
    assert result.after == {"rel_micro_f": 1, "rel_e2e_micro_f": 1}


def test_a_corpus_has_all_its_relations(stored, expected):
    docs = DocBin().from_disk(stored / "corpus.spacy").get_docs(spacy.blank("en").vocab)
    extractor = spacy.blank("en").add_pipe("relation_rbert")
    for doc, result in zip(docs, expected["corpus.spacy"], strict=True):
        assert (doc.text, doc._.rels_annotated) == (result["text"], result["annotated"])
        assert json.loads(json.dumps(doc._.rels)) == result["rels"]
        assert [span.text for span in extractor.candidates(doc).spans] == result["entities"]
    assert read_annotations(stored / "corpus.spacy")[1].relations.kept == 9


def test_a_pair_still_sees_only_its_own_sentences_after_saving_again(stored, tmp_path):
    wider = {"components": {"relation_rbert": {"suggester": {"max_sentences": 1}}}}
    spacy.load(stored / "single_pass", config=wider).to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    alone = with_entities(nlp, "Ada works for Acme .")
    followed = with_entities(nlp, "Ada works for Acme . Bo visited Oslo .")
    short, long = scores_of(nlp, [alone, followed])
    assert len(long) == 6 and long[0] == pytest.approx(short[0], abs=1e-5)
