"""Training a small pipeline on the probabilities that a trained one gives."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import load_config, load_meta, minibatch
from thinc.api import Config
from thinc.util import get_torch_default_device
from tqdm import tqdm

from ..doc.entities import OVERLAPPING_KEY, entity_spans
from ..doc.relation import get_rels, has_rels, set_rels
from ..doc.sentences import sentence_around, sentence_bounds
from ..errors import RbertError, require
from ..files import require_free, staged
from ..io.formats.corpus import read_annotated, write_corpus
from ..io.formats.offsets import folded
from ..io.texts.annotator import Annotator, Setup
from ..io.texts.sources import Inputs, Item, Source, read_texts
from ..models.nodes import shim_of
from ..models.runtime.devices import use_gpu
from ..models.runtime.precision import mixed_precision
from ..pipeline.extractor import RelationExtractor
from ..pipeline.loading import compared, corpus_path
from ..training.objectives import GoldPairs
from .configs import TEMPLATE, fit_config, read_config
from .fit import BEST
from .fit import train as train_pipeline
from .variants import Rewriter

GOLD_SHARE = 0.5
"""The weight of a pair's gold class in its target. The teacher gives the rest."""
FAINT = 0.01
"""A class with a lower probability is left out of a target, so that the corpus stays small."""
BATCH = 256
INHERITED = "suggester", "spans_key", "schema", "symmetric", "entity_map"


@dataclass
class Distilled:
    training_texts: int = 0
    unlabelled_texts: int = 0
    variants: int = 0
    without_pairs: int = 0
    """How many unlabelled texts had no candidate pair to learn from."""
    held_out: int = 0
    """How many were not used because they repeat dev or test text."""
    scores: dict[str, float] = field(default_factory=dict)
    """The student's, on the dev set."""


def distill(
    teacher: str | Path,
    output: str | Path,
    inputs: Inputs = (),
    *,
    config: str | Path | None = None,
    train: str | Path | None = None,
    dev: str | Path | None = None,
    test: str | Path | None = None,
    variants: int = 0,
    text_field: str = "text",
    input_format: str | None = None,
    seed: int = 0,
    gpu_id: int = -1,
    overwrite: bool = False,
) -> Distilled:
    """Train a student on a teacher's probabilities. docs/teaching.md describes the arguments."""
    require(variants >= 0, "Set --variants to 0 or more.")
    items = read_texts(inputs, Source(text_field, None, input_format))
    use_gpu(gpu_id)
    annotator, output = Annotator(Setup(str(teacher)), relations=False), Path(output)
    nlp, extractor = annotator.nlp, annotator.extractor
    require(
        extractor.unit([]) == "rel",
        f"{teacher} is a model of facts, which cannot teach. Train `small` on its corpus.",
    )
    require_free(output, overwrite, "meta.json", source=nlp.path)
    extractor.cfg["no_relation_weight"] = 1.0  # The student applies its own.
    student = _student_config(config, nlp, extractor.name)
    train, dev = corpus_path(nlp, "train", train), corpus_path(nlp, "dev", dev)
    if test is None and dev.with_name("test.spacy").is_file():
        test = dev.with_name("test.spacy")
    held = {
        key
        for corpus in filter(None, (dev, test))
        for doc in read_annotated(Path(corpus), nlp.vocab)
        for key in _annotated_texts(doc)
    }
    docs = read_annotated(train, nlp.vocab)
    result = Distilled(training_texts=len(docs))
    unlabelled = list(_usable(_with_entities(annotator, items), extractor, held, result))
    rewritten = list(_usable(_variants(annotator, docs, variants, seed), extractor, held, result))
    result.unlabelled_texts, result.variants = len(unlabelled), len(rewritten)
    fit_config(student, docs, unlabelled + rewritten)
    docs += unlabelled + rewritten
    for batch in minibatch(tqdm(docs, "Teacher", unit=" docs", disable=None), BATCH):
        _label(extractor, batch)
    student["paths"].update(train=train.as_posix(), dev=dev.as_posix())
    student["system"]["seed"] = seed
    labels = extractor.label_data
    del annotator, nlp, extractor, unlabelled, rewritten  # Training has no use for their memory.
    with staged(output) as draft:
        _train(student, docs, labels, draft, gpu_id)
    result.scores = compared(load_meta(output / "meta.json")["performance"])
    return result


def _student_config(path: str | Path | None, teacher: Language, name: str) -> Config:
    """Read the student's config, and make it find the same pairs as the teacher."""
    require(
        path or teacher.lang == "en",
        "The default student reads English. Give --config the configs/small.cfg of your project.",
    )
    config = read_config(Path(path or TEMPLATE / "configs" / "small.cfg"))
    config["nlp"].update({key: teacher.config["nlp"][key] for key in ("lang", "tokenizer")})
    settings = teacher.config["components"][name]
    own = config["components"]["relation_rbert"]
    own.update({key: settings[key] for key in INHERITED if key in settings})
    own["objective"] = {"@misc": "spacy_rbert.SoftPairs.v1"}
    return config


