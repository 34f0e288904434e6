"""The `relation_rbert` pipeline component."""

import math
import random
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np
import srsly
from spacy import util
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, NumpyOps, Optimizer, set_dropout_rate, to_numpy
from wasabi import msg

from ..doc.candidates import (
    NUMERIC_TYPES,
    Candidates,
    Pair,
    Suggester,
    entity_spans,
    has_entity_annotation,
)
from ..doc.relation import has_rels, set_rels
from ..errors import RbertError, require
from ..models import architectures as architectures
from ..models.inputs.pieces import Floats
from ..models.shim import FORMAT_VERSION, check_version
from ..training.gold import match_gold
from ..training.labels import LabelScheme
from ..training.scoring import RelationScorer
from ..training.survey import Survey
from .explain import Explanation, explain_pairs

TYPE_DROPOUT = 0.1
"""How often training hides an entity's type, so that the model can do without one it never saw."""

TARGETS_KEY = "spacy_rbert.targets"
"""Where in `user_data` a Doc of `distill`'s own temporary corpus has its soft labels."""

_OPS = NumpyOps()


class Cfg(TypedDict):
    threshold: float
    no_relation_weight: float
    strict_types: bool
    spans_key: str | None
    symmetric: list[str]
    entity_map: dict[str, str]
    label_smoothing: float


class Prediction(NamedTuple):
    spans: Sequence[Span]
    pairs: Sequence[Pair]
    probs: Floats
    """(pairs, classes)"""


