"""One encoder for several components of a pipeline.

Each component's model has an `EncoderShim`. Those with equal settings point to the same
`SharedEncoder`, which encodes a batch for the first that asks, and gives the others the same
states. In training, it backpropagates once, when all of them have returned their gradients.

A component holds its encoder itself, so it still works when it is sourced into another pipeline.
If it is trained without the others, it moves to a copy, and their weights stay as they were.
"""

import copy
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from spacy.attrs import ORTH
from spacy.tokens import Doc
from thinc.api import Optimizer, Shim

from .heads import PIECE_STATES
from .inputs.layouts import PlainPieces, ShapedPieces, piece_shapes, token_shapes
from .inputs.passages import Encoded, EncodedPassages, TextPassages
from .inputs.pieces import Floats, Pieces
from .runtime.torch_runtime import Backprop
from .settings import Settings
from .shim import NetworkShim


class Request(NamedTuple):
    """What a model wants encoded of one Doc."""

    doc: Doc
    passages: EncodedPassages
    """The Doc's sentences, whose `units` the encoder fills in."""
    sentences: Sequence[int]
    source: Doc
    """The Doc that an upstream component encoded, for listeners."""


class _Entry(NamedTuple):
    key: tuple[bytes, list[int]]
    """The tokens and sentence bounds that the Doc had."""
    sentences: frozenset[int]
    units: Pieces


@dataclass
class _Pass:
    """One run of the encoder over a batch."""

    table: Floats
    entries: WeakKeyDictionary[Doc, _Entry]
    backprop: Backprop
    d_table: Floats | None = None


@dataclass
class _Step:
    """The passes of an update that not every component has finished."""

    passes: list[_Pass] = field(default_factory=list)
    started: set[int] = field(default_factory=set)
    finished: set[int] = field(default_factory=set)


class SharedEncoder:
    def __init__(self, network: NetworkShim) -> None:
        self.network = network
        self.users: set[int] = set()
        """The ids of the shims that point here."""
        self.updated = False
        self.digest: str | None = None
        """The SHA-256 of the weights as last saved or loaded, until they change."""
        self.saved_by: tuple[int, Path] | None = None
        """The shim whose component wrote those weights, and its folder."""
        self.step = _Step()
        # Each Doc of the last batch leads to its pass, which is freed with the last of them.
        self._recent: WeakKeyDictionary[Doc, _Pass] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "step": _Step(), "_recent": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _recent=WeakKeyDictionary())

    def forget(self) -> None:
        """Drop all that holds only for the present weights."""
        self.digest = self.saved_by = None
        self._recent = WeakKeyDictionary()

    def predict(self, requests: Sequence[Request]) -> Floats:
        """Fill in the requests' units, and give the table of states that they point into."""
        recent = self._recent.get(requests[0].doc) if requests else None
        if recent and _reuse(recent, requests):
            return recent.table
        new = self._run(requests, is_train=False)
        if len(self.users) > 1:
            self._recent = WeakKeyDictionary(dict.fromkeys(new.entries, new))
        return new.table

    def train(
        self, requests: Sequence[Request], user: int
    ) -> tuple[Floats, Callable[[Floats], None]]:
        """Do as `predict`, and also give the callback that takes the table's gradient."""
        step = self.step
        step.started.add(user)
        found = next((old for old in step.passes if _reuse(old, requests)), None)
        own = found or self._run(requests, is_train=True)
        if not found:
            step.passes.append(own)

        def backprop(d_table: Floats) -> None:
            own.d_table = d_table if own.d_table is None else own.d_table + d_table
            step.finished.add(user)
            if step.finished >= self.users:
                self.step = _Step()
                for done in step.passes:
                    if done.d_table is not None:
                        done.backprop(done.d_table[1:])

        return own.table, backprop

    def finish_update(self, optimizer: Optimizer) -> None:
        if not self.step.started:
            self.network.finish_update(optimizer)
            self.updated = True
            self.forget()

    def _run(self, requests: Sequence[Request], is_train: bool) -> _Pass:
        word_pieces = self.network.state.pieces
        assert word_pieces
        sentences: list[ShapedPieces] = []
        entries: WeakKeyDictionary[Doc, _Entry] = WeakKeyDictionary()
        n_rows = 1
        for request in requests:
            text = TextPassages(request.doc, word_pieces, plain=True, like=request.passages)
            shapes, parts = token_shapes(request.doc), []
            runs = [(sentence, sentence) for sentence in request.sentences]
            if runs and cast(PlainPieces, self.network.layout).whole_documents:
                runs = [(0, len(text.bounds) - 2)]
            for first, last in runs:
                tokens = slice(text.bounds[first], text.bounds[last + 1])
                parts.append(pieces := text.split(first, last))
                ranges = pieces.ranges(text.tokens[tokens])
                features = piece_shapes(len(pieces.ids), ranges, shapes[tokens])
                sentences.append(ShapedPieces(pieces.ids, features))
            units = request.passages.units = _as_rows(parts, n_rows)
            entries[request.doc] = _Entry(_key(request), frozenset(request.sentences), units)
            n_rows += len(units.ids)
        states, backprop = self.network.forward(sentences, None, is_train)
        return _Pass(np.pad(states, ((1, 0), (0, 0))), entries, backprop)


