"""The default architecture is the paper's model, recomputed and retrained here from its weights."""

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import spacy
import srsly
import torch
from helpers import (
    NO_DROPOUT,
    PER_PAIR,
    ROOT,
    build,
    examples_of,
    gold_docs,
    scores_of,
    train,
    with_entities,
)
from torch.nn.functional import cross_entropy, linear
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

    h = [w["reducer.context.weight"] @ np.tanh(H[0]) + w["reducer.context.bias"]]
    for Hk in (H1, H2) if entity_vectors else ():
        h.append(w["reducer.entity.weight"] @ np.tanh(Hk.mean(0)) + w["reducer.entity.bias"])
    logits = w["scorer.output.weight"] @ np.concatenate(h) + w["scorer.output.bias"]
    expected = np.exp(logits) / np.exp(logits).sum()

    doc = with_entities(nlp, "# Ada works [SEP] for $ Acme .")
    np.testing.assert_allclose(scores_of(nlp, [doc])[0], [expected], atol=1e-6)
    assert len(expected) == 1 + 2 * 4 + 1  # None, four labels both ways, and one combination.


def test_training_follows_adam_with_a_falling_rate_and_a_global_clip(encoder):
    steps, rate = 8, 3e-3
    rates = {"max_encoder_rate": rate, "max_head_rate": rate}
    model = rates | {"mixed_precision": False, "transformer_config": NO_DROPOUT}
    nlp = build(encoder, PER_PAIR, model)
    docs = [gold_docs(nlp)[i] for i in (0, 1, 3)]
    marked = ["$ Ada $ works for # Acme # .", "$ Zenith $ employs # Bo # ."]
    marked.append("$ Ada $ visited # Zenith # .")
    classes = torch.tensor([1, 2, 0])  # WORKS_FOR forwards, backwards, and no relation.
    encoder_weights, head = saved_weights(train(nlp, 0, docs))

    bert = AutoModel.from_pretrained(encoder).eval()
    bert.load_state_dict(encoder_weights)
    w = {name: torch.tensor(array, requires_grad=True) for name, array in head.items()}
    tokenizer = AutoTokenizer.from_pretrained(encoder)

    def layer(name, x):
        part = "scorer" if name == "output" else "reducer"
        return linear(x, w[f"{part}.{name}.weight"], w[f"{part}.{name}.bias"])

    def logits(text):
        pieces = ["[CLS]", *tokenizer.tokenize(text)]
        H = bert(torch.tensor([tokenizer.convert_tokens_to_ids(pieces)])).last_hidden_state[0]
        h = [layer("entity", H[pieces.index(m) :][:3].mean(0).tanh()) for m in "$#"]
        return layer("output", torch.cat([layer("context", H[0].tanh()), *h]))

    parameters = [*bert.parameters(), *w.values()]
    adam, expected, norms = torch.optim.Adam(parameters), [], []
    for step in range(steps):
        loss = cross_entropy(torch.stack(list(map(logits, marked))), classes)
        adam.zero_grad()
        loss.backward()
        norms.append(torch.nn.utils.clip_grad_norm_(parameters, 1.0))
        adam.param_groups[0]["lr"] = rate * (1 - step / steps)
        adam.step()
        expected.append(loss.item())

    settings = spacy.util.load_config(ROOT / "configs" / "paper.cfg")["training"]["optimizer"]
    settings["learn_rate"].update(steps=steps, peak=10 * rate)  # The model caps it, as in `paper`.
    optimizer, found = spacy.registry.resolve({"optimizer": settings})["optimizer"], []
    for _ in range(steps):
        found.append(nlp.update(examples_of(nlp, docs), sgd=optimizer)["relation_rbert"])
        optimizer.step_schedules()
    assert found == pytest.approx(expected, abs=1e-4)
    assert max(norms) > 1 and expected[-1] < expected[0] - 0.1
