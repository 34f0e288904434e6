"""The `ner_rbert` pipeline component, which finds entities by tagging each token.

On a pretrained encoder it learns in far fewer steps than spaCy's transition-based `ner`.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, to_numpy

from ..errors import require
from ..models.inputs.pieces import Floats, Ints

POSITIONS = "BILU"
"""Tag 0 is outside any entity. Each type then has four: begin, inside, last and single token."""


class EntityTagger(TrainablePipe):
    """Adds entities to `doc.ents`, around those that are already there."""

    def __init__(self, vocab: Vocab, model: Model, name: str) -> None:
        self.vocab = vocab
        self.model = model
        self.name = name
        self.cfg: dict[str, list[str]] = {"labels": []}

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        """Learn the entity types from the examples, and load the encoder."""
        validate_get_examples(get_examples, "EntityTagger.initialize")
        found = labels or {ent.label_ for eg in get_examples() for ent in eg.reference.ents}
        require(found, f"{self.name} found no entities to learn from. Set each reference's ents.")
        self.cfg["labels"] = sorted(found)
        self.model.initialize(Y=[self.model.ops.alloc2f(1, 1 + len(POSITIONS) * len(found))])

    def predict(self, docs: Iterable[Doc]) -> list[Floats]:
        """Give each Doc's tag logits, (tokens, tags)."""
        require(self.labels, f"{self.name} is not trained. Call nlp.initialize first.")
        return list(map(to_numpy, self.model.predict(list(docs))))

    def set_annotations(self, docs: Iterable[Doc], scores: Iterable[Floats]) -> None:
        for doc, logits in zip(docs, scores, strict=True):
            taken = doc.to_array(ENT_IOB) % 2 == 1  # spaCy numbers B as 3 and I as 1.
            logits[taken, 1:] = -np.inf
            tags = _best_tags(logits)
            firsts, lasts = (flags[tags].nonzero()[0].tolist() for flags in _edges(logits.shape[1]))
            found = [
                Span(doc, first, last + 1, self.labels[(tags[first] - 1) // len(POSITIONS)])
                for first, last in zip(firsts, lasts, strict=True)
            ]
            doc.set_ents([*doc.ents, *found], default="outside")

    def get_loss(self, examples: Iterable[Example], scores: Any) -> tuple[float, Any]:
        """Give the mean cross entropy of the tokens that have a gold tag, and its gradient."""
        names = ["O", *(f"{position}-{label}" for label in self.labels for position in POSITIONS)]
        numbers = {tag: number for number, tag in enumerate(names)}
        gold = [tag for example in examples for tag in example.get_aligned_ner()]
        unknown = {tag[2:] for tag in gold if tag and tag not in numbers} - {""}
        require(not unknown, f"Give nlp.initialize examples of the entity types {sorted(unknown)}.")
        tags = np.array([numbers.get(tag, -1) for tag in gold], np.int64)
        known = (tags >= 0).nonzero()[0]
        gradient = np.concatenate(list(map(to_numpy, scores)))  # In training, probabilities.
        loss = -np.log(gradient[known, tags[known]] + 1e-30).sum()
        gradient[known, tags[known]] -= 1
        gradient[tags < 0] = 0
        count = max(1, len(known))
        parts: Any = np.split(gradient / count, np.cumsum([len(rows) for rows in scores])[:-1])
        return float(loss / count), list(map(self.model.ops.asarray, parts))

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return get_ner_prf(examples)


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


@Language.factory(
    "ner_rbert",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    default_config={
        "model": {
            "@architectures": "spacy.Tagger.v2",
            "tok2vec": {"@architectures": "spacy_rbert.Tok2Vec.v1"},
        }
    },
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_entity_tagger(nlp: Language, name: str, model: Model) -> EntityTagger:
    return EntityTagger(nlp.vocab, model, name)
