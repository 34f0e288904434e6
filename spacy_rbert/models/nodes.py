"""The Thinc layers that run our networks, alone or on the states of a `tok2vec` layer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from spacy.tokens import Doc
from thinc.api import Model, to_numpy
from thinc.types import Floats2d

from ..doc.candidates import Candidates
from ..doc.spans import SpanCandidates, find_span_candidates
from ..errors import require
from .inputs.layouts import Layout, Spans
from .inputs.passages import Encoded, EncodedPassages, token_offsets
from .inputs.pieces import Floats, Pieces
from .layers import following_layers, new_layers
from .pretrained import fetch_encoder
from .settings import Settings
from .sharing import EncoderShim, Request
from .shim import NetworkShim

StatesLayer = Model[Sequence[Request], Encoded]
"""Gives a state for each word piece or token. Its backprop takes the gradient of the table."""

_SHARED = "spacy_rbert.shared_encoder"
_TOKEN_STATES = "spacy_rbert.token_states"


def shared_layer(shim: EncoderShim) -> StatesLayer:
    return Model(_SHARED, _shared_forward, init=_shared_init, shims=[shim])


def _shared_init(model: Model, X: Any = None, Y: Any = None) -> None:
    cast(EncoderShim, model.shims[0]).initialize()


def _shared_forward(model: Model, requests: Sequence[Request], is_train: bool) -> Any:
    return cast(EncoderShim, model.shims[0]).forward(requests, is_train)


def states_layer(tok2vec: Model) -> StatesLayer:
    """Take our shared encoder as it is, and adapt any of spaCy's `tok2vec` layers or listeners."""
    if tok2vec.name == _SHARED:
        return tok2vec
    return Model(_TOKEN_STATES, _tokens_forward, init=_tokens_init, layers=[tok2vec])


def _tokens_init(model: Model, X: Sequence[Doc], Y: Any = None) -> None:
    model.layers[0].initialize(X=X)


def _tokens_forward(model: Model, requests: Sequence[Request], is_train: bool) -> Any:
    docs = [request.source for request in requests]
    vectors, backprop = model.layers[0](docs, is_train)
    n_rows = 1
    for request, own in zip(requests, vectors, strict=True):
        require(
            request.source is request.doc or request.source.text == request.doc.text,
            f"The two Docs of an Example differ in their text, {request.doc.text[:50]!r}. Make "
            "the predicted one with nlp.make_doc(reference.text).",
        )
        require(
            not request.sentences or own.any(),
            "The component listens to a transformer or tok2vec that has not run on this Doc. Put "
            "that one before it in the pipeline, or call nlp.replace_listeners before sourcing.",
        )
        starts, ends = token_offsets(request.source).T.copy()
        request.passages.units = Pieces(np.arange(n_rows, n_rows + len(starts)), starts, ends)
        n_rows += len(starts)
    filled = [to_numpy(own) for own in vectors if len(own)] or [np.zeros((0, 1), np.float32)]
    table = np.pad(np.concatenate(filled), ((1, 0), (0, 0)))

    def backprop_table(d_table: Floats) -> None:
        parts: Any = np.split(d_table[1:], np.cumsum([len(doc) for doc in docs])[:-1])
        backprop([model.ops.asarray2f(part) for part in parts])

    return Encoded(table, [request.passages for request in requests]), backprop_table


def network_layer(
    shim: NetworkShim,
    *,
    n_out: int | None = None,
    states: StatesLayer | None = None,
    n_layers: int = 0,
    grad_factor: float = 1.0,
) -> Model[Any, Floats2d]:
    """Build a layer from a list of the layout's items to one array of all their rows.

    states: The layer whose states the network reads. Without one, it has an encoder of its own.
    n_layers: How many transformer layers to put between those states and the head.
    grad_factor: A factor on the gradient that goes back to those states.
    """
    model: Model[Any, Floats2d] = Model(
        "spacy_rbert.network",
        _forward,
        init=_init,
        dims={"nO": n_out},
        attrs={"dropout_rate": 0.0, "n_types": 0, "options": _Options(n_layers, grad_factor)},
        layers=[states] if states else [],
        shims=[shim],
    )
    if states and states.name == _TOKEN_STATES:
        model.set_ref("tok2vec", states.layers[0])  # spaCy's tools look for listeners there.
    return model