def _as_rows(parts: Sequence[Pieces], first_row: int) -> Pieces:
    none = np.zeros(0, np.int64)
    starts = np.concatenate([none, *(part.starts for part in parts)])
    ends = np.concatenate([none, *(part.ends for part in parts)])
    return Pieces(np.arange(first_row, first_row + len(starts)), starts, ends)


def _key(request: Request) -> tuple[bytes, list[int]]:
    return request.doc.to_array(ORTH).tobytes(), request.passages.bounds


def _reuse(old: _Pass, requests: Sequence[Request]) -> bool:
    """Fill in the requests from an earlier pass, if it has all that they ask for."""
    for request in requests:
        entry = old.entries.get(request.doc)
        if not (entry and entry.key == _key(request) and entry.sentences >= {*request.sentences}):
            return False
        request.passages.units = entry.units
    return True


Pool = WeakValueDictionary[object, SharedEncoder]
"""A pipeline's encoders, by their settings and where their weights came from."""


class EncoderShim(Shim):
    """One component's hold on an encoder. The component saves the weights, not the shim."""

    def __init__(self, layout: PlainPieces, settings: Settings) -> None:
        super().__init__(None)
        self.settings = settings
        self.pool: Pool = WeakValueDictionary()
        self._layout = layout
        self.encoder = self._new()
        self.encoder.users.add(self.id)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, pool=WeakValueDictionary())

    def _new(self) -> SharedEncoder:
        return SharedEncoder(NetworkShim(self._layout, PIECE_STATES, self.settings))

    def _use(self, encoder: SharedEncoder) -> None:
        self.encoder.users.discard(self.id)
        self.encoder = encoder
        encoder.users.add(self.id)

    def _join(self, origin: str, fill: Callable[[SharedEncoder], None]) -> None:
        """Use the pipeline's untrained encoder of this origin, or else make it."""
        key = origin, self._layout, self.settings
        encoder = self.pool.get(key)
        if encoder is None or encoder.updated:
            fill(encoder := self._new())
            self.pool[key] = encoder
        self._use(encoder)

    def initialize(self) -> None:
        self._join("pretrained", lambda encoder: encoder.network.initialize(0, None))

    def load(self, digest: str, read: Callable[[], bytes]) -> None:
        """Use the weights with a digest. They are read only if no other component has them."""

        def fill(encoder: SharedEncoder) -> None:
            encoder.network.from_bytes(read())
            encoder.digest = digest

        self._join(digest, fill)

    def dump(self) -> bytes:
        """Give the weights, and note their digest."""
        data = self.encoder.network.to_bytes()
        self.encoder.digest = hashlib.sha256(data).hexdigest()
        return data

    def forward(
        self, requests: Sequence[Request], is_train: bool
    ) -> tuple[Encoded, Callable[[Floats], None]]:
        passages = [request.passages for request in requests]
        if not is_train:
            return Encoded(self.encoder.predict(requests), passages), lambda d_table: None
        if self.id in self.encoder.step.started:
            # The other components never took part in the last update: they are frozen or absent.
            self.encoder.step = _Step()
            self._use(SharedEncoder(copy.deepcopy(self.encoder.network)))
        table, backprop = self.encoder.train(requests, self.id)
        return Encoded(table, passages), backprop

    def finish_update(self, optimizer: Optimizer) -> None:
        self.encoder.finish_update(optimizer)

    @contextmanager
    def use_params(self, params: dict[Any, Any]) -> Iterator[None]:
        self.encoder.forget()
        try:
            with self.encoder.network.use_params(params):
                yield
        finally:
            self.encoder.forget()

    def to_device(self, device_type: str, device_id: int) -> None:
        self.encoder.network.to_device(device_type, device_id)

    def to_bytes(self) -> bytes:
        return b""

    def from_bytes(self, data: bytes) -> Self:
        return self
