"""One timed system, for `turns.take_turns`. It uses public names alone, so any release can run it.

Imports are local, because Flair's venv has no spaCy, and so that each peak of memory is its own.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from turns import Job, serve


def raw(pipeline: str, texts: list[str]) -> Job:
    import spacy

    nlp = spacy.load(pipeline)
    return lambda: texts, lambda texts: [doc._.rels for doc in nlp.pipe(texts)]


def training(pipeline: str, data: dict[str, Any]) -> Job:
    import spacy
    from spacy.training import Corpus

    nlp = spacy.load(pipeline)
    settings = nlp.config.interpolate()["training"]
    batcher = spacy.registry.resolve({"batcher": settings["batcher"]})["batcher"]
    optimizer = nlp.resume_training()

    def epoch(examples: list[Any]) -> None:
        for batch in batcher(examples):
            nlp.update(batch, drop=settings["dropout"], sgd=optimizer)

    return lambda: list(Corpus(data["corpus"], limit=data["limit"])(nlp)), epoch


def given(pipeline: str, sentences: list[dict[str, Any]]) -> Job:
    import spacy
    from spacy.tokens import Doc

    nlp = spacy.load(pipeline, exclude=["ner"])

    def make_doc(sentence: dict[str, Any]) -> Doc:
        doc = Doc(nlp.vocab, sentence["words"], sentence["spaces"])
        for token in doc:
            token.is_sent_start = token.i == 0
        spans = [doc.char_span(*entity) for entity in sentence["ents"]]
        doc.ents = spacy.util.filter_spans(spans)
        if len(doc.ents) < len(spans):
            doc.spans["rbert_entities"] = spans
        return doc

    return lambda: list(map(make_doc, sentences)), lambda docs: [d._.rels for d in nlp.pipe(docs)]


def flair(encoder: str, sentences: list[dict[str, Any]]) -> Job:
    from flair.data import Dictionary, Sentence
    from flair.embeddings import TransformerDocumentEmbeddings
    from flair.models import RelationClassifier

    labels = Dictionary()
    labels.add_item("related")
    model = RelationClassifier(TransformerDocumentEmbeddings(encoder), labels, "relation", "ner")

    def make_sentence(sentence: dict[str, Any]) -> Sentence:
        made = Sentence(sentence["words"])
        for (start, end), entity in zip(sentence["tokens"], sentence["ents"], strict=True):
            made[start:end].add_label("ner", entity[2])
        return made

    return lambda: list(map(make_sentence, sentences)), model.eval().predict


def baseline(name: str, encoder: str, sentences: list[dict[str, Any]]) -> Job:
    import baselines

    return lambda: sentences, baselines.load(name, encoder)


JOBS = {"raw": raw, "given": given, "training": training, "Flair": flair}
JOBS |= {name: partial(baseline, name) for name in "ABCD"}

if __name__ == "__main__":
    job, model, path = sys.argv[1:]
    serve(lambda: JOBS[job](model, json.loads(Path(path).read_text())))