class RelationExtractor(TrainablePipe):
    """Finds relations between a Doc's entities and writes them to `doc._.rels`."""

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        suggester: Suggester,
        scorer: RelationScorer | None,
        threshold: float,
        no_relation_weight: float,
        strict_types: bool,
        spans_key: str | None,
        symmetric: Sequence[str],
        entity_map: dict[str, str],
        label_smoothing: float,
    ) -> None:
        require(0 <= label_smoothing < 1, "Set label_smoothing to a share from 0 to below 1.")
        require(0 <= threshold <= 1, f"threshold is {threshold}. Set a probability from 0 to 1.")
        require(no_relation_weight > 0, "Set no_relation_weight to a factor above 0, such as 0.5.")
        self.vocab = vocab
        self.model = model
        self.name = name
        self.suggester = suggester
        self.scorer = scorer
        # Settings come from the config alone and are not saved here, so overrides take effect.
        self.cfg: Cfg = {
            "threshold": threshold,
            "no_relation_weight": no_relation_weight,
            "strict_types": strict_types,
            "spans_key": spans_key,
            "symmetric": list(symmetric),
            "entity_map": dict(entity_map),
            "label_smoothing": label_smoothing,
        }
        self.scheme = LabelScheme()
        self._added_labels: set[str] = set()
        self._warned_types: set[str] = set()

    @property
    def labels(self) -> tuple[str, ...]:
        return self.scheme.labels or tuple(sorted(self._added_labels))

    @property
    def symmetric(self) -> frozenset[str]:
        """The labels whose direction does not matter."""
        return self.scheme.symmetric.union(self.cfg["symmetric"])

    @property
    def label_data(self) -> dict[str, Any]:
        """What `spacy init labels` saves, and `initialize` takes as `labels`."""
        return self.scheme.to_dict()

    def add_label(self, label: str) -> int:
        """Declare a label that `initialize` may not see. Returns 1 if it is new."""
        require(isinstance(label, str) and label, "A label is a non-empty string.")
        if label in self.labels:
            return 0
        require(not self.scheme.labels, f"Add the label {label!r} before nlp.initialize.")
        self._added_labels.add(label)
        return 1

    def candidates(self, doc: Doc) -> Candidates:
        """Find a Doc's entities and candidate pairs, by the same rule in training and in use."""
        spans = named = entity_spans(doc, self.cfg["spans_key"])
        if names := self.cfg["entity_map"]:
            named = [Span(doc, s.start, s.end, names.get(s.label_, s.label_)) for s in spans]
        suggested = self.suggester(doc, named) if len(spans) > 1 else ()
        pairs = sorted({(i, j) if i < j else (j, i) for i, j in suggested})
        require(
            all(0 <= i < j < len(spans) for i, j in pairs),
            "The suggester must return pairs of two different indices into its `spans`.",
        )
        types = [self._type_number(span.label_) for span in named] if pairs else []
        barred = {i for i, n in enumerate(types) if not n and self._bars(named[i].label_)}
        if barred:
            pairs = list(filter(barred.isdisjoint, pairs))
        return Candidates(doc, spans, named, types, pairs, barred)

    def _bars(self, unknown_type: str) -> bool:
        # A corpus without types gives the model a single one, which may well cover dates.
        return unknown_type in NUMERIC_TYPES and len(self.scheme.entity_types) > 1

    def _type_number(self, label: str) -> int:
        number = self.scheme.type_numbers.get(label, 0)
        if not number and self.scheme.entity_types and label not in self._warned_types:
            self._warned_types.add(label)
            fate = "are in no relation" if self._bars(label) else "get the plain marker"
            warnings.warn(
                f"{self.name} was not trained on the entity type {label!r}, so such entities "
                f"{fate}. If it means one of {list(self.scheme.entity_types)}, set "
                f'entity_map = {{"{label}": "THAT_TYPE"}}.',
                stacklevel=1,
            )
        return number

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        """Give the class probabilities of each Doc's candidate pairs, without changing the Docs."""
        self._require_trained()
        batch = [self.candidates(doc) for doc in docs]
        probs = np.empty((0, len(self.scheme.classes)), np.float32)
        if with_pairs := [item for item in batch if item.pairs]:
            logits = to_numpy(self.model.predict(with_pairs))
            logits[:, 0] += math.log(self.cfg["no_relation_weight"])
            if self.cfg["strict_types"]:
                types = np.concatenate([np.take(item.types, item.pairs) for item in with_pairs])
                logits[self.scheme.ruled_out[*types.T]] = -np.inf
            probs = _OPS.softmax(logits)
        predictions, start = [], 0
        for item in batch:
            end = start + len(item.pairs)
            predictions.append(Prediction(item.spans, item.pairs, probs[start:end]))
            start = end
        return predictions

    def set_annotations(self, docs: Iterable[Doc], scores: Iterable[Prediction]) -> None:
        for doc, (spans, pairs, probs) in zip(docs, scores, strict=True):
            rels = []
            for row, link, score in self.scheme.decode(probs):
                if score >= self.cfg["threshold"]:
                    first, second = pairs[row]
                    rels.append(link.between(spans[first], spans[second], score))
            set_rels(doc, rels)

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from the references' own entities. Skip those with no relation annotation."""
        self._require_trained()
        validate_examples(examples, "RelationExtractor.update")
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        if batch := self._gold_candidates(examples):
            set_dropout_rate(self.model, drop)
            logits, backprop = self.model.begin_update(list(map(_hide_some_types, batch)))
            loss, d_logits = self._cross_entropy(batch, logits)
            backprop(d_logits)
            losses[self.name] += loss
            if sgd:
                self.finish_update(sgd)
        return losses

    def get_loss(self, examples: Iterable[Example], scores: Any) -> tuple[float, Any]:
        """Give the mean cross entropy of the references' candidate pairs, and its gradient."""
        return self._cross_entropy(self._gold_candidates(examples), scores)

    def targets(self, item: Candidates) -> Floats:
        """Give the distribution over classes that each pair of a gold Doc should get."""
        if TARGETS_KEY in item.doc.user_data:
            return item.doc.user_data[TARGETS_KEY]
        rows = list(map(self.scheme.target, match_gold(item, self.scheme.symmetric).links))
        return np.array(rows, np.float32).reshape(-1, len(self.scheme.classes))

    def _cross_entropy(self, batch: Iterable[Candidates], scores: Any) -> tuple[float, Any]:
        targets = np.concatenate(list(map(self.targets, batch)))
        targets += self.cfg["label_smoothing"] * (1 / targets.shape[1] - targets)
        probs = _OPS.softmax(to_numpy(scores))
        loss = -(targets * np.log(probs + 1e-30)).sum() / len(targets)
        return float(loss), self.model.ops.asarray2f((probs - targets) / len(targets))

    def _gold_candidates(self, examples: Iterable[Example]) -> list[Candidates]:
        batch = (self.candidates(eg.reference) for eg in examples if has_rels(eg.reference))
        return [item for item in batch if item.pairs]

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: dict[str, Any] | None = None,
    ) -> None:
        """Learn the labels and entity types from the examples, and load the encoder."""
        validate_get_examples(get_examples, "RelationExtractor.initialize")
        self.scheme = LabelScheme()
        if labels:
            self.scheme = LabelScheme.from_dict(labels)
        else:
            survey = self.survey(example.reference for example in get_examples())
            self.scheme = survey.scheme(self._added_labels, self.cfg["symmetric"])
            for line in survey.coverage():
                msg.info(f"{self.name}: {line}")
        self.model.attrs["n_types"] = len(self.scheme.entity_types)
        self.model.set_dim("nO", len(self.scheme.classes), force=True)
        self.model.initialize()

    def survey(self, docs: Iterable[Doc]) -> Survey:
        """Count what training would get from gold Docs, under this component's settings."""
        survey = Survey()
        for doc in docs:
            survey.add(self.candidates(doc), self.suggester, self.cfg["symmetric"])
        return survey

    def explain(self, doc: Doc) -> list[Explanation]:
        """List every pair of a Doc's entities with its scores, or why it is not a candidate."""
        self._require_trained()
        item = self.candidates(doc)
        return explain_pairs(
            item, lambda: self.predict([doc])[0].probs, self.scheme, self.suggester
        )

    def _require_trained(self) -> None:
        if not self.scheme.labels:
            raise RbertError(
                f"{self.name} is not trained. Train it with `spacy project run train`, call "
                'nlp.initialize(lambda: examples), or add it with source=spacy.load("model-best").'
            )

    def on_gold_entities(self, examples: Iterable[Example]) -> list[Example]:
        """Predict relations between the references' own entities."""
        references = [example.reference for example in examples]
        docs = self.pipe(reference.copy() for reference in references)
        return [Example(*pair) for pair in zip(docs, references, strict=True)]

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Score with gold entities as `rel_*`, and with the pipeline's own as `rel_e2e_*`."""
        if self.scorer is None:
            return {}
        examples = list(examples)
        shared: Any = {"symmetric": self.symmetric, "entity_map": self.cfg["entity_map"]}
        gold = kwargs.get("on_gold_entities") or self.on_gold_entities(examples)
        scores = self.scorer(gold, prefix="rel", match_types=False, **shared)
        if any(has_entity_annotation(eg.predicted, self.cfg["spans_key"]) for eg in examples):
            scores |= self.scorer(examples, prefix="rel_e2e", match_types=True, **shared)
        return scores

    def _saved_labels(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **self.scheme.to_dict()}

    def _load_labels(self, saved: Any) -> None:
        check_version(saved)
        self.scheme = LabelScheme.from_dict(saved)

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        writers: Any = {"labels": self._saved_labels, "model": self.model.to_bytes}
        return util.to_bytes(writers, exclude)

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        readers: Any = {"labels": self._load_labels, "model": self.model.from_bytes}
        util.from_bytes(bytes_data, readers, exclude)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        writers: Any = {
            "labels.json": lambda p: srsly.write_json(p, self._saved_labels()),
            "model": self.model.to_disk,
        }
        util.to_disk(path, writers, exclude)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        readers: Any = {
            "labels.json": lambda p: self._load_labels(srsly.read_json(p)),
            "model": self.model.from_disk,
        }
        util.from_disk(path, readers, exclude)
        return self