class _Options:
    """Settings that come from the config alone. Thinc would save plain values with the model."""

    def __init__(self, n_layers: int, grad_factor: float) -> None:
        self.n_layers, self.grad_factor = n_layers, grad_factor


def _init(model: Model, X: Sequence[Doc] | None = None, Y: Any = None) -> None:
    shim, n_types, n_out = shim_of(model), model.attrs["n_types"], model.get_dim("nO")
    if not model.layers:
        shim.initialize(n_types, n_out)
        return
    (states,), count = model.layers, model.attrs["options"].n_layers
    states.initialize(X=X)
    if states.name == _SHARED:
        width = cast(EncoderShim, states.shims[0]).encoder.network.state.n_out
        layers = _pretrained_layers(shim.settings, count) if count else None
    else:
        width = states.layers[0].predict(X)[0].shape[1]
        layers = new_layers(width, count) if count else None
    shim.initialize_on_states(layers, width, n_types, n_out)


def _pretrained_layers(settings: Settings, count: int) -> Any:
    whole = fetch_encoder(settings.name, settings.transformer_config).transformer
    return following_layers(whole, settings.depth, count)


def _forward(model: Model, items: Sequence[Any], is_train: bool) -> tuple[Floats2d, Callable]:
    shim, dropout = shim_of(model), model.attrs["dropout_rate"]
    items = [_as_item(shim, item) for item in items]
    encoded = backprop_states = None
    if model.layers:
        encoded, backprop_states = model.layers[0](
            [_request(shim.layout, x) for x in items], is_train
        )
    out, backprop_network = shim.forward(items, encoded, is_train, dropout)

    def backprop(d_out: Floats2d) -> list[Any]:
        d_table = backprop_network(to_numpy(d_out))
        if encoded and backprop_states:
            # Even with nothing to learn, an encoder that several share waits to hear from each.
            d_table = np.zeros_like(encoded.table) if d_table is None else d_table
            backprop_states(model.attrs["options"].grad_factor * d_table)
        return []

    return model.ops.asarray2f(cast(Floats2d, out)), backprop


def _as_item(shim: NetworkShim, item: Any) -> Any:
    """Let a bare Doc stand for its candidates, since `spacy debug model` passes Docs."""
    if not isinstance(item, Doc):
        return item
    if isinstance(shim.layout, Spans):
        return find_span_candidates(item)
    return Candidates.all_pairs(item) if "first" in shim.layout.names else item


def _request(layout: Layout, item: Candidates | SpanCandidates) -> Request:
    passages, source = EncodedPassages(item.doc), getattr(item, "source", None)
    sentences = layout.sentences(item, passages)
    return Request(item.doc, passages, sentences, item.doc if source is None else source)


def shim_of(model: Model) -> NetworkShim:
    (shim,) = model.shims
    assert isinstance(shim, NetworkShim)
    return shim


def rearrange(
    model: Model,
    classes: Sequence[int],
    types: Sequence[int] = (),
    blends: Mapping[int, Floats] | None = None,
) -> None:
    """Change a trained model's classes and entity types. Each is a former index, or -1 if new."""
    shim_of(model).rearrange(classes, types, model.attrs["n_types"], blends or {})
    model.attrs["n_types"] = len(types)
    model.set_dim("nO", len(classes), force=True)


def scores_spans(model: Model) -> bool:
    return any(isinstance(getattr(shim, "layout", None), Spans) for shim in model.shims)


def reads_tokens(model: Model) -> bool:
    """Tell whether a model reads a spaCy `tok2vec`, which must get the predicted Docs."""
    return any(node.name == _TOKEN_STATES for node in model.walk())


def encoder_shims(model: Model) -> list[EncoderShim]:
    return [shim for node in model.walk() for shim in node.shims if isinstance(shim, EncoderShim)]


def network_shims(model: Model) -> list[NetworkShim]:
    """List all the networks that a model runs, its shared encoder's included."""
    own = [shim for node in model.walk() for shim in node.shims if isinstance(shim, NetworkShim)]
    return own + [shim.encoder.network for shim in encoder_shims(model)]
