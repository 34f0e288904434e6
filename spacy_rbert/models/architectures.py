"""The registered architectures. docs/reference.md describes their settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d

from ..doc.candidates import Candidates
from ..errors import require
from .heads import RBertHead, SinglePassHead, TokenHead
from .inputs.marking import PerPair, PlainTokens, SinglePass
from .settings import Settings
from .shim import network_layer

RelationModel = Model[list[Candidates], Floats2d]
"""From candidates to a row of class logits for each pair, in order."""


@registry.architectures("spacy_rbert.RBert.v1")
def build_rbert(
    *,
    name: str = "google-bert/bert-base-uncased",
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
    """Build R-BERT as published (Wu and He 2019), which encodes the text once for each pair."""
    require(markers or not typed_markers, "typed_markers needs markers. Set markers = true.")
    return network_layer(
        PerPair(_window_size(max_pieces), markers, typed_markers, end_token),
        Settings(
            name=name,
            make_head=partial(RBertHead, entity_vectors=entity_vectors),
            batch_pieces=batch_pieces,
            max_encoder_rate=max_encoder_rate,
            max_head_rate=max_head_rate,
            freeze_embeddings=freeze_embeddings,
            mixed_precision=mixed_precision,
            transformer_config=transformer_config or {},
        ),
    )


@registry.architectures("spacy_rbert.SinglePass.v1")
def build_single_pass(
    *,
    name: str = "google-bert/bert-base-uncased",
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
    """Build single-pass R-BERT, which encodes a sentence once for all its pairs."""
    return network_layer(
        SinglePass(_window_size(max_pieces)),
        Settings(
            name=name,
            make_head=SinglePassHead,
            batch_pieces=batch_pieces,
            max_encoder_rate=max_encoder_rate,
            max_head_rate=max_head_rate,
            freeze_embeddings=freeze_embeddings,
            mixed_precision=mixed_precision,
            transformer_config=transformer_config or {},
            layer_decay=layer_decay,
            mask_rate=mask_rate,
        ),
    )


@registry.architectures("spacy_rbert.Tok2Vec.v1")
def build_tok2vec(
    *,
    name: str = "google-bert/bert-base-uncased",
    width: int = 128,
    max_pieces: int = 128,
    batch_pieces: int = 2048,
    max_encoder_rate: float = 5e-5,
    max_head_rate: float = 1e-3,
    freeze_embeddings: bool = True,
    mixed_precision: bool = True,
    transformer_config: dict[str, Any] | None = None,
) -> Model[list[Doc], list[Floats2d]]:
    """Build a recogniser's token vectors from an encoder that `optimize` can make int8."""
    network = network_layer(
        PlainTokens(_window_size(max_pieces)),
        Settings(
            name=name,
            make_head=TokenHead,
            batch_pieces=batch_pieces,
            max_encoder_rate=max_encoder_rate,
            max_head_rate=max_head_rate,
            freeze_embeddings=freeze_embeddings,
            mixed_precision=mixed_precision,
            transformer_config=transformer_config or {},
        ),
        width,
    )
    return Model(
        "spacy_rbert.tok2vec", _by_doc, init=_init_by_doc, layers=[network], dims={"nO": width}
    )


def _window_size(max_pieces: int) -> int:
    require(max_pieces >= 16, "The model's max_pieces must be 16 or more. Try 128.")
    return max_pieces


def _init_by_doc(model: Model, X: Any = None, Y: Any = None) -> None:
    model.layers[0].initialize()


def _by_doc(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    rows, backprop = model.layers[0](docs, is_train)
    vectors = model.ops.unflatten(rows, model.ops.asarray1i([len(doc) for doc in docs]))
    return vectors, lambda d_vectors: backprop(model.ops.xp.concatenate(d_vectors))
