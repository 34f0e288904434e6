"""Variants of the training texts, for `distill`."""

import pytest
import spacy
import torch
import transformers
from helpers import gold_docs
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_rbert.workflows.variants import Rewriter

VOCAB = spacy.blank("en").vocab
WORDS = ["Ada", "works", "for", "Acme", ".", "42", "[MASK]", "\n", "é😀", "x" * 90]


@pytest.fixture(scope="module")
def writer(encoder, tmp_path_factory):
    """A language model that likes "##a" and "." best, and of whole words "oslo"."""
    folder = tmp_path_factory.mktemp("writer")
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    model = transformers.AutoModelForMaskedLM.from_pretrained(encoder)
    liked = tokenizer.convert_tokens_to_ids(["##a", ".", "oslo"])
    model.get_output_embeddings().bias.data[liked] = torch.tensor([60.0, 60.0, 40.0])
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def rewriter(writer):
    return Rewriter(writer, 0)


@given(st.lists(st.tuples(st.sampled_from(WORDS), st.booleans()), max_size=150), st.data())
def test_a_variant_changes_only_words_and_keeps_entities_in_place(rewriter, tokens, data):
    words, spaces = zip(("Ada", True), *tokens, strict=True)
    doc = Doc(VOCAB, list(words), list(spaces))
    edges = sorted(data.draw(st.sets(st.integers(0, len(doc)), min_size=2, max_size=8)))
    doc.ents = [Span(doc, *bounds, "X") for bounds in zip(edges[::2], edges[1::2], strict=False)]
    doc.spans["nested"] = [*doc.ents, Span(doc, edges[0], edges[-1], "Y")]
    (variant,) = rewriter.variants([doc], 1, "nested")
    for old, new in zip(doc, variant, strict=True):
        drawn = "Oslo" if old.is_title else "oslo"
        assert new.text == old.text or (old.is_alpha and new.text == drawn)
        assert (new.whitespace_, new.ent_iob_) == (old.whitespace_, old.ent_iob_)
    for old, new in (doc.ents, variant.ents), (doc.spans["nested"], variant.spans["nested"]):
        assert [(s.start, s.end, s.label_) for s in new] == [
            (s.start, s.end, s.label_) for s in old
        ]


def test_variants_follow_the_seed_and_have_no_gold_relations(writer):
    docs = gold_docs(spacy.blank("en"))[:1]
    first, again, other = (list(Rewriter(writer, n).variants(docs, 801, None)) for n in (1, 1, 2))
    assert [d.text for d in first] == [d.text for d in again] != [d.text for d in other]
    changed = [sum(d[i].lower_ == "oslo" for d in first) / 801 for i in range(5)]
    assert changed == pytest.approx([0.5, 0.25, 0.25, 0.5, 0], abs=0.08)
    assert not any(doc._.rels_annotated for doc in first)


def test_an_empty_doc_has_empty_variants(rewriter):
    assert [doc.text for doc in rewriter.variants([Doc(VOCAB)], 2, None)] == ["", ""]
