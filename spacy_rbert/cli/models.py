"""Commands that train a pipeline, or work on a trained one."""

import json
from pathlib import Path
from typing import Annotated, Any

from spacy.cli import package as spacy_package
from spacy.cli._util import parse_config_overrides, show_validation_error
from typer import Argument, Context, Option

from ..evaluation import evaluation as evaluating
from ..evaluation.table import Table
from ..files import write_text
from ..models.runtime.devices import use_gpu
from ..workflows import fit as fitting
from ..workflows import optimize as optimizing
from ..workflows.configs import read_config
from .printing import print_matrix, print_table, say

Pipeline = Annotated[str, Argument(help="A trained pipeline's folder or package name.")]
GpuId = Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]


def fit(
    context: Context,
    config: Annotated[Path, Argument(help="A training config, such as `prepare` writes.")],
    output: Annotated[Path, Argument(help="The folder for model-best and model-last.")],
    gpu_id: GpuId = -1,
) -> None:
    """Train a pipeline. It takes overrides as `spacy train` does, such as --system.seed 1."""
    with show_validation_error(config, hint_fill=False):
        choice = fitting.fit(
            read_config(config, parse_config_overrides(context.args)), output, gpu_id
        )
    name = "Dev agreement" if choice.is_agreement else "Dev score"
    say(
        f"{name}: {100 * choice.last:.1f} at the end and {100 * choice.best:.1f} at best, give or "
        f"take {100 * choice.noise:.1f}, from {choice.gold} relations."
    )
    shipped = "the last checkpoint" if choice.ships_last else "the best checkpoint"
    say(f"Wrote {output / fitting.BEST}: {shipped}")


def package(
    model: Annotated[Path, Argument(help="A trained pipeline's folder.")],
    output: Annotated[Path, Argument(help="The folder to build in.")],
    name: Annotated[str, Option(help="The package's name, after the language code.")],
    version: Annotated[str, Option(help="The package's version.")],
) -> None:
    """Build an installable wheel of a pipeline, with `spacy package`."""
    output.mkdir(parents=True, exist_ok=True)
    options: Any = {"create_sdist": False, "create_wheel": True, "force": True, "silent": False}
    spacy_package(model, output, name=name, version=version, **options)


def evaluate(
    model: Pipeline,
    corpus: Annotated[Path, Argument(help="A .spacy corpus with gold relations.")],
    output: Annotated[Path | None, Option(help="Write all the scores to this JSON file.")] = None,
    html: Annotated[Path | None, Option(help="Write a report with the errors drawn.")] = None,
    gpu_id: GpuId = -1,
) -> None:
    """Score a pipeline on a corpus."""
    use_gpu(gpu_id)
    report(evaluating.evaluate(model, corpus), output, html)


def report(evaluation: evaluating.Evaluation, output: Path | None, html: Path | None) -> None:
    print_matrix(evaluation.confusion_table())
    for table in evaluation.threshold_table(), evaluation.cause_table(), *evaluation.score_tables():
        print_table(table)
    print_table(evaluation.summary_table())
    for line in evaluation.remarks():
        say(line)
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
    except optimizing.Refused as refusal:
        if not optional:
            raise
        say(str(refusal))
        return
    rows = [[name, score, result.after[name]] for name, score in result.before.items()]
    print_table(Table("Dev scores", ["", "fp32", "int8"], rows))
    say(f"Wrote {output}: {result.bytes_after / 1e6:.0f} MB, from {result.bytes_before / 1e6:.0f}")
