"""Training a small pipeline on the probabilities that a trained one gives."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import load_config, load_meta
from thinc.api import Config

from ..doc.provenance import labeller
from ..errors import require
from ..files import locked, require_free, staged
from ..io.formats.corpus import read_annotated, write_corpus
from ..io.texts.annotator import Annotator, Setup
from ..io.texts.sources import Inputs, Item, Source, read_texts
from ..models.nodes import shim_of
from ..models.runtime.devices import use_gpu
from ..pipeline.extractor import RelationExtractor
from ..pipeline.loading import compared, corpus_path
from ..teachers.teaching import HeldOut, PipelineTeacher, only_as_arguments, teach
from .configs import SOFT_PAIRS, TEMPLATE, fit_config, name_as_agreement, read_config
from .fit import train as train_pipeline
from .loop import BEST
from .variants import Rewriter

GOLD_SHARE = 0.5
"""The weight of a pair's gold class in its target. The teacher gives the rest."""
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
    rewriter: str | Path | None = None,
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
        not extractor.finds_facts,
        f"{teacher} is a model of facts, which cannot teach. Train `small` on its corpus.",
    )
    require_free(output, overwrite, "meta.json", source=nlp.path)
    student = _student_config(config, nlp, extractor.name)
    train, dev = corpus_path(nlp, "train", train), corpus_path(nlp, "dev", dev)
    if test is None and dev.with_name("test.spacy").is_file():
        test = dev.with_name("test.spacy")
    corpora = map(Path, filter(None, (dev, test)))
    held = HeldOut(doc for corpus in corpora for doc in read_annotated(corpus, nlp.vocab))
    docs = read_annotated(train, nlp.vocab)
    result = Distilled(training_texts=len(docs))
    unlabelled = list(_usable(annotator.docs(items), extractor, held, result))
    rewriter = str(rewriter or shim_of(extractor.model).settings.name)
    changed = _variants(annotator, docs, variants, rewriter, seed)
    rewritten = list(_usable(changed, extractor, held, result))
    result.unlabelled_texts, result.variants = len(unlabelled), len(rewritten)
    fit_config(student, docs, docs + unlabelled + rewritten)
    if labeller(read_annotated(dev, nlp.vocab)):
        name_as_agreement(student)
    docs += unlabelled + rewritten
    teach(PipelineTeacher(extractor), [(doc, extractor.labels) for doc in docs], GOLD_SHARE)
    student["paths"].update(train=train.as_posix(), dev=dev.as_posix())
    student["system"]["seed"] = seed
    labels = extractor.label_data
    del annotator, nlp, extractor, unlabelled, changed, rewritten  # Training needs the memory.
    work = output.parent / f".{output.name}.unfinished"  # A stopped run continues from here.
    with locked(work / ".lock", output):
        _train(student, docs, labels, work, gpu_id)
        with staged(output) as draft:
            (work / BEST).rename(draft)
    shutil.rmtree(work)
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
    own["objective"] = SOFT_PAIRS
    return config


def _variants(
    teacher: Annotator, docs: list[Doc], count: int, rewriter: str, seed: int
) -> Iterable[Doc]:
    if not count:
        return ()
    variants = Rewriter(rewriter, seed).variants(docs, count, teacher.spans_key)
    # New words make and unmake names, so the old entities would mislead the student's recogniser.
    if not teacher.finds_entities:
        return map(only_as_arguments, variants)
    items = (Item(id=n, place=f"Variant {n}", text=doc.text) for n, doc in enumerate(variants, 1))
    return teacher.docs(items)


def _usable(
    docs: Iterable[Doc], teacher: RelationExtractor, held: HeldOut, result: Distilled
) -> Iterator[Doc]:
    """Yield the Docs that the student can and may learn from, and count the others."""
    for doc in docs:
        if doc in held:
            result.held_out += 1
        elif not teacher.candidates(doc).pairs:
            result.without_pairs += 1
        else:
            yield doc


def _train(config: Config, docs: list[Doc], labels: Any, folder: Path, gpu_id: int) -> None:
    """Train with the teacher's classes. The folder's `model-best` is then the student."""
    own = config.copy()
    write_corpus(docs, folder / "train.spacy")
    docs.clear()
    srsly.write_json(folder / "labels.json", labels)
    reader = {"@readers": "spacy.read_labels.v1", "path": (folder / "labels.json").as_posix()}
    own["paths"]["train"] = (folder / "train.spacy").as_posix()
    initial = own.setdefault("initialize", {}).setdefault("components", {})
    initial["relation_rbert"] = {"labels": reader}
    train_pipeline(own, folder, gpu_id)

    saved = load_config(folder / BEST / "config.cfg")  # It must not name the files above.
    saved["paths"]["train"] = config["paths"]["train"]
    del saved["initialize"]["components"]["relation_rbert"]
    saved.to_disk(folder / BEST / "config.cfg", interpolate=False)
