import csv
import json
import pickle
import re

import networkx
import pyarrow.parquet
import pytest
import spacy
from helpers import cli
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span

from spacy_rbert import Concept, Fact, RbertError, Relation, extract, read_annotations, to_rows

NLP = spacy.blank("en")
MARKED = re.compile(r"\[(.+?)\|(\w+)(?:\|(\w+))?\]")
STORY = (
    "[Tom Glocer|PERSON] leads [Thomson Reuters Corp|ORG] in [Leeds|GPE]. "
    "Today [Thomson Reuters|ORG] praised [Glocer|PERSON]."
)


def parse(marked):
    """Make a Doc from text with entities written as [text|label] or [text|label|kb_id]."""
    doc, ents = NLP(MARKED.sub(r"\1", marked)), []
    for found in MARKED.finditer(marked):
        start = len(MARKED.sub(r"\1", marked[: found.start()]))
        place = start, start + len(found[1])
        ents.append(doc.char_span(*place, found[2], found[3] or "", alignment_mode="expand"))
    doc.ents = ents
    return doc


def story():
    doc = parse(STORY)
    tom, company, leeds, short, glocer = doc.ents
    doc._.rels = [
        Relation(tom, company, "WORKS_FOR", 0.6),
        Relation(company, leeds, "BASED_IN", 0.7),
        Relation(glocer, short, "WORKS_FOR", 0.9),
    ]
    return doc


def groups(doc):
    """Number the concepts of all entities but the last, by relating each to that one."""
    *others, last = doc.ents
    doc._.rels = [Relation(ent, last, "NEAR") for ent in others]
    numbers = {span.start: n for n, fact in enumerate(doc._.facts) for span in fact.head.mentions}
    return "".join(str(numbers[ent.start]) for ent in others)


def test_a_fact_joins_the_mentions_of_a_pair():
    works, based = story()._.facts
    assert repr(works) == "Fact('Tom Glocer' -WORKS_FOR-> 'Thomson Reuters Corp', score=0.90)"
    assert [span.text for span in works.head.mentions] == ["Tom Glocer", "Glocer"]
    assert [rel.head.text for rel in works.evidence] == ["Glocer", "Tom Glocer"]
    assert (based.head, based.tail.label, based.tail.kb_id) == (works.tail, "GPE", "")
    assert len({works, based, story()._.facts[0]}) == 2
    assert NLP("No relations.")._.facts == ()


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("[Tom Lee|PER] , [LEE|PER] , [Tom|PER] , [Dr. Lee|PER] , [T. Lee|PER]", "00000"),
        ("[Lee|PER] quits . [Tom Lee|PER] left [Lee|ORG]", "001"),
        ("[Tom Lee|PER] , [Ann Lee|PER] , [Lee|PER] , [Ann|PER]", "0121"),
        ("[Tom Lee|PER] and Mrs. [Lee|PER]", "01"),
        ("[Tom Lee|PER] , [Mr Lee|PER] , [Ms Lee|PER]", "012"),
        ("[Mrs Ann Lee|PER] , [Mr Tom Lee|PER] , [Mrs Lee|PER] , Mr [Lee|PER]", "0101"),
        ("[Tom Lee Jr.|PER] , [Tom Lee|PER]", "01"),
        ("[Jan van Dam|Peop] , [van Dam|Peop] , [Jan H. Dam|Peop]", "001"),
        ("[Acme Corp.|ORG] , [Acme|ORG] , [the Acme Corporation|ORG] , [Acme's|ORG]", "0000"),
        ("[Acme Holdings, Inc.|ORG] , [Acme|ORG] , [Acme Bank|ORG]", "001"),
        ("[Acme Inc|ORG] , [Acme Ltd|ORG] , [Acme|ORG]", "012"),
        ("[nitric oxide synthase|Gene] ([NOS|Gene]) and [NOS|Chemical]", "000"),
        ("[Freight Board of Leeds|ORG] (LFB) and [LFB|ORG]", "01"),
        ("[Tidewell Pharma|ORG] (“TWP”) and [TWP|ORG]", "00"),
        ("[TWP|ORG] ([Tidewell Pharma|ORG])", "00"),
        ("the [U.S.|GPE] and [the United States|GPE] , [York|GPE] , [New York|GPE]", "0012"),
        ("[1.5|NUM] and [15|NUM]", "01"),
        ("[Big Blue|ORG|Q1] , [IBM|ORG|Q1] , [IBM|ORG|NIL] , [Orb|ORG|NIL]", "0001"),
        ("[Tom Lee|PER|Q1] , [Tom Lee|PER|Q2] , [Lee|PER]", "012"),
        ("[Tom Lee|PER|Q1] , [Lee|PER]", "00"),
    ],
)
def test_which_mentions_are_one_concept(marked, expected):
    assert groups(parse(marked + " near [Oslo|GPE]")) == expected


