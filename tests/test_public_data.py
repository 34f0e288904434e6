"""Every public folder converts, with counts that match those of its raw files."""

import json
import re

import pytest
from helpers import DATA, needs_data

from spacy_rbert import RbertError, init, read_annotations

pytestmark = [needs_data, pytest.mark.slow]


def matches(pattern, files):
    return lambda folder: sum(
        len(re.findall(pattern, path.read_text(encoding="utf-8"), re.MULTILINE))
        for path in folder.rglob(files)
    )


def brat_links(folder):
    lines = [line.split() for p in folder.rglob("*.ann") for line in p.read_text().splitlines()]
    count = {"R": lambda n: 1, "E": lambda n: n - 2, "*": lambda n: (n - 2) * (n - 3)}
    return sum(count[f[0][0]](len(f)) for f in lines if f and re.fullmatch(r"[RE]\d+|\*", f[0]))


def label_studio_links(folder):
    tasks = [task for path in folder.glob("*.json") for task in json.loads(path.read_text())]
    results = [
        r for task in tasks for annotation in task["annotations"] for r in annotation["result"]
    ]
    return sum(len(r["labels"]) or 1 for r in results if r["type"] == "relation")


SEMEVAL, OPENNRE = matches(r'^\d+\t"', "T*.TXT"), matches('"relation":', "*")
TASKS, TAGGED = matches('"annotations"', "*.json"), matches("<e1>", "*.tsv")
DOCCANO = matches('"text"', "*.jsonl"), matches('"from_id"', "*.jsonl")
BRAT = lambda folder: len(list(folder.rglob("*.ann"))), brat_links
COUNTERS = {
    "semeval2010": (SEMEVAL, SEMEVAL, 0),
    "conll04": (matches('"tokens"', "*.json"), matches('"head":', "*.json"), 0),
    "scierc": (matches('"doc_key"', "*.json"), matches(r'\[\d+, \d+, \d+, \d+, "', "*.json"), 0),
    "prodigy/madrid_es": (matches('"answer"', "*.jsonl"), matches('"head_span"', "*.jsonl"), 0),
    "brat/tutorials": (*BRAT, 0),
    "brat/chia": (*BRAT, 0),
    "labelstudio/karanheera": (TASKS, label_studio_links, 2),
    "doccano/official": (*DOCCANO, 0),
    "doccano/medkit": (*DOCCANO, 0),
    "opennre/knowprompt_token": (OPENNRE, OPENNRE, 0),
    "opennre/people_zh_text": (OPENNRE, OPENNRE, 0),
    "tagged_tsv/monologg": (TAGGED, TAGGED, 0),
}


@pytest.mark.parametrize("name", COUNTERS)
def test_counts(name):
    records, relations, left_out = COUNTERS[name]
    docs, account = read_annotations(DATA / name, lang="zh" if "zh" in name else "en")
    assert (account.records.read, account.records.kept) == (records(DATA / name), len(docs))
    assert (account.relations.read, account.relations.left_out) == (
        relations(DATA / name),
        left_out,
    )
    assert account.relations.kept == sum(len(doc._.rels) for doc in docs)


@pytest.mark.parametrize(
    ("name", "facts", "symmetric"),
    [
        ("bc5cdr/CDR_TestSet.PubTator.txt.gz", 1066, False),
        ("biored/Train.PubTator", 4178, True),
        ("biored/Dev.BioC.XML", 1162, True),
        ("redocred/test_revised.json", 17448, False),
    ],
)
def test_corpora_of_facts(name, facts, symmetric, tmp_path):
    project = init(tmp_path, DATA / name)
    assert sum(len(doc._.facts) for docs in project.splits.values() for doc in docs) == facts
    assert bool(project.settings["symmetric"]) == symmetric


def test_doccano_offsets_that_count_crlf_as_one_character():
    docs, _ = read_annotations(DATA / "doccano/medkit")
    assert [doc._.rels[0].tail.text for doc in docs] == ["2022", "2022"]


def test_an_export_whose_one_relation_has_no_label_is_refused():
    with pytest.raises(RbertError, match=r"relations were lost.*no label"):
        read_annotations(DATA / "labelstudio/badgerdoc")


def test_a_benchmarks_own_split_is_kept_and_its_overlap_found(tmp_path):
    project = init(tmp_path, DATA / "conll04")
    assert [len(docs) for docs in project.splits.values()] == [922, 231, 288]
    seen = {doc.text for doc in project.splits["train"]}
    copies = [doc.text for doc in project.splits["test"] if doc.text in seen]
    assert len(copies) == 18 and set(copies) <= set(project.overlaps["test", "train"].same)