def _hide_some_types(item: Candidates) -> Candidates:
    return replace(item, types=[t * (random.random() >= TYPE_DROPOUT) for t in item.types])


@Language.factory(
    "relation_rbert",
    requires=["doc.ents"],
    assigns=["doc._.rels"],
    default_config={
        "model": {"@architectures": "spacy_rbert.RBert.v1"},
        "suggester": {"@misc": "spacy_rbert.PairSuggester.v1"},
        "scorer": {"@scorers": "spacy_rbert.RelationScorer.v1"},
        "threshold": 0.0,
        "no_relation_weight": 1.0,
        "strict_types": False,
        "spans_key": None,
        "symmetric": [],
        "entity_map": {},
        "label_smoothing": 0.0,
    },
    default_score_weights={
        "rel_micro_p": 0.0,
        "rel_micro_r": 0.0,
        "rel_micro_f": 1.0,
        "rel_macro_f": 0.0,
        "rel_per_type": None,
    },
)
def make_relation_extractor(
    nlp: Language,
    name: str,
    model: Model,
    suggester: Callable,
    scorer: Callable | None,
    threshold: float,
    no_relation_weight: float,
    strict_types: bool,
    spans_key: str | None,
    symmetric: list[str],
    entity_map: dict[str, str],
    label_smoothing: float,
) -> RelationExtractor:
    return RelationExtractor(
        nlp.vocab,
        model,
        name,
        suggester=suggester,
        scorer=scorer,
        threshold=threshold,
        no_relation_weight=no_relation_weight,
        strict_types=strict_types,
        spans_key=spans_key,
        symmetric=symmetric,
        entity_map=entity_map,
        label_smoothing=label_smoothing,
    )
