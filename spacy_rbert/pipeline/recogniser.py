"""What the two kinds of `ner_rbert` have in common."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model

from ..doc.entities import entity_spans, set_entities
from ..doc.names import same_kind
from ..errors import require
from ..models.nodes import scores_spans, shim_of
from ..training.scoring import named_for_corpus
from ..training.spans import gold_entities
from .storage import StoredPipe


def sample_docs(get_examples: Callable[[], Iterable[Example]]) -> list[Doc]:
    """Give a few Docs from which a model can infer its shapes."""
    return list(islice((eg.predicted for eg in get_examples() if len(eg.predicted)), 10))


class Recogniser(StoredPipe):
    """Adds entities to a Doc, around those that are already there."""

    labels_file = "cfg"

    def __init__(self, vocab: Vocab, model: Model, name: str) -> None:
        self.vocab = vocab
        self.model = model
        self.name = name
        self.cfg: dict[str, Any] = {"labels": []}
        self._added_labels: set[str] = set()

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"] or sorted(self._added_labels))

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
        start: str | None = None,
        keep_labels: bool = True,
        only_new_types: bool = False,
    ) -> None:
        """Learn the entity types from the examples, and load the encoder.

        start: The folder of a trained component with the same model, to take the weights from.
        keep_labels: Whether that one's types stay even if the examples never use them.
        only_new_types: Whether a span model trains nothing but its last layer's weights for those.
        """
        validate_get_examples(get_examples, f"{type(self).__name__}.initialize")
        spans = (span for eg in get_examples() for span in gold_entities(eg.reference))
        found = {*(labels or (span.label_ for span in spans)), *self._added_labels}
        if start:
            self.from_disk(start)
            found.update(self.labels if keep_labels else ())
        require(found, f"{self.name} found no entities to learn from. Set each reference's ents.")
        self._measure(get_examples(), also_old=bool(start and keep_labels))
        if start:
            old = self.labels
            self._relabel(sorted(found), by_kind=not keep_labels)
            if only_new_types and scores_spans(self.model):
                types = enumerate(self.labels, 1)
                shim_of(self.model).only_classes = [i for i, name in types if name not in old]
        else:
            self.cfg["labels"] = sorted(found)
            self._initialize_model(sample_docs(get_examples))

    def add_label(self, label: str) -> int:
        """Add an entity type, before training or after. Returns 1 if it is new."""
        require(isinstance(label, str) and label, "A label is a non-empty string.")
        if label in self.labels:
            return 0
        if self.cfg["labels"]:
            self._relabel([*self.labels, label])
        else:
            self._added_labels.add(label)
        return 1

    def _add_new_labels(self, examples: Iterable[Example]) -> None:
        """Take on the types of training data that `initialize` did not see, as under `source=`."""
        self._require_trained()
        for label in sorted({s.label_ for eg in examples for s in gold_entities(eg.reference)}):
            self.add_label(label)

    def _relabel(self, labels: list[str], by_kind: bool = False) -> None:
        """Give the trained model other types. Those that it had keep their weights.

        by_kind: Whether a new type takes those of an old one with a like name: PERSON, of PER.
        """
        old = self.labels
        sources = [same_kind(label, old) if by_kind else label for label in labels]
        self._rearrange([old.index(name) if name in old else -1 for name in sources])
        self.cfg["labels"] = labels

    def _rearrange(self, types: Sequence[int]) -> None:
        """Change the model's types. Each is a former index, or -1 if it is new."""
        raise NotImplementedError

    def _measure(self, examples: Iterable[Example], also_old: bool) -> None:
        """Take the settings that follow from the data, and keep those of earlier data if asked."""

    def _initialize_model(self, sample: Sequence[Doc]) -> None:
        raise NotImplementedError

    def _require_trained(self) -> None:
        require(self.cfg["labels"], f"{self.name} is not trained. Call nlp.initialize first.")

    def _add(self, doc: Doc, found: Sequence[Span]) -> None:
        set_entities(doc, [*entity_spans(doc, None), *found])

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        examples = list(examples)
        return named_for_corpus(self._scores(examples), examples)

    def _scores(self, examples: list[Example]) -> dict[str, Any]:
        return get_ner_prf(examples)

    def _labels_to_save(self) -> dict[str, Any]:
        return self.cfg

    def _load_labels(self, saved: dict[str, Any]) -> None:
        self.cfg = {name: saved[name] for name in self.cfg}
