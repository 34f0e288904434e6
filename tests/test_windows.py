"""Whatever the text and the spans, the head reads exactly each entity's own word pieces."""

import numpy as np
import pytest
import torch
from helpers import PER_PAIR, SINGLE_PASS, build, scores_of, train, triples, with_entities
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span
from transformers import AutoTokenizer

from spacy_rbert import RbertError
from spacy_rbert.models import pooling

WORDS = ["Ada", "works", "xyz", "$", "#", "[SEP]", ".", "\n", "\x00", "😀", "a-b"]


@pytest.fixture(scope="module", params=[PER_PAIR, SINGLE_PASS])
def untrained(request, encoder):
    reach = {"max_sentences": 99, "max_tokens": 999}
    nlp = build(encoder, request.param, {"max_pieces": 24}, suggester=reach)
    return train(nlp, 0), request.param, AutoTokenizer.from_pretrained(encoder)


@given(data=st.data())
def test_windows_hold_both_entities_whole(untrained, data):
    nlp, architecture, tokenizer = untrained
    size = data.draw(st.sampled_from([3, 20, 90]))
    doc = Doc(nlp.vocab, data.draw(st.lists(st.sampled_from(WORDS), min_size=size, max_size=size)))
    starts = data.draw(st.lists(st.integers(0, size - 1), min_size=2, max_size=6))
    ends = [min(size, start + data.draw(st.integers(1, 4))) for start in starts]
    doc.spans["rbert_entities"] = [Span(doc, *at, "ORG") for at in zip(starts, ends, strict=True)]
    pipe = nlp.get_pipe("relation_rbert")
    found = pipe.candidates(doc)
    windows = list(pipe.model.shims[0].windows([found]))
    assert sorted(row for window in windows for row in window.rows) == [*range(len(found.pairs))]
    for window in windows:
        assert len(window.ids) <= 64
        pieces = tokenizer.convert_ids_to_tokens(window.ids.tolist())
        assert pieces[0] == "[CLS]" and "[SEP]" not in pieces[:-1]
        for row, ranges in zip(window.rows, window.ranges, strict=True):
            assert ranges[-3].tolist() == [0, 1] and ranges.min() >= 0
            markers = {p for a, b in ranges[-2:] for p in (a, b - 1) if architecture == PER_PAIR}
            for entity, (start, end), marker in zip(
                found.pairs[row], ranges[-2:], "$#", strict=True
            ):
                own = tokenizer.tokenize(found.spans[entity].text, split_special_tokens=True)
                assert [pieces[p] for p in range(start, end) if p not in markers] == own
                assert not markers or pieces[start] == pieces[end - 1] == marker
    assert np.isfinite(scores_of(nlp, [doc])[0]).all()


def test_a_sentence_scores_the_same_in_a_long_document(any_nlp):
    sentence = "Acme , based in Oslo , employs Ada ."
    alone, long = scores_of(
        any_nlp, [with_entities(any_nlp, " ".join([sentence] * n)) for n in (1, 200)]
    )
    np.testing.assert_allclose(long, np.tile(alone, (200, 1)), atol=1e-5)


def test_a_long_text_with_no_boundaries_has_every_pair_scored(any_nlp):
    doc = with_entities(any_nlp, ("Ada works for Acme " + "and " * 70) * 30)
    (probs,) = scores_of(any_nlp, [doc])
    assert probs.shape[0] == 30 and np.allclose(probs.sum(1), 1)


def test_entities_longer_than_the_encoder_reads_are_refused(nlp):
    doc = nlp.make_doc("and " * 70 + "Ada")
    doc.ents = [Span(doc, 0, 70, "ORG"), Span(doc, 70, 71, "PERSON")]
    with pytest.raises(RbertError, match="71 word pieces"):
        triples(nlp.get_pipe("relation_rbert")(doc))


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 128), st.integers(0, 128)), min_size=1))
def test_pooling_equals_the_plain_mean_and_maximum(drawn):
    states = torch.randn(2, 128, 3, generator=torch.Generator().manual_seed(0))
    parts = [states[window, min(ends) : max(ends)] for window, *ends in drawn]
    ranges = torch.tensor([[129 * window + end for end in sorted(ends)] for window, *ends in drawn])
    padded = torch.nn.functional.pad(states, (0, 0, 1, 0))
    for pool, plain in (pooling.means, torch.mean), (pooling.maxima, torch.amax):
        expected = [plain(part, 0) if len(part) else torch.zeros(3) for part in parts]
        torch.testing.assert_close(pool(padded, ranges), torch.stack(expected))
