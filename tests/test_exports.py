"""Exports that are easy to misread: each gives the right value, or a refusal that says why."""

import json

import pytest
import spacy
from exports import STARTER, as_doccano, as_label_studio, save
from helpers import ROOT, triples
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span

from spacy_rbert import RbertError, Relation, convert, init, read_annotations

CASES = ROOT / "tests" / "cases"


def relations(path, **options):
    return [triple for doc in read_annotations(path, **options)[0] for triple in triples(doc)]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("doccano_emoji_zh.jsonl", [("林小舟", "WORKS_FOR", "远帆科技")]),
        ("opennre_full_names.txt", [("Halvard", "employer", "Quillon")] * 2),
        ("semicolons_no_header.csv", [("Ada", "WORKS_FOR", "Acme"), ("Bo", "FOUNDED", "Orb")]),
    ],
)
def test_the_right_relations(name, wanted):
    assert relations(CASES / name, lang="zh" if "zh" in name else "en") == wanted


@pytest.mark.parametrize("format", [None, "labelstudio"])
@pytest.mark.parametrize(
    ("name", "message"),
    [("labelstudio_paths.json", "address.*not its text"), ("labelstudio_min.json", "as JSON")],
)
def test_a_label_studio_export_that_lacks_something_is_refused(name, message, format):
    with pytest.raises(RbertError, match=f"{name}.*{message}"):
        read_annotations(CASES / name, format=format)


@given(st.lists(st.lists(st.sampled_from(["中", "😀", "\r\n", "，"])), min_size=3, max_size=3))
def test_doccano_counts_as_a_browser_does(tmp_path_factory, gaps):
    before, between, after = map("".join, gaps)

    def entity(prefix, name):
        start = len(prefix.replace("\r\n", "\n").encode("utf-16-le")) // 2
        return {"start": start, "end": start + len(name), "label": "X"}

    head, tail = entity(before, "小舟"), entity(f"{before}小舟{between}", "远帆")
    rels = [{"head": head, "tail": tail, "label": "R"}]
    record = {"text": f"{before}小舟{between}远帆{after}", "ents": [head, tail], "rels": rels}
    path = save(tmp_path_factory.getbasetemp() / "zh.jsonl", [as_doccano(record)])
    assert relations(path, lang="zh") == [("小舟", "R", "远帆")]


def test_opennre_ends_are_judged_over_the_whole_file(tmp_path):
    records = [
        {"text": text, "h": {"name": h, "pos": [0, 1]}, "t": {"name": t, "pos": [3, 4]}}
        for text, h, t in [("小舟在远帆", "小舟", "远帆"), ("大江在近海", "林大江", "近海科技")]
    ]
    path = save(tmp_path / "a.txt", (record | {"relation": "R"} for record in records))
    assert relations(path, lang="zh") == [("小舟", "R", "远帆"), ("大江", "R", "近海")]


def node(start, first, last, text, **more):
    return {"start": start, "end": start, "startOffset": first, "endOffset": last} | text | more


HTML = "<h1>Ada</h1>\n<p>😀 R&amp;D: <b>Ada</b> joined<br>Acme.</p>"
DIALOGUE = [{"author": "A", "text": "Ada left."}, {"author": "B", "text": "Ada joined Acme."}]
ADA, ACME = {"text": "Ada"}, {"text": "Acme"}


@pytest.mark.parametrize(
    ("kind", "data", "head", "tail"),
    [
        (
            "hypertextlabels",
            HTML,
            node("/p[1]/b[1]/text()[1]", 0, 3, ADA),
            node("/p[1]/text()[3]", 0, 4, {}),
        ),
        (
            "hypertextlabels",
            HTML,
            node("/x", 0, 3, ADA, globalOffsets={"start": 12, "end": 15}),
            node("/x", 0, 4, {}, globalOffsets={"start": 22, "end": 26}),
        ),
        ("paragraphlabels", DIALOGUE, node("1", 0, 3, ADA), node("1", 11, 15, {})),
        ("taxonomy", "Ada: Ada joined Acme.", {"start": 5, "end": 8}, {"start": 16, "end": 20}),
    ],
)
def test_label_studios_other_kinds_of_span(tmp_path, kind, data, head, tail):
    result = [
        {"id": label, "type": kind, "to_name": "shown", "value": value | {kind: names}}
        for label, value in [("PER", head), ("ORG", tail)]
        for names in [[["Name", label]] if kind == "taxonomy" else [label]]
    ]
    result.append({"type": "relation", "from_id": "PER", "to_id": "ORG", "labels": ["R"]})
    task = {"data": {"body": data}, "annotations": [{"result": result}]}
    (doc,), _ = read_annotations(save(tmp_path / "a.json", [task]))
    assert triples(doc) == [("Ada", "R", "Acme")] and "<" not in doc.text
    assert [ent.label_ for ent in doc.ents] == ["PER", "ORG"] and doc.ents[0].start > 0


