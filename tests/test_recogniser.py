import pickle
from itertools import product

import numpy as np
import pytest
import spacy
from helpers import CORPUS, entities, examples_of, gold_docs, train
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span
from spacy.training import biluo_tags_to_spans, offsets_to_biluo_tags

from spacy_rbert import RbertError


def build(encoder):
    nlp = spacy.blank("en")
    tok2vec = {"name": encoder, "max_encoder_rate": 5e-3}
    nlp.add_pipe("ner_rbert", config={"model": {"tok2vec": tok2vec}})
    return nlp


@pytest.fixture(scope="module")
def trained(encoder):
    return train(build(encoder), 80)


def test_it_learns_and_reloads(trained, tmp_path):
    trained.to_disk(tmp_path)
    nlp = pickle.loads(pickle.dumps(spacy.load(tmp_path)))
    assert nlp.get_pipe("ner_rbert").labels == ("GPE", "ORG", "PERSON")
    found = nlp.pipe(["", *CORPUS, " "], batch_size=3)
    assert list(map(entities, found))[:-1] == [[], *map(entities, gold_docs(nlp))]
    assert nlp.evaluate(examples_of(nlp))["ents_f"] == 1
    assert nlp("").ents == ()


def test_entities_that_the_doc_has_stay(trained):
    doc = trained.make_doc("Ada works for Acme .")
    doc.set_ents([Span(doc, 2, 4, "OWN", kb_id="Q1")], default="missing")
    assert entities(trained(doc)) == [(0, 1, "PERSON"), (2, 4, "OWN")]
    assert doc.ents[1].kb_id_ == "Q1" and doc.has_annotation("ENT_IOB", require_complete=True)


def test_unannotated_tokens_teach_nothing_and_new_types_are_added(encoder):
    nlp = train(build(encoder), 0)
    doc = nlp.make_doc("Ada met Bo")
    assert nlp.update(examples_of(nlp, [doc]))["ner_rbert"] == 0
    doc.ents = [Span(doc, 0, 1, "NEW")]
    assert nlp.update(examples_of(nlp, [doc]))["ner_rbert"] > 0
    assert "NEW" in nlp.get_pipe("ner_rbert").labels
    with pytest.raises(RbertError, match="no entities to learn from"):
        train(build(encoder), 0, [nlp.make_doc("Ada")])


@given(st.integers(1, 3), st.integers(0, 10**6))
def test_it_picks_the_likeliest_tags_that_spell_whole_entities(trained, length, seed):
    tagger, doc = trained.get_pipe("ner_rbert"), Doc(trained.vocab, ["a"] * length)
    names = ["O", *(f"{p}-{label}" for label in tagger.labels for p in "BILU")]
    logits = np.random.default_rng(seed).normal(size=(length, len(names))).astype(np.float32)

    def spells_entities(tags):
        try:
            spans = biluo_tags_to_spans(doc, tags)
            offsets = [(span.start_char, span.end_char, span.label_) for span in spans]
            return offsets_to_biluo_tags(doc, offsets) == list(tags)
        except ValueError:
            return False

    def total(tags):
        return sum(logits[i, names.index(tag)] for i, tag in enumerate(tags))

    best = next(filter(spells_entities, sorted(product(names, repeat=length), key=total)[::-1]))
    expected = [(span.start, span.end, span.label_) for span in biluo_tags_to_spans(doc, best)]
    tagger.set_annotations([doc], [logits])
    assert entities(doc) == expected
