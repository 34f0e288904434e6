import pytest
import spacy
from helpers import DATA, needs_data, with_entities
from spacy.tokens import Span

from spacy_rbert import RbertError, read_annotations


def pairs(text, prepare=lambda doc: None, spans_key=None, **suggester):
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("relation_rbert", config={"suggester": suggester, "spans_key": spans_key})
    doc = with_entities(nlp, text)
    prepare(doc)
    found = pipe.candidates(doc)
    return [f"{found.spans[i]}/{found.spans[j]}" for i, j in found.pairs]


def test_sentence_distance_uses_punctuation_where_a_doc_has_no_boundaries():
    text = "Ada met Bo. Acme grew. Oslo slept."
    assert pairs(text) == ["Ada/Bo"]
    assert pairs(text, max_sentences=1) == ["Ada/Bo", "Ada/Acme", "Bo/Acme", "Acme/Oslo"]


def test_a_docs_own_boundaries_win():
    def one_sentence(doc):
        for token in doc:
            token.is_sent_start = token.i == 0

    assert pairs("Ada left. Bo came.", one_sentence) == ["Ada/Bo"]


def test_token_distance_and_types():
    text = "Ada and Bo went to Acme"
    assert pairs(text, max_tokens=2) == ["Ada/Bo", "Bo/Acme"]
    assert pairs(text, types=[["ORG", "PERSON"]]) == ["Ada/Acme", "Bo/Acme"]


def test_a_span_group_may_nest_overlap_and_repeat():
    def add(doc):
        doc.spans["sc"] = [Span(doc, *at, "X") for at in [(1, 3), (0, 1), (0, 2), (0, 1)]]

    assert pairs("a b c", add, "sc") == ["a b/a", "a b/b c", "a/b c"]


def test_a_runaway_entity_is_no_candidate(nlp):
    doc = nlp.make_doc("Ada " + "and " * 600)
    doc.ents = [Span(doc, 0, 1, "PERSON"), Span(doc, 1, 601, "ORG")]
    (pair,) = nlp.get_pipe("relation_rbert").explain(doc)
    assert pair.reason == "needs max_width = 600"


def test_a_custom_suggester_is_checked():
    spacy.registry.misc.register("test.Backwards.v1", func=lambda: lambda doc, spans: [(1, 0)])
    spacy.registry.misc.register("test.Loop.v1", func=lambda: lambda doc, spans: [(1, 1)])
    assert pairs("Ada Bo Acme", **{"@misc": "test.Backwards.v1"}) == ["Ada/Bo"]
    with pytest.raises(RbertError, match="two different indices"):
        pairs("Ada Bo", **{"@misc": "test.Loop.v1"})


@needs_data
@pytest.mark.parametrize("name", ["semeval2010/TEST_FILE_FULL.TXT", "conll04", "scierc"])
@pytest.mark.slow
def test_the_defaults_reach_98_percent_of_each_benchmark(name):
    pipe = spacy.blank("en").add_pipe("relation_rbert")
    reached = []
    for doc in read_annotations(DATA / name)[0]:
        found = pipe.candidates(doc)
        ends = [(span.start, span.end) for span in found.spans]
        suggested = [{ends[i], ends[j]} for i, j in found.pairs]
        reached += [{(s.start, s.end) for s in (r.head, r.tail)} in suggested for r in doc._.rels]
    assert sum(reached) / len(reached) >= 0.98


@pytest.mark.parametrize("stale", [[], [(1, 3), (1, 2)]])
def test_a_stale_group_does_not_override_the_docs_entities(stale):
    def add(doc):
        doc.spans["rbert_entities"] = [Span(doc, *at, "X") for at in stale]

    assert pairs("Ada works for Acme", add) == ["Ada/Acme"]


def test_a_group_keeps_its_nested_spans_beside_an_entity_that_was_added_later():
    def add(doc):
        doc.spans["rbert_entities"] = [Span(doc, 0, 2, "X"), Span(doc, 1, 2, "X")]
        doc.ents = [Span(doc, 0, 2, "X"), Span(doc, 2, 3, "X")]

    assert pairs("a b c", add) == ["a b/b", "a b/c", "b/c"]