def test_coreference_clusters_come_before_names():
    doc = parse(
        "[Tom Lee|PER] met [Ann Lee|PER] . Chief executive [Lee|PER] hired the son of [Bo|PER] "
        "and [Cy|PER] near [Oslo|GPE]"
    )
    assert groups(doc) == "01234"
    doc.spans["coref_clusters_1"] = [doc[3:5], doc[6:9]]
    doc.spans["coref_clusters_2"] = [doc[1:2], doc[10:14], doc[15:16]]
    assert groups(doc) == "01120"


def test_two_names_in_one_relation_are_two_concepts():
    doc = parse("[Acme Holdings|ORG] bought [Acme|ORG] .")
    doc._.rels = [Relation(*doc.ents, "ACQUIRED")]
    assert [(f.head.name, f.tail.name) for f in doc._.facts] == [("Acme Holdings", "Acme")]


def test_mentions_come_from_the_span_group_that_has_the_arguments():
    doc = NLP("Tom Lee spoke . Lee joined Acme .")
    spans = [Span(doc, 0, 2, "PERSON"), Span(doc, 4, 5, "PERSON"), Span(doc, 6, 7, "ORG")]
    doc.spans["sc"] = spans
    doc._.rels = [Relation(*spans[1:], "WORKS_FOR")]
    assert doc._.facts[0].head.name == "Tom Lee"


def test_a_symmetric_label_gives_one_fact_for_both_directions(nlp):
    doc = nlp("Acme rivals Zenith .")
    doc._.rels = [*doc._.rels, Relation(*doc.ents[::-1], "RIVAL")]
    again = Doc(nlp.vocab).from_bytes(doc.to_bytes())
    assert [(fact.label, len(fact.evidence)) for fact in again._.facts] == [("RIVAL", 2)]
    doc._.rels = [Relation(*doc.ents, "OWNS"), Relation(*doc.ents[::-1], "OWNS")]
    assert len(doc._.facts) == 2


def copies_of(doc):
    stored = DocBin().from_bytes(DocBin(docs=[doc], store_user_data=True).to_bytes())
    as_json = json.loads(json.dumps(doc.to_json(underscore=["facts"])))
    return (
        pickle.loads(pickle.dumps(doc)),
        next(stored.get_docs(NLP.vocab)),
        Doc(NLP.vocab).from_json(as_json),
        Doc.from_docs([part.as_doc(copy_user_data=True) for part in (doc[:9], doc[9:])]),
    )


def test_facts_survive_what_relations_do():
    doc = story()
    for same in copies_of(doc):
        assert same._.facts == doc._.facts
    assert [fact.head.name for fact in doc[9:].as_doc(copy_user_data=True)._.facts] == ["Glocer"]


def test_assigning_facts_keeps_their_relations_and_edits_are_refused():
    doc = story()
    doc._.facts = [fact for fact in doc._.facts if fact.score > 0.8]
    assert [rel.label for rel in doc._.rels] == ["WORKS_FOR"] * 2
    with pytest.raises(RbertError, match="cannot be changed"):
        doc._.facts[0].head["name"] = "Tom"
    with pytest.raises(RbertError, match="list of Fact"):
        doc._.facts = [("Tom", "WORKS_FOR", "Acme")]
    assert len(doc._.rels) == 2


def gold_story():
    """Facts with no evidence, one of them about a concept that no rule would have grouped."""
    doc = parse(STORY)
    tom, company, leeds, short, glocer = doc.ents
    person, firm = Concept([tom, glocer], "Q1"), Concept([company, leeds, short])
    doc._.facts = [Fact(person, firm, "LEADS"), Fact(firm, person, "PRAISES", 0.5)]
    return doc


def test_assigned_facts_are_kept_as_given_and_survive():
    doc = gold_story()
    leads, praises = doc._.facts
    assert (leads.head.kb_id, len(leads.tail.mentions), praises.score) == ("Q1", 3, 0.5)
    assert doc._.rels == leads.evidence == () and to_rows([leads])[0]["tail_label"] == "ORG"
    for same in copies_of(doc):
        assert same._.facts == doc._.facts
    part = doc[9:].as_doc(copy_user_data=True)
    assert [(f.head.name, f.tail.name) for f in part._.facts][:1] == [("Thomson Reuters", "Glocer")]
    assert doc[:2].as_doc(copy_user_data=True)._.facts == ()
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:2])
    assert [fact.head.name for fact in doc._.facts] == ["Tom Glocer", "Thomson Reuters Corp"]
    doc._.rels = []
    assert doc._.facts == ()


def test_a_component_replaces_only_the_facts_with_its_labels(nlp):
    doc = parse("[Ada|PERSON] works for [Acme|ORG] .")
    ada, acme = (Concept([ent]) for ent in doc.ents)
    doc._.facts = [Fact(acme, ada, "WORKS_FOR"), Fact(acme, ada, "PAYS")]
    facts = nlp.get_pipe("relation_rbert")(doc)._.facts
    assert [(f.head.name, f.label) for f in facts] == [("Acme", "PAYS"), ("Ada", "WORKS_FOR")]


def test_a_mention_of_two_concepts_is_evidence_for_both():
    doc = NLP("Drug harms liver and kidney")
    doc.ents = [Span(doc, 0, 1, "C", kb_id="C1"), Span(doc, 2, 5, "D", kb_id="D1 | D2")]
    doc._.rels = [Relation(*doc.ents, "HARMS")]
    assert [fact.tail.kb_id for fact in doc._.facts] == ["D1", "D2"]


