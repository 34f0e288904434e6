"""The user's own split is kept, and one that we make leaks nothing."""

import random
import shutil

import pytest
import spacy
from exports import STARTER, save
from helpers import ROOT, cli

from spacy_rbert import RbertError, init, inspect
from spacy_rbert.workflows.prepare import prepare

PARTS = STARTER[:40], STARTER[40:50], STARTER[50:65]


def texts(project):
    return [[doc.text for doc in docs] for docs in project.splits.values()]


def pair(head, middle, tail, label="R"):
    text = f"{head} {middle} {tail}"
    first = {"start": 0, "end": len(head), "label": "X"}
    second = {"start": len(text) - len(tail), "end": len(text), "label": "X"}
    rels = [{"head": first, "tail": second, "label": label}]
    return {"text": text, "ents": [first, second], "rels": rels}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        ("train.jsonl", "dev.jsonl", "test.jsonl"),
        ("TRAIN.JSONL", "Valid.jsonl", "Test.json"),
        ("news_train.jsonl", "news_val.jsonl", "news_test.jsonl"),
        ("training_data/a_TrainingSet.txt", "training_data/devel.txt", "training_data/test1.txt"),
        ("Train/test_results.jsonl", "validation/a.jsonl", "test/a.jsonl"),
    ],
)
def test_init_keeps_the_users_split(tmp_path, names, zipped):
    data = tmp_path / "data"
    for name, part in zip(names, PARTS, strict=True):
        save(data / name, part)
    (data / "notes.txt").write_text("The test set is frozen.")
    if zipped:
        data = shutil.make_archive(data, "zip", data)
    assert texts(init(tmp_path / "p", data)) == [[x["text"] for x in part] for part in PARTS]


@pytest.mark.parametrize("name", ["train.jsonl", "annotations.jsonl"])
def test_a_missing_set_comes_from_the_training_data(tmp_path, name):
    save(tmp_path / "data" / name, PARTS[0])
    save(tmp_path / "data/test.jsonl", PARTS[2])
    train, dev, test = texts(init(tmp_path / "p", tmp_path / "data"))
    assert test == [x["text"] for x in PARTS[2]] and dev and len(train + dev) == 40


def test_names_that_are_no_split(tmp_path):
    save(tmp_path / "a/blood_test.jsonl", PARTS[0])
    save(tmp_path / "a/history.jsonl", PARTS[1])
    assert list(init(tmp_path / "p", tmp_path / "a").accounts) == ["train"]
    for name, part in ("train", PARTS[0]), ("test", PARTS[1]), ("all", STARTER):
        save(tmp_path / f"b/{name}.jsonl", part)
    project = init(tmp_path / "q", tmp_path / "b")
    assert sum(map(len, texts(project))) == 50 and "all.jsonl" in project.account.remarks[0].place
    (tmp_path / "b/train.jsonl").rename(tmp_path / "b/dev.jsonl")
    (tmp_path / "b/all.jsonl").unlink()
    with pytest.raises(RbertError, match="no training file"):
        init(tmp_path / "r", tmp_path / "b")


def test_near_duplicates_stay_on_one_side(tmp_path):
    rng, records = random.Random(0), []
    for n in range(100):
        words = [f"w{rng.randrange(2000)}" for _ in range(14)]
        edited = [*words[:7], "also", *words[8:]]
        for middle in " ".join(words), " , ".join(words).upper(), " ".join(edited):
            records.append(pair(f"Head{n}", middle, f"Tail{n}"))
    project = init(tmp_path / "p", save(tmp_path / "data.jsonl", records))
    heads = [{text.split()[0] for text in part} for part in texts(project)]
    assert list(map(len, heads)) == [81, 9, 10]


def test_a_template_with_other_names_can_still_be_split(tmp_path):
    middle = "has agreed, after long talks and to the surprise of many in the trade, to work for"
    records = [pair(f"P{n}", middle + end, f"O{n}") for n in range(100) for end in ("", " :")]
    project = init(tmp_path / "p", save(tmp_path / "data.jsonl", records))
    assert [len({text.split()[0] for text in part}) for part in texts(project)] == [81, 9, 10]


def test_the_overlap_in_the_users_split_is_reported(tmp_path):
    edited = STARTER[3] | {"text": STARTER[3]["text"] + " (AP)"}
    save(tmp_path / "data/train.jsonl", PARTS[0])
    save(tmp_path / "data/valid.jsonl", PARTS[1])
    save(tmp_path / "data/test.jsonl", [*PARTS[2], *STARTER[:2], edited])
    outputs = tmp_path / "corpus", tmp_path / "config.cfg", "--project", ROOT / "project.yml"
    for printed in (
        cli("prepare", tmp_path / "data", ROOT / "configs/small.cfg", *outputs),
        cli("init", tmp_path / "p", "--data", tmp_path / "data"),
    ):
        assert (
            "2 test texts are also in train, and 1 more" in printed and "dev texts" not in printed
        )
    assert inspect(tmp_path / "data").similar == {"dev": [], "test": [edited["text"]]}


def test_a_dollar_in_a_label_stays_text(tmp_path):
    labels, records = ["${paths.train}", "$$ 5%24", "US$"], []
    for n in range(45):
        record = pair(f"a{n}", "and", f"b{n}", labels[n % 3])
        (rel,) = record["rels"]
        records.append(record | {"rels": [rel, rel | {"head": rel["tail"], "tail": rel["head"]}]})
    init(tmp_path, save(tmp_path / "data.jsonl", records))
    paths = "assets/data", "configs/small.cfg", "corpus", "config.cfg", "project.yml"
    prepare(*(tmp_path / path for path in paths))
    config = spacy.util.load_config(tmp_path / "config.cfg").interpolate()  # As `train` reads it.
    for _ in range(3):
        nlp = spacy.util.load_model_from_config(config, auto_fill=True)
        assert nlp.get_pipe("relation_rbert").symmetric == set(labels)
        nlp.config.to_disk(tmp_path / "saved.cfg")
        config = spacy.util.load_config(tmp_path / "saved.cfg")
