"""Choosing the texts that are most worth labelling, and writing them for an annotation tool."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..doc.provenance import labeller
from ..doc.relation import has_rels
from ..errors import require
from ..files import write_text
from ..io.formats.convert import read_annotations
from ..io.formats.corpus import read_annotated
from ..io.formats.near_duplicates import group_keys, text_key
from ..io.formats.tasks import TOOLS, Task, labelling_config, write_tasks
from ..io.texts.annotator import BATCH, Annotator, Setup
from ..io.texts.sources import Inputs, Item, Source, read_texts
from ..pipeline.extractor import Prediction
from ..pipeline.loading import own_corpus

LEAST_DOUBT = 1e-3
"""That about a text with no pair. The recogniser may have missed one."""
SHORTLIST = 10
"""How many times the limit is kept, so that enough are left without near-duplicates."""


@dataclass
class Suggested:
    read: int = 0
    labelled: int = 0
    """How many of those were left out for being labelled already."""
    written: int = 0
    knows_corpus: bool = False
    """Whether the pipeline's own corpus was found, to tell which texts are labelled."""
    config: Path | None = None
    """Label Studio's labelling config."""


def suggest(
    model: str | Path,
    inputs: Inputs,
    output: str | Path,
    *,
    to: str,
    limit: int = 100,
    labelled: Sequence[str | Path] = (),
    text_field: str = "text",
    input_format: str | None = None,
    ner: str | None = None,
    gpu_id: int = -1,
    overwrite: bool = False,
) -> Suggested:
    """Write texts that a pipeline is unsure of. docs/improving.md has the arguments."""
    require(to in TOOLS, f"Set --to to one of {', '.join(TOOLS)}.")
    require(limit > 0, "Set --limit to 1 or more.")
    output, result = Path(output), Suggested()
    suffix = ".json" if to == "labelstudio" else ".jsonl"
    require(output.suffix.lower() != ".xml", f"{output}: name the output something{suffix}.")
    result.config = output.with_suffix(".xml") if to == "labelstudio" else None
    for path in filter(None, (output, result.config)):
        require(
            overwrite or not path.exists(), f"{path} exists. Name another, or pass --overwrite."
        )
    items = read_texts(inputs, Source(text_field, None, input_format))
    annotator = Annotator(Setup(str(model), ner, gpu_id=gpu_id), relations=False)
    nlp, extractor = annotator.nlp, annotator.extractor
    done = _own_annotations(nlp)
    result.knows_corpus = bool(done)
    done += [doc for path in labelled for doc in read_annotations(path, lang=str(nlp.lang))[0]]
    seen = set(map(text_key, filter(has_rels, done)))
    judged = _judge(annotator, items, seen, result)
    shortlist = heapq.nlargest(SHORTLIST * limit, judged, key=lambda entry: entry[0])
    tasks = _varied([task for _, task in shortlist], limit)
    require(tasks, "No text is left to suggest: there were none, or all are labelled. Give others.")
    types = {*extractor.scheme.entity_types, *(s.label_ for task in tasks for s in task.spans)}
    write_text(output, write_tasks(tasks, to))
    if result.config:
        write_text(result.config, labelling_config(sorted(types), extractor.labels))
    result.written = len(tasks)
    return result


def _own_annotations(nlp: Language) -> list[Doc]:
    """Read the gold Docs of the project that trained a pipeline, its test set included."""
    paths = list(filter(None, (own_corpus(nlp, split) for split in ("train", "dev"))))
    paths += [test for path in paths[-1:] if (test := path.with_name("test.spacy")).is_file()]
    docs = chain.from_iterable(read_annotated(path, nlp.vocab) for path in paths)
    return [doc for doc in docs if not labeller([doc])]


def _judge(
    annotator: Annotator, items: Iterable[Item], labelled: set[str], result: Suggested
) -> Iterator[tuple[float, Task]]:
    """Yield each unlabelled text with the pipeline's relations, after its priority.

    The highest priorities are a sample in which a text's chance follows the pipeline's doubt. The
    most doubtful texts alone would be odd, and much alike.
    """
    extractor, seen, rng = annotator.extractor, set(), random.Random(0)
    for batch in minibatch(items, BATCH):
        new = []
        for item, doc in zip(batch, annotator.docs(batch), strict=True):
            key = text_key(doc)
            result.read += 1
            result.labelled += key in labelled
            if key and key not in labelled and hash(key) not in seen:
                seen.add(hash(key))
                new.append((item, doc))
        docs = [doc for _, doc in new]
        predictions = extractor.predict(docs)
        extractor.set_annotations(docs, predictions)
        for (item, doc), prediction in zip(new, predictions, strict=True):
            priority = math.log(rng.random() or 1) / _doubt(prediction)
            yield priority, Task.of(doc, str(item.id), annotator.spans_key)


def _doubt(prediction: Prediction) -> float:
    """Give the chance that the model is wrong about the pair that it is least sure of."""
    return float((1 - prediction.probs.max(axis=1)).max(initial=LEAST_DOUBT))


def _varied(ranked: Sequence[Task], limit: int) -> list[Task]:
    """Take the first tasks, but only one of any near-duplicates."""
    firsts: dict[str, Task] = {}
    for key, task in zip(group_keys([task.doc for task in ranked]), ranked, strict=True):
        firsts.setdefault(key, task)
    return list(firsts.values())[:limit]
