"""The registered models, each made of an encoder, a reducer and a scorer."""

from collections.abc import Callable
from typing import Any

from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d

from ..doc.candidates import Candidates
from ..doc.spans import SpanCandidates
from .encoders import (
    BERT,
    PairEncoder,
    build_document_encoder,
    build_late_mark_encoder,
    build_per_pair_encoder,
    build_single_pass_encoder,
    settings_after,
)
from .heads import (
    TOKEN_VECTORS,
    Head,
    Reducer,
    build_document_reducer,
    build_gap_reducer,
    build_linear_scorer,
    build_rbert_reducer,
    build_span_reducer,
)
from .inputs.layouts import PlainTokens, Spans
from .nodes import network_layer, states_layer
from .settings import Settings
from .shim import NetworkShim

RelationModel = Model[list[Candidates], Floats2d]
"""From candidates to a row of class logits for each pair, in order."""

SpanModel = Model[list[SpanCandidates], Floats2d]
"""From candidates to a row of logits for each span: "no entity", and then each type."""

SPAN_WINDOW = 256
NO_ENTITY_BIAS = 4.0
"""About one candidate span in fifty is an entity."""
NO_FACT_BIAS = 4.0
"""Few of a document's pairs state a fact."""


@registry.architectures("spacy_rbert.RelationModel.v1")
def build_relation_model(encoder: PairEncoder, reducer: Reducer, scorer: Callable) -> RelationModel:
    """Build a relation model from its parts.

    encoder: Marks the entities and gives the text's states.
    reducer: Makes a vector for each pair from those states.
    scorer: Turns that vector into a logit for each class.
    """
    return network_layer(
        NetworkShim(encoder.layout, Head(reducer, scorer), encoder.settings),
        states=encoder.states,
        n_layers=encoder.n_layers,
        grad_factor=encoder.grad_factor,
    )


@registry.architectures("spacy_rbert.SpanModel.v1")
def build_span_model(
    tok2vec: Model, reducer: Reducer | None = None, scorer: Callable | None = None
) -> SpanModel:
    """Build a model for `ner_rbert` that scores whole spans, so that entities can nest.

    tok2vec: `spacy_rbert.SharedEncoder.v1`, a listener, or any of spaCy's `tok2vec` layers.
    reducer: Makes a vector for each span. By default, `spacy_rbert.SpanReducer.v1`.
    scorer: Turns that vector into logits. By default, one linear layer.
    """
    scorer = scorer or build_linear_scorer(dropout=False, none_bias=NO_ENTITY_BIAS)
    head, states = Head(reducer or build_span_reducer(), scorer), states_layer(tok2vec)
    shim = NetworkShim(Spans(SPAN_WINDOW), head, settings_after(states))
    return network_layer(shim, states=states)


@registry.architectures("spacy_rbert.RBert.v1")
def build_rbert(
    *,
    name: str = BERT,
    markers: bool = True,
    entity_vectors: bool = True,
    typed_markers: bool = False,
    end_token: bool = False,
    max_pieces: int = 128,
    batch_pieces: int = 2048,
    max_encoder_rate: float = 5e-5,
    max_head_rate: float = 1e-3,
    freeze_embeddings: bool = False,
    mixed_precision: bool = True,
    transformer_config: dict[str, Any] | None = None,
) -> RelationModel:
    """Build R-BERT as published (Wu and He 2019), from `PerPairEncoder` and `RBertReducer`.
    The arguments are theirs."""
    arguments = dict(locals())
    reducer = build_rbert_reducer(entity_vectors=arguments.pop("entity_vectors"))
    return build_relation_model(build_per_pair_encoder(**arguments), reducer, build_linear_scorer())


@registry.architectures("spacy_rbert.SinglePass.v1")
def build_single_pass(
    *,
    name: str = BERT,
    depth: int | None = None,
    max_pieces: int = 256,
    layer_decay: float = 1.0,
    mask_rate: float = 0.0,
    batch_pieces: int = 2048,
    max_encoder_rate: float = 5e-5,
    max_head_rate: float = 1e-3,
    freeze_embeddings: bool = True,
    mixed_precision: bool = True,
    transformer_config: dict[str, Any] | None = None,
) -> RelationModel:
    """Build single-pass R-BERT, from `SinglePassEncoder` and `GapReducer`. The arguments are the
    encoder's."""
    encoder = build_single_pass_encoder(**locals())
    return build_relation_model(encoder, build_gap_reducer(), build_linear_scorer())


@registry.architectures("spacy_rbert.LateMark.v1")
def build_late_mark(
    tok2vec: Model, *, layers: int = 1, max_pieces: int = 256, grad_factor: float = 1.0
) -> RelationModel:
    """Build the model that reads another layer's states, from `LateMarkEncoder` and `GapReducer`.
    The arguments are the encoder's. spaCy's tools find a listener here, at `model.tok2vec`."""
    encoder = build_late_mark_encoder(**locals())
    return build_relation_model(encoder, build_gap_reducer(), build_linear_scorer())


@registry.architectures("spacy_rbert.Document.v1")
def build_document_model(tok2vec: Model, *, grad_factor: float = 1.0) -> RelationModel:
    """Build the model for pairs that are any distance apart, from `DocumentEncoder` and
    `DocumentReducer`. The arguments are the encoder's."""
    encoder = build_document_encoder(**locals())
    scorer = build_linear_scorer(none_bias=NO_FACT_BIAS)
    return build_relation_model(encoder, build_document_reducer(), scorer)


@registry.architectures("spacy_rbert.Tok2Vec.v1")
def build_tok2vec(
    *,
    name: str = BERT,
    width: int = 128,
    max_pieces: int = 128,
    batch_pieces: int = 2048,
    max_encoder_rate: float = 5e-5,
    max_head_rate: float = 1e-3,
    freeze_embeddings: bool = True,
    mixed_precision: bool = True,
    transformer_config: dict[str, Any] | None = None,
) -> Model[list[Doc], list[Floats2d]]:
    """Build token vectors for any of spaCy's models, from an encoder that `optimize` can make int8.

    width: The width of the vectors. `Settings` describes the other arguments.
    """
    shim = NetworkShim(PlainTokens(max_pieces), TOKEN_VECTORS, Settings.among(locals()))
    network = network_layer(shim, n_out=width)
    return Model(
        "spacy_rbert.tok2vec", _by_doc, init=_init_by_doc, layers=[network], dims={"nO": width}
    )


def _init_by_doc(model: Model, X: Any = None, Y: Any = None) -> None:
    model.layers[0].initialize()


def _by_doc(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    rows, backprop = model.layers[0](docs, is_train)
    vectors = model.ops.unflatten(rows, model.ops.asarray1i([len(doc) for doc in docs]))
    return vectors, lambda d_vectors: backprop(model.ops.xp.concatenate(d_vectors))
