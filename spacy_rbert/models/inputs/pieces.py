"""Text to word pieces."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ...errors import RbertError, require

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]


class Pieces(NamedTuple):
    """A run of word pieces, or of any other units of a text. Each field is (pieces,)."""

    ids: Ints
    starts: Ints
    ends: Ints
    """Character offsets in the Doc."""

    def ranges(self, char_spans: Ints) -> Ints:
        """Find the range of pieces that each span of characters touches, (spans, 2)."""
        ranges = np.empty_like(char_spans)
        ranges[:, 0] = self.ends.searchsorted(char_spans[:, 0], side="right")
        ranges[:, 1] = self.starts.searchsorted(char_spans[:, 1], side="left")
        return ranges


@dataclass(frozen=True)
class WordPieces:
    """An encoder's tokenizer and length limit, as plain values that can be saved and pickled."""

    tokenizer_json: str
    start_id: int
    end_id: int
    unknown_id: int | None
    mask_id: int | None
    max_length: int

    @classmethod
    def of_encoder(cls, name: str, tokenizer: Any, transformer: Any) -> Self:
        require(
            hasattr(tokenizer, "backend_tokenizer"),
            f"The encoder {name!r} has only a slow tokenizer, which cannot say where its word "
            "pieces lie in the text. Choose an encoder that has a tokenizer.json.",
        )
        require(
            len(tokenizer) > len(tokenizer.all_special_ids),
            f"The encoder {name!r} has no tokenizer files, so every word would be unknown. "
            "Save its tokenizer beside it with tokenizer.save_pretrained.",
        )
        require(
            tokenizer.cls_token_id is not None and tokenizer.sep_token_id is not None,
            f"The encoder {name!r} has no [CLS] and [SEP] tokens. Choose a BERT-like model.",
        )
        # RoBERTa and its kin number their positions from just after the padding id.
        reserved = getattr(getattr(transformer, "embeddings", None), "padding_idx", -1) + 1
        positions = transformer.config.max_position_embeddings - reserved
        return cls(
            tokenizer.backend_tokenizer.to_str(),
            tokenizer.cls_token_id,
            tokenizer.sep_token_id,
            tokenizer.unk_token_id,
            tokenizer.mask_token_id,
            min(positions, tokenizer.model_max_length),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_tokenizer"}

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.tokenizer_json)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a text is three pieces of text.
        return tokenizer

    def split(self, text: str, offset: int = 0) -> Pieces:
        """Split a text that starts at a character offset of its Doc."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        offsets = np.fromiter(chain.from_iterable(encoding.offsets), np.int64) + offset
        return Pieces(np.array(encoding.ids, dtype=np.int64), offsets[::2], offsets[1::2])

    def mask_some(self, ids: Ints, rate: float) -> None:
        """Hide a random share of a window's pieces, in place, sparing its first and last."""
        if self.mask_id is None:
            raise RbertError("The encoder has no mask token. Set mask_rate = 0.")
        ids[1:-1][np.random.random(len(ids) - 2) < rate] = self.mask_id

    def marker_id(self, symbol: str) -> int:
        ids = self.split(" " + symbol).ids
        require(
            len(ids) and ids[-1] != self.unknown_id,
            f"The encoder's vocabulary lacks the marker {symbol!r}. Choose another encoder, or "
            "the architecture spacy_rbert.SinglePass.v1, which needs no marker pieces.",
        )
        return int(ids[-1])
