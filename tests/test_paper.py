"""The default architecture is the paper's model, recomputed here from its saved weights."""

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import srsly
import torch
from helpers import PER_PAIR, build, scores_of, train, with_entities
from transformers import AutoModel, AutoTokenizer


def saved_weights(nlp):
    model = srsly.msgpack_loads(nlp.get_pipe("relation_rbert").model.to_bytes())
    weights = srsly.msgpack_loads(model["shims"][0][0])["weights"]
    encoder = safetensors.torch.load(srsly.msgpack_loads(weights["encoder"])["state"])
    return encoder, safetensors.numpy.load(weights["head"])


@pytest.mark.parametrize("markers", [True, False])
@pytest.mark.parametrize("entity_vectors", [True, False])
def test_scores_follow_the_papers_equations(encoder, markers, entity_vectors):
    settings = {"markers": markers, "entity_vectors": entity_vectors, "max_encoder_rate": 5e-3}
    nlp = train(build(encoder, PER_PAIR, settings), 5)
    encoder_weights, w = saved_weights(nlp)
    bert = AutoModel.from_pretrained(encoder).eval()
    bert.load_state_dict(encoder_weights)

    # The text's own $, # and [SEP] are ordinary pieces.
    e1, e2 = (["$", "ada", "$"], ["#", "acme", "#"]) if markers else (["ada"], ["acme"])
    before, between = ["[CLS]", "#"], ["works", "[", "s", "##e", "##p", "]", "for", "$"]
    pieces = before + e1 + between + e2 + ["."]
    ids = AutoTokenizer.from_pretrained(encoder).convert_tokens_to_ids(pieces)
    H = bert(torch.tensor([ids])).last_hidden_state[0].detach().numpy()
    H1, H2 = H[2 : 2 + len(e1)], H[-1 - len(e2) : -1]

    h = [w["head.context.weight"] @ np.tanh(H[0]) + w["head.context.bias"]]
    for Hk in (H1, H2) if entity_vectors else ():
        h.append(w["head.entity.weight"] @ np.tanh(Hk.mean(0)) + w["head.entity.bias"])
    logits = w["head.output.weight"] @ np.concatenate(h) + w["head.output.bias"]
    expected = np.exp(logits) / np.exp(logits).sum()

    doc = with_entities(nlp, "# Ada works [SEP] for $ Acme .")
    np.testing.assert_allclose(scores_of(nlp, [doc])[0], [expected], atol=1e-6)
    assert len(expected) == 1 + 2 * 4 + 1  # None, four labels both ways, and one combination.
