"""Commands that work on a trained pipeline."""

import json
from pathlib import Path
from typing import Annotated, Any

import spacy
from typer import Argument, Option

from ..files import staged
from ..formats.corpus import read_examples
from ..pipelines import find_extractor, load_pipeline
from ..recipes import optimize as optimizing
from .printing import print_table, say

Pipeline = Annotated[str, Argument(help="A trained pipeline's folder or package name.")]
GpuId = Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")]


def evaluate(
    model: Pipeline,
    corpus: Annotated[Path, Argument(help="A .spacy corpus with gold relations.")],
    output: Annotated[Path | None, Option(help="Write all the scores to this JSON file.")] = None,
    gpu_id: GpuId = -1,
) -> None:
    """Score a pipeline on a corpus."""
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)
    nlp = load_pipeline(model)
    find_extractor(nlp)
    scores: Any = nlp.evaluate(read_examples(corpus, nlp))
    for prefix, title in ("rel", "With gold entities"), ("rel_e2e", "End to end"):
        if f"{prefix}_per_type" in scores:
            rows = [[k, v["p"], v["r"], v["f"]] for k, v in scores[f"{prefix}_per_type"].items()]
            rows += [[m, *(scores[f"{prefix}_{m}_{x}"] for x in "prf")] for m in ("micro", "macro")]
            print_table(title, ["Label", "P", "R", "F1"], rows)
    if output:
        with staged(output) as draft:
            draft.write_text(json.dumps(scores, indent=2), encoding="utf-8")


def optimize(
    model: Pipeline,
    output: Annotated[Path, Argument(help="The folder for the int8 pipeline.")],
    dev: Annotated[
        Path | None, Option(help="The .spacy corpus to compare on. Default: training's dev set.")
    ] = None,
    max_loss: Annotated[float, Option(help="The most F1 points that may be lost.")] = 1.0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a pipeline.")] = False,
) -> None:
    """Write an int8 copy of a pipeline for CPUs, unless it is less accurate."""
    result = optimizing.optimize(model, output, dev=dev, max_loss=max_loss, overwrite=overwrite)
    rows = [[name, score, result.after[name]] for name, score in result.before.items()]
    print_table("Dev scores", ["", "fp32", "int8"], rows)
    say(f"Wrote {output}: {result.bytes_after / 1e6:.0f} MB, from {result.bytes_before / 1e6:.0f}")
