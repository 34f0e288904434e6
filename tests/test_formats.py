"""Each format's shape and quirks, on small files written here."""

import json

import numpy
import pytest
import spacy
from helpers import cli, gold_docs, triples
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span

from spacy_rbert import RbertError, convert, read_annotations
from spacy_rbert.io.formats.corpus import write_corpus

TEXT, WORDS = "Acme employs Ada .", ["Acme", "employs", "Ada", "."]
EXPECTED = [("Ada", "WORKS_FOR", "Acme")]
TAGGED, LABEL = "<e1>Acme</e1> employs <e2>Ada</e2> .", "WORKS_FOR(e2,e1)"
ACME, ADA = {"start": 0, "end": 4, "label": "ORG"}, {"start": 13, "end": 16, "label": "PERSON"}


def region(key, start, end, text, label="X"):
    value = {"start": start, "end": end, "text": text, "labels": [label]}
    return {"id": key, "type": "labels", "to_name": "text", "value": value}


def task(*annotations, data=None, **fields):
    regions = [region("a", 0, 4, "Acme"), region("b", 13, 16, "Ada")]
    link = {"type": "relation", "from_id": "b", "to_id": "a", "labels": ["WORKS_FOR"]}
    made = [{"result": [*regions, link | change], **extra} for change, extra in annotations]
    return {"data": data or {"text": TEXT}, "annotations": made, **fields}


def doccano(text=TEXT, ada=(13, 16)):
    entities = [(0, (0, 4)), (1, ada)]
    return {
        "text": text,
        "entities": [
            {"id": key, "label": "X", "start_offset": start, "end_offset": end}
            for key, (start, end) in entities
        ],
        "relations": [{"from_id": 1, "to_id": 0, "type": "WORKS_FOR"}],
    }


def opennre(ada, acme, **text):
    arguments = {"h": {"name": "ada", "pos": ada}, "t": {"name": "Acme", "pos": acme}}
    return {**text, **arguments, "relation": "WORKS_FOR"}


NATIVE = {
    "text": TEXT,
    "ents": [ACME, ADA],
    "rels": [{"head": ADA, "tail": ACME, "label": "WORKS_FOR"}],
}
PRODIGY = {
    "text": TEXT,
    "answer": "accept",
    "spans": [ACME, ADA],
    "relations": [{"head_span": ADA, "child_span": ACME, "label": "WORKS_FOR"}],
}
TACRED = {"subj_start": 2, "subj_end": 2, "obj_start": 0, "obj_end": 0, "relation": "WORKS_FOR"}
SAMPLES = [
    ("jsonl", NATIVE),
    ("prodigy", PRODIGY),
    ("prodigy", PRODIGY | {"spans": [ACME]}),
    ("labelstudio", [task(({}, {}))]),
    ("labelstudio", [task(({"from_id": "a", "to_id": "b", "direction": "left"}, {}))]),
    ("labelstudio", [task(({}, {}), data={"text": "A title on Acme", "body": TEXT})]),
    ("labelstudio", [task(({"labels": ["X"]}, {}), ({}, {"ground_truth": True}), drafts=[{}])]),
    ("doccano", doccano()),
    ("doccano", doccano("Acme\r\nemploys Ada .")),
    ("doccano", doccano("Acme 😀 hired Ada .", (14, 17))),
    ("doccano", doccano("Acme re\u0301hired Ada .", (13, 16))),
    ("opennre", opennre([2, 3], [0, 1], token=WORDS)),
    ("opennre", opennre([2, 2], [0, 0], token=WORDS)),
    ("opennre", opennre([13, 16], [0, 4], text=TEXT)),
    ("opennre", opennre([13, 15], [0, 3], text=TEXT)),
    ("tacred", [TACRED | {"token": WORDS}]),
    ("tacred", [TACRED | {"tokens": WORDS}]),
    (
        "spert",
        [
            {
                "tokens": WORDS,
                "entities": [{"type": "X", "start": n, "end": n + 1} for n in (0, 2)],
                "relations": [{"type": "WORKS_FOR", "head": 1, "tail": 0}],
            }
        ],
    ),
    (
        "dygie",
        {
            "sentences": [["Hi"], WORDS],
            "ner": [[], [[1, 1, "X"], [3, 3, "X"]]],
            "relations": [[], [[3, 3, 1, 1, "WORKS_FOR"]]],
        },
    ),
    ("semeval", f'1\t"{TAGGED}"\n{LABEL}\nComment: see <e1>this</e1>\n'),
    ("semeval", f'1\t"<e1>Acme</e1><e2>Ada</e2> said "hi""\n{LABEL}\n'),
    ("table", f'{LABEL}\t"Hi" from <e1> Acme </e1> to <e2> Ada </e2>\n'),
    ("table", f'My export;;\n\nID;Sentence;Label\n1;"{TAGGED}; ""so""";{LABEL}\n;;\n'),
    ("table", f'7,"{TAGGED.replace("e1", "E1")}, so","{LABEL}"\n'),
    ("table", f"WORKS_FOR（e2，e1）,{TAGGED}\nＯｔｈｅｒ,{TAGGED}\n"),
    ("table", f'7\t"{TAGGED}"\t{LABEL}\n'),
]