def test_a_fact_of_another_doc_is_refused():
    with pytest.raises(RbertError, match="not a span of this Doc"):
        NLP("Something else entirely.")._.facts = gold_story()._.facts


NAMES = ["Tom Lee", "Lee", "Mrs Lee", "Acme Inc", "Acme", "AI", "the", ".", "Ann Lee Jr."]
MENTION = st.tuples(
    st.sampled_from(NAMES), st.sampled_from(["PER", "ORG"]), st.sampled_from(["", "", "|Q1", "|Q2"])
)


@given(st.lists(MENTION, min_size=2, max_size=8), st.data())
def test_each_relation_is_evidence_once_and_each_mention_has_one_concept(mentions, data):
    doc = parse(" ( ".join(f"[{text}|{label}{kb_id}]" for text, label, kb_id in mentions))
    pairs = st.lists(st.permutations(doc.ents), min_size=1, max_size=6)
    doc._.rels = [Relation(head, tail, "R") for head, tail, *_ in data.draw(pairs)]
    facts = doc._.facts
    evidence = [rel for fact in facts for rel in fact.evidence]
    assert len(evidence) == len(doc._.rels) and set(evidence) == set(doc._.rels)
    for fact in facts:
        assert all(r.head in fact.head.mentions for r in fact.evidence)
        assert all(r.tail in fact.tail.mentions for r in fact.evidence)
    concepts = {concept for fact in facts for concept in (fact.head, fact.tail)}
    starts = [span.start for concept in concepts for span in concept.mentions]
    assert len(starts) == len(set(starts))
    assert all({s.kb_id_ for s in c.mentions} <= {"", c.kb_id} for c in concepts)


def test_flat_rows():
    doc = story()
    assert to_rows(doc._.facts)[0] == {
        **{"head": "Tom Glocer", "head_label": "PERSON", "head_kb_id": "", "label": "WORKS_FOR"},
        **{"tail": "Thomson Reuters Corp", "tail_label": "ORG", "tail_kb_id": "", "score": 0.9},
        **{"count": 2, "sentence": "Today Thomson Reuters praised Glocer."},
    }
    other = parse("[Bo|PER] runs [Orb|ORG]")
    other._.rels = [Relation(*other.ents, "RUNS")]
    *_, last, foreign = to_rows(doc._.rels + other._.rels)
    assert doc.text[last["head_start"] : last["head_end"]] == last["head"] == "Glocer"
    assert foreign["sentence"] == "Bo runs Orb"


@pytest.fixture
def source(tmp_path):
    marked = {
        "a": "[Ada|PERSON] works for [Acme Corp|ORG] .\n\n[ADA|PERSON] works for [Acme|ORG] .",
        "b": "[Ada|PERSON] works for [Acme|ORG] .",
    }
    with (tmp_path / "in.jsonl").open("w") as file:
        for doc_id, text in marked.items():
            print(json.dumps({"id": doc_id, **parse(text).to_json()}), file=file)
    return tmp_path / "in.jsonl"


def test_extract_writes_a_row_for_each_fact(model, source, tmp_path):
    for name in "out.csv", "out.parquet", "out.jsonl":
        cli("extract", model, source, "--output", tmp_path / name, "--facts")
    rows = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    found = [(row["id"], row["label"], row["tail"], row["count"]) for row in rows]
    assert found == [("a", "WORKS_FOR", "Acme Corp", 2), ("b", "WORKS_FOR", "Acme", 1)]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.DictReader(file)) == [{k: str(v) for k, v in r.items()} for r in rows]
    record = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    company = record["concepts"][record["facts"][0]["tail"]["concept"]]
    assert [mention["text"] for mention in company["mentions"]] == ["Acme Corp", "Acme"]
    assert [len(doc._.facts) for doc in read_annotations(tmp_path / "out.jsonl")[0]] == [1, 1]
    printed = cli("extract", model, "--facts", "--text", "Ada works for Acme .\n\n" * 2)
    assert printed.count("Ada -WORKS_FOR-> Acme") == 1


def test_a_graph_has_a_node_for_each_concept_and_evidence_on_its_edges(model, source, tmp_path):
    extract(model, source, tmp_path / "out.graphml")
    graph = networkx.read_graphml(tmp_path / "out.graphml")
    assert dict(graph.nodes(data="mentions")) == {"name:ada": 3, "name:acme": 3}
    ((_, _, edge),) = graph.edges(data=True)
    assert (edge["count"], json.loads(edge["documents"])) == (3, ["a", "b"])
    assert " works for Acme" in edge["sentence"]

    with source.open("a") as file:
        print(json.dumps(parse("[Ada|PERSON] works for [Acme Ltd|ORG] .").to_json()), file=file)
    extract(model, source, tmp_path / "more.graphml")
    names = dict(networkx.read_graphml(tmp_path / "more.graphml").nodes(data="label"))
    assert sorted(names.values()) == ["Acme", "Acme Corp", "Acme Ltd", "Ada"]
