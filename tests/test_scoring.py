import re

import pytest
import spacy
from helpers import DATA, examples_of, gold_docs, needs_data
from spacy.tokens import Span
from spacy.training import Example

from spacy_rbert import Relation, score_relations

NLP = spacy.blank("en")


def pair_doc(answer, words="a b"):
    doc = NLP(words)
    found = re.fullmatch(r"(.+)\(e(\d),e\d\)", answer)
    spans = [doc[:1], doc[1:]]
    doc._.rels = [Relation(*spans[:: 1 if found[2] == "1" else -1], found[1])] if found else []
    return doc


@needs_data
@pytest.mark.parametrize(("sample", "official"), [(1, 64.09), (2, 6.35), (3, 11.11), (5, 44.44)])
def test_macro_f_is_the_official_semeval_score(sample, official):
    key, proposed = (
        dict(
            map(
                str.split,
                (DATA / f"semeval2010/scorer/{name}{sample}.txt").read_text().splitlines(),
            )
        )
        for name in ("answer_key", "proposed_answer")
    )
    examples = [Example(pair_doc(proposed.get(i, "")), pair_doc(key[i])) for i in key]
    assert round(100 * score_relations(examples)["rel_macro_f"], 2) == official


def test_direction_matters_unless_the_label_is_symmetric():
    examples = [Example(pair_doc("R(e2,e1)"), pair_doc("R(e1,e2)"))]
    assert score_relations(examples)["rel_micro_f"] == 0
    assert score_relations(examples, symmetric=["R"])["rel_micro_f"] == 1


def test_micro_macro_and_per_label():
    answers = [("R(e1,e2)", "R(e1,e2)"), ("Other", "R(e1,e2)"), ("T(e1,e2)", "S(e1,e2)")]
    scores = score_relations(Example(*map(pair_doc, pair)) for pair in answers)
    assert (scores["rel_micro_p"], scores["rel_micro_r"]) == pytest.approx((1 / 2, 1 / 3))
    assert scores["rel_macro_f"] == pytest.approx(1 / 3)
    assert scores["rel_per_type"]["R"] == pytest.approx(
        {"p": 1, "r": 0.5, "f": 2 / 3, "support": 2}
    )


def test_unannotated_references_give_no_score():
    assert score_relations([Example(pair_doc("R(e1,e2)"), NLP("a b"))])["rel_micro_f"] is None


def test_a_gold_relation_that_was_never_a_candidate_is_a_miss(model):
    nlp = spacy.load(model, config={"components.relation_rbert.suggester.max_tokens": 2})
    scores = nlp.evaluate(examples_of(nlp))
    assert scores["rel_micro_p"] == 1
    assert scores["rel_micro_r"] == pytest.approx(3 / 7)


@pytest.mark.filterwarnings("ignore:.*not trained on the entity type")
def test_gold_entity_and_end_to_end_scores_have_their_own_names(nlp):
    docs = gold_docs(nlp)
    docs[0].ents = [Span(docs[0], 0, 1, "ROBOT"), docs[0].ents[1]]
    scores = nlp.evaluate(examples_of(nlp, docs))
    assert scores["rel_micro_f"] == 1
    assert scores["rel_e2e_micro_f"] == pytest.approx(6 / 7)
    nlp.remove_pipe("entity_ruler")
    scores = nlp.evaluate(examples_of(nlp))
    assert scores["rel_micro_f"] == 1 and "rel_e2e_micro_f" not in scores
