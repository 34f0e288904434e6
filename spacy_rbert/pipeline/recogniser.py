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
from ..errors import require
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
        validate_get_examples(get_examples, f"{type(self).__name__}.initialize")
        spans = (span for eg in get_examples() for span in gold_entities(eg.reference))
        found = labels or {span.label_ for span in spans}
        require(found, f"{self.name} found no entities to learn from. Set each reference's ents.")
        self.cfg["labels"] = sorted(found)
        self._initialize_model(get_examples(), sample_docs(get_examples))

    def _initialize_model(self, examples: Iterable[Example], sample: Sequence[Doc]) -> None:
        raise NotImplementedError

    def _require_trained(self) -> None:
        require(self.labels, f"{self.name} is not trained. Call nlp.initialize first.")

    def _add(self, doc: Doc, found: Sequence[Span]) -> None:
        set_entities(doc, [*entity_spans(doc, None), *found])

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return get_ner_prf(examples)

    def _labels_to_save(self) -> dict[str, Any]:
        return self.cfg

    def _load_labels(self, saved: dict[str, Any]) -> None:
        self.cfg = {name: saved[name] for name in self.cfg}
