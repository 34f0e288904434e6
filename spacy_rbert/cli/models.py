"""Commands that work on a trained pipeline."""

import json
from pathlib import Path
from typing import Annotated

import spacy
from typer import Argument, Option

from ..evaluation import evaluation as evaluating
from ..evaluation.table import Table
from ..files import write_text
from ..workflows import optimize as optimizing
from .printing import print_matrix, print_table, say

Pipeline = Annotated[str, Argument(help="A trained pipeline's folder or package name.")]
GpuId = Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]


def evaluate(
    model: Pipeline,
    corpus: Annotated[Path, Argument(help="A .spacy corpus with gold relations.")],
    output: Annotated[Path | None, Option(help="Write all the scores to this JSON file.")] = None,
    html: Annotated[Path | None, Option(help="Write a report with the errors drawn.")] = None,
    gpu_id: GpuId = -1,
) -> None:
    """Score a pipeline on a corpus."""
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)
    evaluation = evaluating.evaluate(model, corpus)
    print_matrix(evaluation.confusion_table())
    for table in evaluation.threshold_table(), evaluation.cause_table(), *evaluation.score_tables():
        print_table(table)
    if output:
        write_text(output, json.dumps(evaluation.scores, indent=2, ensure_ascii=False))
    if html:
        evaluation.html(html)
        say(f"Wrote {html}")


def optimize(
    model: Pipeline,
    output: Annotated[Path, Argument(help="The folder for the int8 pipeline.")],
    dev: Annotated[
        Path | None, Option(help="The .spacy corpus to compare on. Default: training's dev set.")
    ] = None,
    max_loss: Annotated[float, Option(help="The most F1 points that may be lost.")] = 1.0,
    overwrite: Overwrite = False,
    optional: Annotated[
        bool,
        Option("--optional", help="If int8 is refused, succeed, and remove what it would replace."),
    ] = False,
) -> None:
    """Write an int8 copy of a pipeline for CPUs, unless it is less accurate."""
    try:
        result = optimizing.optimize(
            model, output, dev=dev, max_loss=max_loss, overwrite=overwrite, remove_stale=optional
        )
    except optimizing.AccuracyLoss as refusal:
        if not optional:
            raise
        say(str(refusal))
        return
    rows = [[name, score, result.after[name]] for name, score in result.before.items()]
    print_table(Table("Dev scores", ["", "fp32", "int8"], rows))
    say(f"Wrote {output}: {result.bytes_after / 1e6:.0f} MB, from {result.bytes_before / 1e6:.0f}")
