import json
import pickle

import pytest
import spacy
from helpers import CORPUS, gold_docs, triples, with_entities
from hypothesis import given
from hypothesis import strategies as st
from spacy.pipeline import merge_entities
from spacy.tokens import Doc, DocBin, Span

from spacy_rbert import RbertError, Relation

NLP = spacy.blank("en")


def described(doc):
    return [dict(rel) for rel in doc._.rels]


@st.composite
def docs(draw):
    words = draw(st.lists(st.text("abé😀$", min_size=1, max_size=3), min_size=1, max_size=10))
    doc = Doc(NLP.vocab, words, [draw(st.booleans()) for _ in words])

    def span():
        start = draw(st.integers(0, len(doc) - 1))
        end = draw(st.integers(start + 1, len(doc)))
        return Span(doc, start, end, draw(st.sampled_from(["", "X"])), kb_id="Q1")

    labels = draw(st.lists(st.sampled_from("RS"), max_size=4))
    doc._.rels = [Relation(span(), span(), label, 0.25) for label in labels]
    return doc


def through_docbin(doc):
    data = DocBin(docs=[doc], store_user_data=True).to_bytes()
    return next(DocBin().from_bytes(data).get_docs(spacy.blank("en").vocab))


@pytest.mark.parametrize(
    "carry",
    [
        lambda doc: Doc(NLP.vocab).from_bytes(doc.to_bytes()),
        lambda doc: Doc(NLP.vocab).from_json(json.loads(json.dumps(doc.to_json(["rels"])))),
        lambda doc: pickle.loads(pickle.dumps(doc)),
        through_docbin,
        Doc.copy,
    ],
)
@given(doc=docs())
def test_relations_survive_serialisation(carry, doc):
    copy = carry(doc)
    assert described(copy) == described(doc)
    assert copy._.rels_annotated


@given(st.lists(docs(), min_size=2, max_size=4))
def test_relations_survive_joining_and_splitting(parts):
    joined = Doc.from_docs(parts)
    assert triples(joined) == sorted(triple for part in parts for triple in triples(part))
    start, pieces = 0, []
    for part in parts:
        pieces.append(joined[start : start + len(part)].as_doc(copy_user_data=True))
        assert described(pieces[-1]) == described(part)
        start += len(part)
    assert described(Doc.from_docs(pieces)) == described(joined)


def test_rejoining_in_another_order_loses_and_invents_nothing():
    joined = Doc.from_docs(gold_docs(NLP))
    NLP.create_pipe("sentencizer")(joined)
    sentences = [sentence.as_doc(copy_user_data=True) for sentence in joined.sents]
    assert len(sentences) == len(CORPUS)
    assert triples(Doc.from_docs(sentences[::-1])) == triples(joined)


def test_a_relation_whose_tail_was_cut_off_is_gone():
    assert gold_docs(NLP)[0][:2].as_doc(copy_user_data=True)._.rels == ()


def test_relations_survive_merged_tokens():
    doc = NLP("Ada Lee works for the Acme Corp")
    doc.ents = [Span(doc, 0, 2, "PERSON"), Span(doc, 5, 7, "ORG")]
    doc._.rels = [Relation(*doc.ents, "WORKS_FOR")]
    assert triples(merge_entities(doc)) == [("Ada Lee", "WORKS_FOR", "Acme Corp")]
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[3:])
    assert triples(doc) == [("Ada Lee", "WORKS_FOR", "the Acme Corp")]


def test_relations_are_a_tuple_in_text_order():
    doc = NLP("a b c")
    late, early = Relation(doc[1:2], doc[2:], "R"), Relation(doc[2:], doc[:1], "S", 0.5)
    doc._.rels = [late, early, late]
    assert doc._.rels == (early, late)
    assert [rel.score for rel in doc._.rels] == [0.5, 1.0]
    assert len({early, *doc._.rels}) == 2


def test_no_relations_differs_from_not_annotated():
    doc = NLP("a b")
    assert doc._.rels == () and not doc._.rels_annotated
    doc._.rels = []
    assert doc._.rels == () and doc._.rels_annotated


def test_a_bad_value_is_refused_and_changes_nothing():
    doc, other = gold_docs(NLP)[:2]
    for bad in [("Ada", "WORKS_FOR", "Acme")], other._.rels:
        with pytest.raises(RbertError, match="Relation"):
            doc._.rels = bad
    assert triples(doc) == [("Ada", "WORKS_FOR", "Acme")]
    with pytest.raises(RbertError, match="same Doc"):
        Relation(doc[:1], other[:1], "R")


def test_format_1_opens_and_a_later_format_is_refused():
    doc = with_entities(NLP, "Ada works for Acme .")
    record = "WORKS_FOR", 0.5, 3339461542, ("PERSON", "Q1"), 14, 18, ("ORG", "")
    doc.user_data["._.", "spacy_rbert.rels/1/any", 0, 3] = record
    (rel,) = doc._.rels
    assert (rel.head.kb_id_, rel.label, rel.tail.text, rel.score) == (
        "Q1",
        "WORKS_FOR",
        "Acme",
        0.5,
    )
    doc.user_data["._.", "spacy_rbert.rels/2/any", 0, 3] = ()
    with pytest.raises(RbertError, match="Upgrade"):
        triples(doc)


def test_an_argument_is_the_entity_that_the_doc_now_has():
    doc = gold_docs(NLP)[0]
    doc.ents = [Span(doc, 0, 1, "PERSON", kb_id="Q1"), Span(doc, 3, 4, "FIRM", span_id="acme")]
    (rel,) = doc._.rels
    assert (rel.head.kb_id_, rel.tail.label_, rel.tail.id_) == ("Q1", "FIRM", "acme")
    assert rel["head"]["kb_id"] == "Q1"


@pytest.mark.parametrize(
    "edit",
    ["rel['label'] = 'X'", "rel.update(score=0)", "del rel['score']", "rel['head']['start'] = 1"],
)
def test_an_edit_is_refused(edit):
    with pytest.raises(RbertError, match=r"assign a list with it to doc\._\.rels"):
        exec(edit, {"rel": gold_docs(NLP)[0]._.rels[0]})
