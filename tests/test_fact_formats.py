"""PubTator, BioC, DocRED and our JSON Lines, as corpora of facts."""

import codecs
import gzip
import json

import pytest
import spacy
from spacy.training.augment import create_lower_casing_augmenter

from spacy_rbert import RbertError, convert, read_annotations

TITLE, ABSTRACT = "Zolex causes pain.", "Liver and kidney damage followed ZLX."
PUBTATOR = f"""7|t|{TITLE}
7|a|{ABSTRACT}
7\t0\t5\tZolex\tChemical\tC1
7\t13\t17\tpain\tDisease\t-1
7\t19\t42\tLiver and kidney damage\tDisease\tD1|D2\tLiver damage|kidney damage
7\t52\t55\tZLX\tChemical\tC1
7\tCID\tC1\tD2
"""
ENTS = [(0, 5, "Chemical", "C1"), (13, 17, "Disease", ""), (19, 42, "Disease", "D1 | D2")]
ENTS += [(52, 55, "Chemical", "C1")]
TEXT = f"{TITLE} {ABSTRACT}"


def annotation(number):
    start, end, label, kb_id = ENTS[number]
    return (
        f'<annotation id="{number}"><infon key="type">{label}</infon>'
        f'<infon key="identifier">{kb_id.replace(" | ", ",")}</infon>'
        f'<location offset="{start}" length="{end - start}"/><text>{TEXT[start:end]}</text>'
        "</annotation>"
    )


def bioc(relation):
    return (
        '<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE collection SYSTEM "BioC.dtd">'
        f"<collection><document><id>7</id><passage><offset>0</offset><text>{TITLE}</text>"
        f"{annotation(0)}{annotation(1)}</passage><passage><offset>19</offset>"
        f"<text>{ABSTRACT}</text>{annotation(2)}{annotation(3)}</passage>"
        f"<relation>{relation}</relation></document></collection>"
    )


def infons(**values):
    return "".join(f'<infon key="{key}">{value}</infon>' for key, value in values.items())


def native(**fields):
    ents = [dict(zip(("start", "end", "label", "kb_id"), ent, strict=True)) for ent in ENTS]
    return json.dumps({"text": TEXT, "ents": ents, **fields})


FILES = {
    "a.PubTator": PUBTATOR.encode(),
    "windows.txt": codecs.BOM_UTF8 + ("\n" + PUBTATOR).replace("\n", "\r\n").encode(),
    "padded.txt": PUBTATOR.replace("\n", "  \n").encode(),
    "twice.txt": 2 * PUBTATOR.encode(),
    "utf16.txt": PUBTATOR.encode("utf-16"),
    "a.txt.gz": gzip.compress(PUBTATOR.encode()),
    "biored.XML": bioc(infons(type="CID", entity1="C1", entity2="D2")).encode(),
    "cdr.xml": bioc(infons(relation="CID", Chemical="C1", Disease="D2")).encode("utf-8-sig"),
    "roles.xml": bioc(infons(type="CID", role1="Chemical|C1", role2="Disease|D2")).encode(),
    "a.jsonl": native(facts=[{"head": "C1", "label": "CID", "tail": {"kb_id": "D2"}}]).encode(),
}


def read(folder, name, data):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_annotations(folder / name)


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_fact(name, tmp_path):
    (doc,), account = read(tmp_path, name, FILES[name])
    convert(tmp_path, tmp_path / "out" / "again.spacy")
    for same in doc, *read_annotations(tmp_path / "out" / "again.spacy")[0]:
        assert same.text == TEXT and same._.rels == ()
        assert [(e.start_char, e.end_char, e.label_, e.kb_id_) for e in same.ents] == ENTS
        (fact,) = same._.facts
        assert [span.text for span in fact.head.mentions] == ["Zolex", "ZLX"]
        assert (fact.label, fact.tail.kb_id, fact.tail.name) == ("CID", "D2", TEXT[19:42])
    assert (account.relations.kept, account.relations.left_out) == (1, 0)


def test_a_variants_id_stays_whole_and_a_fact_without_mentions_is_reported(tmp_path):
    changed = PUBTATOR.replace("\t-1", "\tp|SUB|V|600|E") + "7\tCID\tC1\tD9\n"
    (doc,), account = read(tmp_path, "a.txt", changed)
    assert doc.ents[1].kb_id_ == "p|SUB|V|600|E"
    assert [(r.reason, r.detail) for r in account.remarks] == [
        ("a concept has no mention in the record", "D9")
    ]


def test_a_fact_outlives_one_misplaced_mention(tmp_path):
    (doc,), account = read(tmp_path, "a.txt", PUBTATOR.replace("52\t55", "43\t46"))
    assert len(doc._.facts[0].head.mentions) == account.entities.left_out == 1


def test_copies_of_a_document_join_their_facts(tmp_path):
    copy = PUBTATOR.replace("7", "8").replace("\t18\t", "\t17\t").replace("C1\tD2", "C1\tD1")
    (doc,), _ = read(tmp_path, "a.txt", PUBTATOR + copy)
    assert sorted(fact.tail.kb_id for fact in doc._.facts) == ["D1", "D2"]


def test_bioc_nodes_relate_two_mentions(tmp_path):
    nodes = infons(type="CAUSES") + '<node refid="0" role="a"/><node refid="1" role="b"/>'
    (doc,), _ = read(tmp_path, "a.xml", bioc(nodes))
    assert [(rel.head.text, rel.tail.text) for rel in doc._.rels] == [("Zolex", "pain")]


def test_docred(tmp_path):
    def mention(sentence, start, label):
        return {"sent_id": sentence, "pos": [start, start + 1], "type": label}

    record = {
        "title": "Ada",
        "sents": [["Ada", "left", "."], ["She", "joined", "Acme"]],
        "vertexSet": [[mention(0, 0, "PER"), mention(1, 0, "PER")], [mention(1, 2, "ORG")]],
        "labels": [{"h": 0, "t": 1, "r": "P108", "evidence": [1]}],
    }
    (doc,), _ = read(tmp_path, "a.json", json.dumps([record]))
    (fact,) = doc._.facts
    assert [span.text for span in fact.head.mentions] == ["Ada", "She"]
    assert (fact.label, fact.tail.name, fact.tail.kb_id) == ("P108", "Acme", "Ada#1")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", PUBTATOR + "7\t3\tx\n", "line 8: neither a mention"),
        ("a.txt", PUBTATOR + "9\tCID\tC1\tD1\n", "line 8: no title line"),
        ("a.txt", PUBTATOR.replace("7\tCID\tC1\tD2\n", ""), "entities but no relations"),
        ("a.xml", bioc("")[:-20], "not valid XML"),
        ("a.xml", bioc("").replace(">19<", ">9999999999<"), "document 7: a passage's offset"),
        ("a.xml", bioc("").replace('length="5"', 'length="five"'), "'five' is not an offset"),
    ],
)
def test_a_broken_file_gets_one_error(name, data, message, tmp_path):
    with pytest.raises(RbertError, match=message):
        read(tmp_path, name, data)


def test_the_corpus_reader_keeps_facts_under_its_options(tmp_path):
    (tmp_path / "a.txt").write_text(PUBTATOR)
    convert(tmp_path / "a.txt", tmp_path / "a.spacy")
    options = {"max_length": 3, "augmenter": create_lower_casing_augmenter(1.0)}
    reader = spacy.registry.readers.get("spacy_rbert.Corpus.v1")(tmp_path / "a.spacy", **options)
    (example,) = reader(spacy.blank("en"))
    assert [(f.head.name, f.tail.kb_id) for f in example.reference._.facts] == [("zolex", "D2")]