def _with_entities(annotator: Annotator, items: Iterable[Item]) -> Iterator[Doc]:
    for batch in minibatch(items, BATCH):
        for item, doc in zip(batch, annotator.annotate(batch), strict=True):
            if isinstance(doc, str):
                raise RbertError(f"{item.place}: {doc}.")
            yield doc


def _variants(teacher: Annotator, docs: list[Doc], count: int, seed: int) -> Iterable[Doc]:
    if not count:
        return ()
    rewriter = Rewriter(shim_of(teacher.extractor.model).settings.name, seed)
    variants = rewriter.variants(docs, count, teacher.spans_key)
    # New words make and unmake names, so the old entities would mislead the student's recogniser.
    if not teacher.finds_entities:
        return map(_only_as_arguments, variants)
    items = (Item(id=n, place=f"Variant {n}", text=doc.text) for n, doc in enumerate(variants, 1))
    return _with_entities(teacher, items)


def _only_as_arguments(doc: Doc) -> Doc:
    """Keep a Doc's entities for the relation model, where a recogniser does not learn from them."""
    doc.spans[OVERLAPPING_KEY] = entity_spans(doc, None)
    doc.set_ents([], default="missing")
    return doc


def _usable(
    docs: Iterable[Doc], teacher: RelationExtractor, held: set[str], result: Distilled
) -> Iterator[Doc]:
    """Yield the Docs that the student can and may learn from, and count the others."""
    for doc in docs:
        if not held.isdisjoint(_texts(doc)):
            result.held_out += 1
        elif not teacher.candidates(doc).pairs:
            result.without_pairs += 1
        else:
            yield doc


def _annotated_texts(doc: Doc) -> set[str]:
    """Identify a held-out Doc's text, and each sentence of it that holds a relation."""
    bounds = sentence_bounds(doc)
    sentences = (sentence_around(rel.head, rel.tail, bounds) for rel in get_rels(doc))
    return {folded(part.text) for part in (doc[:], *sentences)}


def _texts(doc: Doc) -> set[str]:
    bounds = sentence_bounds(doc)
    sentences = map(doc.__getitem__, map(slice, bounds, bounds[1:]))
    return {folded(part.text) for part in (doc[:], *sentences)}


def _label(teacher: RelationExtractor, docs: list[Doc]) -> None:
    """Replace each Doc's relations with all the likely ones, each scored by its probability."""
    batch, scheme = list(map(teacher.candidates, docs)), teacher.scheme
    wanted = shim_of(teacher.model).settings.mixed_precision
    with mixed_precision(get_torch_default_device(), wanted):
        predictions = teacher.predict_pairs(batch)
    for item, (spans, pairs, probs, _) in zip(batch, predictions, strict=True):
        probs = probs * (probs >= probs.max(axis=1, keepdims=True).clip(max=FAINT))
        probs /= probs.sum(axis=1, keepdims=True)
        if has_rels(item.doc):
            probs = GOLD_SHARE * GoldPairs().targets(item, scheme) + (1 - GOLD_SHARE) * probs
        rels = [
            link.between(spans[first], spans[second], scheme.probability(row, link))
            for (first, second), row in zip(pairs, probs, strict=True)
            for link in {link for index in row.nonzero()[0] for link in scheme.classes[index]}
        ]
        set_rels(item.doc, rels)


def _train(config: Config, docs: list[Doc], labels: Any, output: Path, gpu_id: int) -> None:
    """Run spaCy's training loop, with the teacher's classes, and keep the checkpoint to ship."""
    with tempfile.TemporaryDirectory(dir=output.parent) as name:
        folder, own = Path(name), config.copy()
        write_corpus(docs, folder / "train.spacy")
        docs.clear()
        srsly.write_json(folder / "labels.json", labels)
        reader = {"@readers": "spacy.read_labels.v1", "path": (folder / "labels.json").as_posix()}
        own["paths"]["train"] = (folder / "train.spacy").as_posix()
        initial = own.setdefault("initialize", {}).setdefault("components", {})
        initial["relation_rbert"] = {"labels": reader}
        train_pipeline(own, folder, gpu_id)
        (folder / BEST).rename(output)
    saved = load_config(output / "config.cfg")  # It must not name the files that are now gone.
    saved["paths"]["train"] = config["paths"]["train"]
    del saved["initialize"]["components"]["relation_rbert"]
    saved.to_disk(output / "config.cfg", interpolate=False)
