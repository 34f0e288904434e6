"""`suggest`, intervals and `cross-validate`."""

import json
import shutil
from xml.etree import ElementTree

import pytest
import spacy
from helpers import CORPUS, cli, quicken, run_commands, sentences_of, triples, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.scorer import PRFScore

from spacy_rbert import RbertError, Relation, init, read_annotations, suggest
from spacy_rbert.evaluation.intervals import f1_interval
from spacy_rbert.io.formats.tasks import TOOLS, Task, labelling_config, write_tasks

WORDS = st.sampled_from(["Ada", "Acme", "met", "😀", "👩‍🔬", "é", "\r\n", "<b>", '"', "中"])
NLP = spacy.blank("en")


def annotation(doc):
    places = [(ent.start_char, ent.end_char, ent.label_) for ent in doc.ents]
    return doc.text, places, [(r.head.start_char, r.label, r.tail.start_char) for r in doc._.rels]


@pytest.mark.parametrize("tool", TOOLS)
@settings(max_examples=20)
@given(parts=st.lists(st.lists(WORDS, max_size=4), min_size=3, max_size=3))
def test_tasks_come_back_unchanged(tool, parts, tmp_path_factory):
    doc = spacy.tokens.Doc(NLP.vocab, [*parts[0], "Bo😀", *parts[1], "Zed", *parts[2], "."])
    doc.ents = [doc.char_span(t.idx, t.idx + len(t), "X") for t in doc if t.text in ("Bo😀", "Zed")]
    doc._.rels = [
        Relation(*doc.ents, "R"),
        Relation(*doc.ents, "S"),
        Relation(*doc.ents[::-1], "R"),
    ]
    file = tmp_path_factory.getbasetemp() / f"{tool}.json"
    file.write_text(write_tasks([Task.of(doc, "a", None)], tool))
    assert list(map(annotation, read_annotations(file, lang="xx")[0])) == [annotation(doc)]


def test_suggest_writes_the_doubtful_unlabelled_texts_once(model, corpus, tmp_path):
    doubtful = "Zenith Bo Oslo Acme Ada Zenith"
    known = ["Bo works for Acme .", "Ada visited Acme ."]
    texts = [*CORPUS, "No names here .", *known, doubtful, doubtful.upper(), doubtful + " ."]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    output = tmp_path / "tasks.json"
    options = "--input-format", "lines", "--labelled", corpus, "--limit", 4, "--output", output
    printed = cli("suggest", model, tmp_path / "texts.txt", "--to", "labelstudio", *options)
    assert f"of which {len(CORPUS)} are labelled" in printed
    first, *others = read_annotations(output)[0]
    assert first.text.startswith(doubtful)
    assert {doc.text for doc in others} == {*known, "No names here ."}
    assert triples(first) == triples(spacy.load(model)(first.text))
    view = ElementTree.parse(tmp_path / "tasks.xml")
    assert {tag.get("value") for tag in view.iter("Label")} == {"GPE", "ORG", "PERSON"}
    assert "WORKS_FOR" in {tag.get("value") for tag in view.iter("Relation")}
    with pytest.raises(RbertError, match="exists"):
        suggest(model, tmp_path / "texts.txt", output, to="doccano")


def test_an_exported_prediction_is_still_no_annotation(model, tmp_path):
    doc = spacy.load(model)("Ada works for Acme .")
    (task,) = json.loads(write_tasks([Task.of(doc, "a", None)], "labelstudio"))
    (tmp_path / "export.json").write_text(json.dumps([{**task, "id": 1, "annotations": []}]))
    with pytest.raises(RbertError, match="no annotation"):
        read_annotations(tmp_path / "export.json")


def test_a_label_stays_text_in_the_labelling_config():
    label = '"/><Text value="$x'
    assert ElementTree.fromstring(labelling_config(["X"], [label]))[0][0].get("value") == label


def test_an_interval_is_wide_for_few_documents_and_covers_the_truth():
    low, high = f1_interval([PRFScore(tp=1)] * 2)
    assert low < 0.5 and high == 1
    low, high = f1_interval([PRFScore(tp=1)] * 700 + [PRFScore(fp=1, fn=1)] * 300)
    assert (low, high) == pytest.approx((0.7 - 0.028, 0.7 + 0.028), abs=0.004)
    # Errors that come together in documents say less than as many separate ones.
    low, high = f1_interval([PRFScore(tp=50)] * 14 + [PRFScore(fp=50, fn=50)] * 6)
    assert high - low > 0.3


@pytest.mark.slow
def test_cross_validation_scores_each_text_once_with_a_model_that_never_saw_it(encoder, tmp_path):
    records = sentences_of({"works for": "WORKS_FOR", "visited": None})
    odd = sentences_of({"rivals": "RIVALS"})[0]  # No other fold has this label.
    project = tmp_path / "project"
    printed = cli("init", project, "--data", write_jsonl(tmp_path / "a.jsonl", [*records, odd]))
    assert "too small to mean much" in printed
    quicken(project, encoder)
    text = (project / "project.yml").read_text()
    (project / "project.yml").write_text(text.replace("folds: 5", "folds: 2"))
    assert "95% interval" in run_commands(project, "fit-folds")
    folder = project / "training" / "data" / "small-folds"
    labels = json.loads((folder / "metrics.json").read_text())["rel_per_type"]
    assert labels["WORKS_FOR"]["support"] == 36 and labels["WORKS_FOR"]["f"] > 0.9
    assert (labels["RIVALS"]["support"], labels["RIVALS"]["r"]) == (1, 0)
    assert sorted(path.name for path in folder.iterdir()) == ["metrics.json", "report.html"]


def test_suggest_finds_the_corpus_of_the_project_that_trained_the_pipeline(joint, tmp_path):
    records = sentences_of()
    init(tmp_path, write_jsonl(tmp_path / "a.jsonl", records[:100]))
    run_commands(tmp_path, "prepare")
    pipeline = shutil.copytree(joint / "fp32", tmp_path / "training" / "model")
    config = spacy.util.load_config(pipeline / "config.cfg")
    config["paths"].update({name: f"corpus/data/{name}.spacy" for name in ("train", "dev")})
    config.to_disk(pipeline / "config.cfg")
    texts = write_jsonl(tmp_path / "b.jsonl", records, ["text"])
    result = suggest(pipeline, texts, tmp_path / "tasks.jsonl", to="prodigy")
    assert (result.read, result.labelled) == (108, 100)
