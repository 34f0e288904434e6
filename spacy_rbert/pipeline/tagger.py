"""The entity recogniser that tags each token."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB
from spacy.tokens import Doc, Span
from spacy.training import Example
from thinc.api import Softmax_v2, to_numpy

from ..doc.sentences import sentence_starts, text_layout
from ..errors import require
from ..models.inputs.pieces import Floats, Ints
from ..models.network import NEW_CLASS_MARGIN
from .recogniser import Recogniser

POSITIONS = "BILU"
"""Tag 0 is outside any entity. Each type then has four: begin, inside, last and single token."""


class EntityTagger(Recogniser):
    """Picks the likeliest tags that spell whole entities. It finds no nested ones."""

    def _initialize_model(self, sample: Sequence[Doc]) -> None:
        n_tags = 1 + len(POSITIONS) * len(self.labels)
        self.model.initialize(X=sample, Y=[self.model.ops.alloc2f(len(d), n_tags) for d in sample])

    def _rearrange(self, types: Sequence[int]) -> None:
        size = len(POSITIONS)
        tags = [1 + size * old + i if old >= 0 else -1 for old in types for i in range(size)]
        rows, output = self.model.ops.xp.array([0, *tags]), self.model.get_ref("softmax")
        weights, bias = (output.get_param(name)[rows.clip(min=0)] for name in "Wb")
        normalize = output.attrs["softmax_normalize"]
        resized = Softmax_v2(len(rows), output.get_dim("nI"), normalize_outputs=normalize)
        resized.set_param("W", weights)
        resized.set_param("b", bias + NEW_CLASS_MARGIN * (rows < 0).astype("f"))
        self.model.replace_node(output, resized)
        for node in self.model.walk():
            if resized in node.walk() and "nO" in node.dim_names:
                node.set_dim("nO", len(rows), force=True)

    def update(self, examples: Iterable[Example], **options: Any) -> dict[str, float]:
        examples = list(examples)
        self._add_new_labels(examples)
        return super().update(examples, **options)

    def predict(self, docs: Iterable[Doc]) -> list[Floats]:
        """Give each Doc's tag logits, (tokens, tags)."""
        self._require_trained()
        docs = list(docs)
        if not any(map(len, docs)):
            return [np.zeros((0, 1 + len(POSITIONS) * len(self.labels)), np.float32) for _ in docs]
        return list(map(to_numpy, self.model.predict(docs)))

    def set_annotations(self, docs: Iterable[Doc], scores: Iterable[Floats]) -> None:
        for doc, logits in zip(docs, scores, strict=True):
            logits[_impossible(doc, logits.shape[1])] = -np.inf
            tags = _best_tags(logits)
            firsts, lasts = (flags[tags].nonzero()[0].tolist() for flags in _edges(logits.shape[1]))
            found = [
                Span(doc, first, last + 1, self.labels[(tags[first] - 1) // len(POSITIONS)])
                for first, last in zip(firsts, lasts, strict=True)
            ]
            self._add(doc, found)

    def get_loss(self, examples: Iterable[Example], scores: Any) -> tuple[float, Any]:
        """Give the mean cross entropy of the tokens with a gold tag, and its sum's gradient."""
        names = ["O", *(f"{position}-{label}" for label in self.labels for position in POSITIONS)]
        numbers = {tag: number for number, tag in enumerate(names)}
        gold = [tag for example in examples for tag in example.get_aligned_ner()]
        unknown = {tag[2:] for tag in gold if tag and tag not in numbers} - {""}
        require(not unknown, f"The entity types {sorted(unknown)} are new. Call add_label.")
        tags = np.array([numbers.get(tag, -1) for tag in gold], np.int64)
        known = (tags >= 0).nonzero()[0]
        gradient = np.concatenate(list(map(to_numpy, scores)))  # In training, probabilities.
        loss = -np.log(gradient[known, tags[known]] + 1e-30).sum()
        gradient[known, tags[known]] -= 1
        gradient[tags < 0] = 0
        parts: Any = np.split(gradient, np.cumsum([len(rows) for rows in scores])[:-1])
        return float(loss / max(1, len(known))), list(map(self.model.ops.asarray, parts))


def _impossible(doc: Doc, n_tags: int) -> NDArray[np.bool_]:
    """Flag the tags that a token cannot have, (tokens, tags)."""
    layout, (opens, closes) = text_layout(doc), _edges(n_tags)
    in_entity = np.arange(n_tags) > 0
    taken = doc.to_array(ENT_IOB) % 2 == 1  # spaCy numbers B as 3 and I as 1.
    return (
        np.outer(taken | layout.dividers, in_entity)
        | np.outer(layout.filler, opens | closes)
        | np.outer(sentence_starts(doc), in_entity & ~opens)
    )


@cache
def _edges(n_tags: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Flag the tags that open an entity, and those that close one."""
    positions = np.array(["O", *POSITIONS * (n_tags // len(POSITIONS))])
    return np.isin(positions, ["B", "U"]), np.isin(positions, ["L", "U"])


@cache
def _penalties(n_tags: int) -> Floats:
    """Give 0 where the row's tag may be followed by the column's, and otherwise -inf."""
    opens, closes = _edges(n_tags)
    kinds = (np.arange(n_tags) - 1) // len(POSITIONS)
    complete, fresh = closes | (kinds < 0), opens | (kinds < 0)
    allowed = np.where(complete[:, None], fresh, ~fresh & (kinds[:, None] == kinds))
    return np.where(allowed, 0, -np.inf).astype(np.float32)


def _best_tags(logits: Floats) -> Ints:
    """Find the likeliest tags that spell whole entities, by the Viterbi algorithm."""
    penalties = _penalties(logits.shape[1])
    tags = np.concatenate([[0], logits.argmax(axis=1), [0]])
    if penalties[tags[:-1], tags[1:]].any():
        totals, sources = np.where(np.arange(len(penalties)) == 0, 0, -np.inf), []
        for row in logits:
            paths = totals[:, None] + penalties
            sources.append(paths.argmax(axis=0))
            totals = paths.max(axis=0) + row
        tags[-2] = (totals + penalties[:, 0]).argmax()
        for i in reversed(range(len(logits))):
            tags[i] = sources[i][tags[i + 1]]
    return tags[1:-1]
