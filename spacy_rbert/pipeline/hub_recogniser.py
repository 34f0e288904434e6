"""A token classifier from the Hugging Face Hub, as a spaCy pipeline that finds entities."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import spacy
import transformers
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch

from ..doc.entities import set_entities
from ..doc.sentences import sentence_bounds, text_layout
from ..models.pretrained import fetch_classifier
from ..models.runtime.precision import mixed_precision
from .loading import load_pipeline

DEFAULT_RECOGNISER = "dslim/bert-base-NER"
SENTENCES_TOGETHER = 8


class HubRecogniser:
    def __init__(self, checkpoint: str) -> None:
        kind = transformers.AutoModelForTokenClassification
        model, tokenizer = fetch_classifier(checkpoint, kind, "an entity recogniser")
        self.labels = tuple(
            {tag.split("-", 1)[-1] for tag in model.config.id2label.values()} - {"O"}
        )
        self._device = model.device
        self._tag: Any = transformers.pipeline(
            "token-classification",
            model=model,
            tokenizer=tokenizer,
            device=model.device,
            aggregation_strategy="first",
            stride=tokenizer.model_max_length // 4,  # A long sentence is read in windows.
        )

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            sentences = [doc[a:b] for doc in batch for a, b in pairwise(sentence_bounds(doc))]
            sentences = sorted((s for s in sentences if _plain(s).strip()), key=len)
            texts = list(map(_plain, sentences))
            with mixed_precision(self._device):
                tagged = self._tag(texts, batch_size=SENTENCES_TOGETHER) if texts else []
            found: dict[Doc, list[Span]] = {doc: [] for doc in batch}
            for sentence, entities in zip(sentences, tagged, strict=True):
                found[sentence.doc] += filter(None, (_span(sentence, x) for x in entities))
            for doc in batch:
                set_entities(doc, filter_spans(found[doc]))
                yield doc


def _plain(sentence: Span) -> str:
    return text_layout(sentence.doc).plain[sentence.start_char : sentence.end_char]


def _span(sentence: Span, entity: dict[str, Any]) -> Span | None:
    start, end = (sentence.start_char + entity[edge] for edge in ("start", "end"))
    return sentence.doc.char_span(start, end, entity["entity_group"], alignment_mode="expand")


@Language.factory("spacy_rbert_hub_ner", assigns=["doc.ents"])
def make_hub_recogniser(nlp: Language, name: str, checkpoint: str) -> HubRecogniser:
    return HubRecogniser(checkpoint)


def load_recogniser(name: str, lang: str) -> Language:
    """Load a spaCy pipeline, or else a Hugging Face model, by its folder or its name."""
    path = Path(name)
    on_hub = not path.exists() and len(path.parts) == 2 and not path.is_absolute()
    if not (on_hub or (path / "config.json").is_file()):
        return load_pipeline(name)
    nlp = spacy.blank(
        lang, config={"nlp": {"tokenizer": {"@tokenizers": "spacy_rbert.Tokenizer.v1"}}}
    )
    nlp.add_pipe("spacy_rbert_hub_ner", config={"checkpoint": name})
    return nlp
