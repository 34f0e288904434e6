"""Text to word pieces."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ...errors import RbertError, require

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]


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

    def split(self, text: str) -> tuple[Ints, Ints]:
        """Return the ids (pieces,) and the character offsets (pieces, 2) of a text's pieces."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        offsets = np.fromiter(chain.from_iterable(encoding.offsets), np.int64)
        return np.array(encoding.ids, dtype=np.int64), offsets.reshape(-1, 2)

    def mask_some(self, ids: Ints, rate: float) -> None:
        """Hide a random share of a window's pieces, in place, sparing its first and last."""
        if self.mask_id is None:
            raise RbertError("The encoder has no mask token. Set mask_rate = 0.")
        ids[1:-1][np.random.random(len(ids) - 2) < rate] = self.mask_id

    def marker_id(self, symbol: str) -> int:
        ids, _ = self.split(" " + symbol)
        require(
            len(ids) and ids[-1] != self.unknown_id,
            f"The encoder's vocabulary lacks the marker {symbol!r}. Choose another encoder, or "
            "the architecture spacy_rbert.SinglePass.v1, which needs no marker pieces.",
        )
        return int(ids[-1])