def test_label_studios_cloud_storage(tmp_path):
    for n, task in enumerate(map(as_label_studio, STARTER[:3])):
        annotation = task["annotations"][0] | {"task": {"id": n, "data": task["data"]}}
        save(tmp_path / "bucket" / str(n), [annotation])
    assert relations(tmp_path / "bucket") == relations(save(tmp_path / "a.jsonl", STARTER[:3]))


def brat(folder, text, *lines):
    (folder / "a.txt").write_text(text)
    (folder / "a.ann").write_text("\n".join(lines))
    return folder


def test_inception_writes_labels_as_attributes(tmp_path):
    (doc,), _ = read_annotations(CASES / "brat_inception")
    assert [ent.label_ for ent in doc.ents] == ["PER", "ORG", "LOC"]
    spans = "T1\tPerson 0 1\ta", "T2\tDose 2 3\tb", "A1\tvalue T2 high"
    brat(tmp_path, "a b", *spans, "R1\tRelation Dependent:T2 Governor:T1", "A2\tlabel R1 TAKES")
    (doc,), _ = read_annotations(tmp_path)
    assert triples(doc) == [("a", "TAKES", "b")] and doc.ents[1].label_ == "Dose"


def test_a_brat_role_keeps_a_number_of_its_own(tmp_path):
    spans = (f"T{n}\tX {2 * n} {2 * n + 1}\t{x}" for n, x in enumerate("abcdefg"))
    event = "E1\tX:T0 ARG0:T1 ARG1:T2 ARG12:T3 ARG2:T4 Theme:T5 Theme2:T6"
    found = relations(brat(tmp_path, "a b c d e f g", *spans, event))
    assert [label for _, label, _ in found] == ["ARG0", "ARG1", "ARG1", "ARG2", "Theme", "Theme"]


def test_a_brat_set_relates_only_the_members_of_one_sentence(tmp_path):
    spans = [f"T{n}\tX {10 * n} {10 * n + 3}\tAda" for n in range(80)]
    members = " ".join(f"T{n}" for n in range(80))
    brat(tmp_path, "Ada or so Ada said. " * 40, *spans, f"*\tCoref {members}")
    (doc,), account = read_annotations(tmp_path)
    assert len(doc._.rels) == 80 and "one sentence to another" in account.remarks[0].reason


def grouped_doc(n, related):
    doc = Doc(spacy.blank("en").vocab, [f"Ada{n}", "joined", f"Acme{n}", "Labs"], tags=["X"] * 4)
    doc.ents = [Span(doc, 0, 1, "PER"), Span(doc, 2, 3, "ORG")]
    doc.spans["sc"] = [Span(doc, 0, 2, "CLAUSE"), Span(doc, 2, 4, "CLAUSE")]
    doc._.rels = [Relation(*(doc.spans["sc"] if related else doc.ents), "R")]
    return doc


@pytest.mark.parametrize("related", [False, True])
def test_a_spacy_file_keeps_its_entities_and_span_groups(tmp_path, related):
    docs = [grouped_doc(n, related) for n in range(5)]
    DocBin(docs=docs, store_user_data=True).to_disk(tmp_path / "in.spacy")
    convert(tmp_path / "in.spacy", tmp_path / "out.spacy")
    again = DocBin().from_disk(tmp_path / "out.spacy").get_docs(docs[0].vocab)
    assert [json.dumps(doc.to_json(["rels"])) for doc in again] == [
        json.dumps(doc.to_json(["rels"])) for doc in docs
    ]
    doc = init(tmp_path / "project", tmp_path / "in.spacy").splits["train"][0]
    assert list(doc.ents) == [doc._.rels[0].head, doc._.rels[0].tail]


@pytest.mark.parametrize("name", ["a.tsv", "a.txt", ""])
def test_a_table_with_other_tags_is_told_which_we_read(tmp_path, name):
    (tmp_path / (name or "a.csv")).write_text("R\t[E11] a [E12] and [E21] b [E22]\n")
    with pytest.raises(RbertError, match="<e1>…</e1> and <e2>…</e2>"):
        read_annotations(tmp_path / name)


@pytest.mark.parametrize(
    "notes",
    [b"caf\xe9 \x81\x00", b"Mark pairs as <e1>a</e1>, <e2>b</e2>.\n", b"[{todo}]", b"", b"<e1>"],
)
def test_stray_notes_do_not_stop_a_folder(tmp_path, notes):
    save(tmp_path / "a.jsonl", STARTER[:3])
    (tmp_path / "notes.txt").write_bytes(notes)
    docs, account = read_annotations(tmp_path)
    assert len(docs) == 3 and account.remarks[0].place.endswith("notes.txt")
