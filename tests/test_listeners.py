"""Both components can listen to a `transformer` or a `tok2vec`, beside spaCy's own `ner`."""

import pytest
import spacy
from helpers import CORPUS, add_ruler, entities, examples_of, gold_docs, relation_model, triples
from thinc.api import fix_random_seed

from spacy_rbert import RbertError

pytestmark = pytest.mark.slow
WIDTH = 32
EXPECTED = [sorted(rels) for rels in CORPUS.values()]


def with_upstream(kind, encoder):
    """Give a pipeline with the upstream component and a stock `ner`, and a listener's config."""
    nlp = spacy.blank("en")
    if kind == "transformer":
        model = {"@architectures": "spacy-transformers.TransformerModel.v3", "name": encoder}
        listener = {
            "@architectures": "spacy-transformers.TransformerListener.v1",
            "pooling": {"@layers": "reduce_mean.v1"},
        }
    else:
        model = {"width": WIDTH, "depth": 1, "embed_size": 200}
        listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": WIDTH}
    nlp.add_pipe(kind, config={"model": model})
    nlp.add_pipe("ner", config={"model": {"tok2vec": listener}})
    return nlp, listener


def learn(nlp, steps=80):
    fix_random_seed(0)
    optimizer = nlp.initialize(lambda: examples_of(nlp))
    optimizer.learn_rate = 3e-3
    for _ in range(steps):
        nlp.update(examples_of(nlp), sgd=optimizer)
    return nlp


@pytest.fixture(scope="module", params=["transformer", "tok2vec"])
def listening(request, encoder):
    nlp, listener = with_upstream(request.param, encoder)
    config = {"model": relation_model(listener), "symmetric": ["RIVAL"]}
    nlp.add_pipe("relation_rbert", config=config)
    return learn(nlp)


def test_the_relations_listen(listening, tmp_path):
    listening.to_disk(tmp_path)
    for nlp in listening, spacy.load(tmp_path):
        assert list(map(triples, nlp.pipe(["", *CORPUS]))) == [[], *EXPECTED]
    scores = listening.evaluate(examples_of(listening))
    assert scores["ents_f"] == scores["rel_micro_f"] == scores["rel_e2e_micro_f"] == 1


def test_a_listener_without_its_upstream_names_the_remedy(listening, tmp_path):
    listening.to_disk(tmp_path)
    app = add_ruler(spacy.blank("en"))
    app.add_pipe("relation_rbert", source=spacy.load(tmp_path))
    with pytest.raises(RbertError, match="replace_listeners"):
        app("Ada works for Acme .")


def test_replace_listeners_lets_the_relations_stand_alone(listening, tmp_path):
    listening.to_disk(tmp_path / "whole")
    nlp = spacy.load(tmp_path / "whole")
    nlp.replace_listeners(nlp.pipe_names[0], "relation_rbert", ["model.tok2vec"])
    app = add_ruler(spacy.blank("en"))
    app.add_pipe("relation_rbert", source=nlp)
    app.to_disk(tmp_path / "alone")
    for copy in app, spacy.load(tmp_path / "alone"):
        assert list(map(triples, copy.pipe(CORPUS))) == EXPECTED


@pytest.mark.parametrize("kind", ["transformer", "tok2vec"])
def test_the_relations_alone_train_what_they_listen_to(kind, encoder):
    nlp, listener = with_upstream(kind, encoder)
    nlp.remove_pipe("ner")
    nlp.add_pipe("relation_rbert", config={"model": relation_model(listener)})
    before = learn(nlp, 1).get_pipe(kind).model.to_bytes()
    nlp.update(examples_of(nlp))
    assert nlp.get_pipe(kind).model.to_bytes() != before


@pytest.mark.parametrize("kind", ["transformer", "tok2vec"])
@pytest.mark.parametrize("architecture", ["spacy_rbert.SpanModel.v1", "spacy.Tagger.v2"])
def test_the_recogniser_listens(kind, architecture, encoder, tmp_path):
    nlp, listener = with_upstream(kind, encoder)
    model = {"@architectures": architecture, "tok2vec": listener}
    nlp.add_pipe("ner_rbert", config={"model": model})
    learn(nlp).to_disk(tmp_path)
    expected = list(map(entities, gold_docs(nlp)))
    for off in "ner", "ner_rbert":
        assert list(map(entities, spacy.load(tmp_path, disable=[off]).pipe(CORPUS))) == expected
