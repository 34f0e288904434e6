"""One timed system in its own process. It runs once for each line on standard input.

Imports are local, because Flair's venv has no spaCy, and so that each peak of memory is its own.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

Job = tuple[Callable[[], Any], Callable[[Any], object]]
"""What makes the input, which is not timed, and what is timed on it."""


def ours(pipeline: str, sentences: list[dict[str, Any]]) -> Job:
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


def main(name: str, model: str, path: str) -> None:
    sentences = json.loads(Path(path).read_text())
    with redirect_stdout(sys.stderr):
        if name in ("A", "B", "C", "D"):
            import baselines

            prepare, run = (lambda: sentences), baselines.load(name, model)
        else:
            prepare, run = (flair if name == "Flair" else ours)(model, sentences)
        run(prepare()[:8])
    print("ready", flush=True)
    for _ in sys.stdin:
        inputs = prepare()
        start = time.perf_counter()
        run(inputs)
        seconds = time.perf_counter() - start
        print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