def write(folder, content, name="data.txt"):
    path = folder / name
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(("name", "sample"), SAMPLES)
def test_a_format_is_recognised_and_read(tmp_path, name, sample, windows):
    if windows:
        text = sample if isinstance(sample, str) else json.dumps(sample, indent=1)
        sample = "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"
    (doc,), account = read_annotations(write(tmp_path, sample))
    assert (account.formats, triples(doc), account.relations.kept) == ({name}, EXPECTED, 1)


@given(st.text("ab .'\n😀中", min_size=2, max_size=25), st.data())
def test_any_offsets_give_exactly_their_text(tmp_path_factory, text, data):
    text = f"a{text}b"
    inked = [i for i, character in enumerate(text) if not character.isspace()]
    ends = st.lists(st.sampled_from(inked), min_size=2, max_size=2).map(sorted)
    head, tail = (
        {"start": first, "end": last + 1, "text": text[first : last + 1]}
        for first, last in (data.draw(ends), data.draw(ends))
    )
    record = {
        "text": text,
        "ents": [head, tail],
        "rels": [{"head": head, "tail": tail, "label": "R"}],
    }
    (doc,), _ = read_annotations(write(tmp_path_factory.getbasetemp(), record), lang="xx")
    assert (doc.text, triples(doc)) == (text, [(head["text"], "R", tail["text"])])
    assert doc._.rels[0].head.start_char == head["start"]


def test_our_own_offsets_are_never_reinterpreted(tmp_path):
    record = {"text": "😀 abc d", "ents": [{"start": 3, "end": 6}], "rels": []}
    (doc,), _ = read_annotations(write(tmp_path, record))
    assert [ent.text for ent in doc.ents] == ["bc"]


def test_chinese_and_overlapping_spans(tmp_path):
    ents = [{"start": 0, "end": 4}, {"start": 0, "end": 2}]
    record = {
        "text": "北京大学很大",
        "ents": ents,
        "rels": [{"head": ents[0], "tail": ents[1], "label": "在"}],
    }
    (doc,), account = read_annotations(write(tmp_path, record), lang="zh")
    assert triples(doc) == [("北京大学", "在", "北京")]
    assert len(doc.spans["rbert_entities"]) == 2 and account.overlapping == 1


def test_brat_lines_of_every_kind(tmp_path):
    write(tmp_path, "Ada\r\nLee joined red or blue Acme", "a.txt")
    lines = [
        "T1\tPerson 0 8\tAda\nLee",
        "T2\tJoin 9 15\tjoined",
        "T3\tOrg 28 32;16 19\tAcme red",
        "T4\tOrg 23 32\tblue Acme",
        "T5\tOrg 0 3\tBob",
        "E1\tJoin:T2 Who2:T1",
        "R1\tAt Arg2:T4 Arg1:E1\t",
        "R2\tAt Arg1:T5 Arg2:T4",
        "*\tOR T3 T4",
        "N1\tReference T1 Wiki:1\tAda Lee",
        "A1\tNegated E1",
        "#1\tAnnotatorNotes T1\tsure?",
        "stray",
    ]
    write(tmp_path, "\n".join(lines), "a.ann")
    write(tmp_path, "Not annotated yet", "b.txt")
    (doc,), account = read_annotations(tmp_path)
    assert triples(doc) == [
        ("blue Acme", "OR", "red or blue Acme"),
        ("joined", "At", "blue Acme"),
        ("joined", "Who", "Ada\r\nLee"),
        ("red or blue Acme", "OR", "blue Acme"),
    ]
    assert doc.ents[0].kb_id_ == "Wiki:1"
    assert (account.entities.left_out, account.relations.left_out) == (1, 1)
    assert sum(remark.kind == "other" for remark in account.remarks) == 4


