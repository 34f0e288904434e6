import numpy as np
import onnx
import pytest
import spacy
from helpers import CORPUS, build, cli, gold_docs, save_encoder, scores_of, train, with_entities

from spacy_rbert import RbertError, optimize

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["per_pair", "single_pass"])
def test_int8_scores_stay_close_and_are_the_same_in_any_batch(saved, name):
    full, small = spacy.load(saved[name]), spacy.load(saved[f"{name}_int8"])
    docs = [with_entities(full, text) for text in CORPUS]
    together = np.concatenate(scores_of(small, docs))
    np.testing.assert_allclose(together, np.concatenate(scores_of(full, docs)), atol=0.02)
    alone = np.concatenate([scores_of(small, [doc])[0] for doc in docs])
    np.testing.assert_array_equal(together, alone)


def test_int8_agrees_where_the_head_reads_few_states(saved):
    texts = "and and Ada works for Acme and and", "and " * 20 + "Bo Zenith", "Ada Bo and Oslo and"
    for name in "per_pair", "single_pass":
        full, small = spacy.load(saved[name]), spacy.load(saved[f"{name}_int8"])
        docs = [with_entities(full, text) for text in texts]
        found, wanted = (np.concatenate(scores_of(nlp, docs)) for nlp in (small, full))
        np.testing.assert_allclose(found, wanted, atol=0.05)


def test_no_two_neighbouring_products_can_saturate_16_bits(saved):
    shim = spacy.load(saved["single_pass_int8"]).get_pipe("relation_rbert").model.shims[0]
    graph = onnx.load_from_string(shim.state.runtime.graph).graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    products = [node for node in graph.node if "DynamicQuantizeMatMul" in node.op_type]
    assert len(products) >= 8
    for node in products:
        weight = weights[node.input[1]].astype(int)
        assert 255 * abs(weight[::2] + weight[1::2]).max() < 2**15


@pytest.mark.parametrize("family", ["roberta", "distilbert", "modernbert"])
def test_other_encoders(family, corpus, tmp_path):
    nlp = train(build(save_encoder(tmp_path / "encoder", family)), 20)
    nlp.to_disk(tmp_path / "full")
    optimize(tmp_path / "full", tmp_path / "small", dev=corpus, max_loss=100)
    docs = [*gold_docs(nlp), with_entities(nlp, "Ada " + "and " * 50 + "Acme")]
    small, full = (
        np.concatenate(scores_of(n, docs)) for n in (spacy.load(tmp_path / "small"), nlp)
    )
    np.testing.assert_allclose(small, full, atol=0.02)


def test_a_copy_that_misses_the_margin_is_not_written(model, corpus, tmp_path):
    with pytest.raises(RbertError, match="Nothing was written"):
        optimize(model, tmp_path / "out", dev=corpus, max_loss=-1)
    assert not list(tmp_path.iterdir())
    (tmp_path / "meta.json").write_text("{}")
    cli("optimize", model, tmp_path, "--dev", corpus, "--max-loss=-1", "--overwrite", "--optional")
    assert not tmp_path.exists()


def test_refusals(saved, model, corpus, tmp_path):
    with pytest.raises(RbertError, match="exists"):
        optimize(model, tmp_path, dev=corpus, overwrite=True)
    with pytest.raises(RbertError, match="--dev"):
        optimize(model, tmp_path / "out")
    with pytest.raises(RbertError, match="already int8"):
        optimize(saved["single_pass_int8"], tmp_path / "out", dev=corpus)
