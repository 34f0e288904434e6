"""The registered encoders. Those for relations differ in how and where they mark the entities.

`Settings` describes the arguments that they have in common. `max_pieces` is a window's length.
"""

from typing import Any, NamedTuple

from spacy.util import registry
from thinc.api import Model

from ..errors import require
from .inputs.documents import Document
from .inputs.layouts import PairLayout, PerPair, PlainPieces, SinglePass
from .nodes import StatesLayer, encoder_shims, shared_layer, states_layer
from .settings import Settings
from .sharing import EncoderShim

BERT = "google-bert/bert-base-uncased"


class PairEncoder(NamedTuple):
    """Gives states for text in which entities are marked."""

    layout: PairLayout
    settings: Settings
    states: StatesLayer | None = None
    """The layer that encodes the plain text first, if the marks come after that."""
    n_layers: int = 0
    grad_factor: float = 1.0


@registry.layers("spacy_rbert.PerPairEncoder.v1")
def build_per_pair_encoder(
    *,
    name: str = BERT,
    markers: bool = True,
    typed_markers: bool = False,
    end_token: bool = False,
    max_pieces: int = 128,
    batch_pieces: int = 2048,
    max_encoder_rate: float = 5e-5,
    max_head_rate: float = 1e-3,
    freeze_embeddings: bool = False,
    mixed_precision: bool = True,
    transformer_config: dict[str, Any] | None = None,
) -> PairEncoder:
    """Build the paper's encoder, which reads the text once for each pair.

    markers: Whether to put `$` and `#` around the two entities.
    typed_markers: Whether to add a learned vector for the entity's type to its markers.
    end_token: Whether the input ends with `[SEP]`.
    """
    require(markers or not typed_markers, "typed_markers needs markers. Set markers = true.")
    layout = PerPair(max_pieces, markers, typed_markers, end_token)
    return PairEncoder(layout, Settings.among(locals()))


@registry.layers("spacy_rbert.SinglePassEncoder.v1")
def build_single_pass_encoder(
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
) -> PairEncoder:
    """Build an encoder that reads a sentence once, with all entities marked in its embeddings."""
    return PairEncoder(SinglePass(max_pieces), Settings.among(locals()))


@registry.layers("spacy_rbert.LateMarkEncoder.v1")
def build_late_mark_encoder(
    tok2vec: Model, *, layers: int = 1, max_pieces: int = 256, grad_factor: float = 1.0
) -> PairEncoder:
    """Build an encoder that marks all entities in the states of plain text, so that a recogniser
    can use those states first.

    tok2vec: `spacy_rbert.SharedEncoder.v1`, a listener, or any of spaCy's `tok2vec` layers.
    layers: How many transformer layers follow the marks. After a shared encoder, they are the
        pretrained layers beyond its `depth`, or else copies of its last. Otherwise they are new.
    grad_factor: A factor on the gradient that goes back to `tok2vec`. It weighs the relations
        against whatever else that layer is trained on.
    """
    require(min(layers, grad_factor) >= 0, "Set the encoder's layers and grad_factor to 0 or more.")
    layout, states = SinglePass(max_pieces, mark_start=True), states_layer(tok2vec)
    return PairEncoder(layout, settings_after(states), states, layers, grad_factor)


@registry.layers("spacy_rbert.DocumentEncoder.v1")
def build_document_encoder(tok2vec: Model, *, grad_factor: float = 1.0) -> PairEncoder:
    """Build an encoder for pairs that are any distance apart. It marks each entity's states with
    its type and with how prominent its concept is. The arguments are `LateMarkEncoder`'s."""
    require(grad_factor >= 0, "Set the encoder's grad_factor to 0 or more.")
    states = states_layer(tok2vec)
    return PairEncoder(Document(), settings_after(states), states, 0, grad_factor)


def settings_after(states: StatesLayer) -> Settings:
    """The layers after a shared encoder train as it does, and all others as new weights."""
    shims = encoder_shims(states)
    return shims[0].settings if shims else Settings()


@registry.architectures("spacy_rbert.SharedEncoder.v1")
def build_shared_encoder(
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
    whole_documents: bool = False,
) -> Model:
    """Build an encoder of plain text. The components of a pipeline that give it the same settings
    share its weights, its work and its file.

    whole_documents: Whether to read a Doc as one text, in overlapping windows, and not a sentence
        at a time.
    """
    layout = PlainPieces(max_pieces, whole_documents)
    return shared_layer(EncoderShim(layout, Settings.among(locals())))