def test_label_studio_both_ways_unlabelled_and_unannotated(tmp_path):
    tasks = [task(({"direction": "bi"}, {}), ({"labels": None}, {})), task()]
    (doc,), account = read_annotations(write(tmp_path, tasks))
    assert triples(doc) == [("Acme", "WORKS_FOR", "Ada"), *EXPECTED]
    assert [(remark.reason, remark.place.split(", ", 1)[1]) for remark in account.remarks] == [
        ("no label", "record 1, annotation 2"),
        ("used for entities only, since its relations were left out", "record 1, annotation 2"),
        ("the task has no annotation", "record 2"),
    ]


def test_the_account_adds_up_and_is_printed(tmp_path):
    negative = PRODIGY | {"text": "Acme ignores Ada ."}
    negative["relations"] = [PRODIGY["relations"][0] | {"label": "No-rel"}]
    records = PRODIGY, PRODIGY, PRODIGY | {"answer": "reject"}, negative
    source = write(tmp_path, "\n".join(map(json.dumps, records)))
    printed = " ".join(cli("convert", source, tmp_path / "out.spacy").split())
    assert "Records 4 2 1 0 1" in printed and "Relations 4 1 1 1 1" in printed
    assert "No-rel (1)" in printed and "data.txt, line 3" in printed
    docs, _ = read_annotations(tmp_path / "out.spacy")
    assert list(map(triples, docs)) == [EXPECTED, []] and docs[1]._.rels_annotated
    docs, _ = read_annotations(source, negative=["WORKS_FOR"])
    assert list(map(triples, docs)) == [[], [("Ada", "No-rel", "Acme")]]


def test_the_rel_component_tutorials_corpus(tmp_path):
    doc = Doc(spacy.blank("en").vocab, WORDS)
    doc.ents = [Span(doc, 0, 1, "ORG"), Span(doc, 2, 3, "PERSON")]
    scores = {(2, 0): {"WORKS_FOR": 1.0, "OWNS": 0.0}, (0, 2): {"WORKS_FOR": 0.0}}
    doc.user_data["._.", "rel", None, None] = scores
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "old.spacy")
    assert triples(read_annotations(tmp_path / "old.spacy")[0][0]) == EXPECTED
    DocBin(docs=gold_docs(spacy.blank("en"))).to_disk(tmp_path / "old.spacy")
    with pytest.raises(RbertError, match="store_user_data"):
        read_annotations(tmp_path / "old.spacy")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(NATIVE) + '\n{"text": oops}', "line 2: not valid JSON"),
        (json.dumps(NATIVE) + '\n{"text": "a", "rels": []}', r"line 2: not a jsonl record \(ents"),
        (NATIVE | {"ents": [{"start": 0, "end": 99}]}, "line 1: an entity runs from 0 to 99"),
        (NATIVE | {"spans": []}, "could be jsonl or prodigy"),
        (f'1\t"{TAGGED}"\n\n', "no label follows"),
        (f"A\t{TAGGED}\nB\t<e1>Acme</e1> alone", "line 2: the sentence needs"),
        (f"A\tB\t{TAGGED}", "which column holds the label"),
        (f"label,text\nA,{TAGGED}, so", "line 2: the row's cells do not match"),
        (f"1,{TAGGED}\n2,{TAGGED}", "which column holds the label"),
        ("Just prose.", "not recognised"),
        ("", "is empty"),
    ],
)
def test_a_broken_file_gets_one_error_and_leaves_the_output_alone(tmp_path, content, message):
    output = write(tmp_path, "earlier", "out.spacy")
    with pytest.raises(RbertError, match=f"data.txt.*{message}"):
        convert(write(tmp_path, content), output)
    assert output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "data.csv").write_text(
        "R,<e1>Иван</e1> работает в <e2>Москве</e2>", encoding="cp1251"
    )
    with pytest.raises(RbertError, match="line 1: not UTF-8"):
        read_annotations(tmp_path / "data.csv")


def test_a_written_corpus_is_what_spacy_would_write(tmp_path):
    nlp = spacy.blank("en")
    docs = [*gold_docs(nlp), nlp("")]
    docs[0].user_data["own"] = {"bytes": b"x", "array": numpy.ones(2)}
    write_corpus(docs, tmp_path / "corpus.spacy")
    wanted = DocBin(docs=docs, store_user_data=True).to_bytes()
    assert (tmp_path / "corpus.spacy").read_bytes() == wanted
