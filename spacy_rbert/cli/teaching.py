"""Commands that learn from unlabelled text."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..evaluation.table import Table
from ..workflows import adapt as adapting
from ..workflows import distill as distilling
from .extract import InputFormat, TextField
from .models import GpuId, Overwrite, Pipeline
from .printing import print_table, say

Seed = Annotated[int, Option(help="The random seed.")]
_TEXTS = "Files and folders of unlabelled text, as `extract` reads them."


def distill(
    teacher: Pipeline,
    output: Annotated[Path, Argument(help="The folder for the student pipeline.")],
    inputs: Annotated[list[Path] | None, Argument(help=_TEXTS)] = None,
    config: Annotated[Path | None, Option(help="The student's config. Default: small.")] = None,
    train: Annotated[Path | None, Option(help="A .spacy corpus. Default: the teacher's.")] = None,
    dev: Annotated[Path | None, Option(help="A .spacy corpus. Default: the teacher's.")] = None,
    test: Annotated[
        Path | None, Option(help="A corpus to keep out. Default: test.spacy beside the dev set.")
    ] = None,
    variants: Annotated[
        int, Option(help="How many copies of each training text to add, with words changed.")
    ] = 0,
    rewriter: Annotated[
        str | None, Option(help="The encoder that changes those words. Default: the teacher's.")
    ] = None,
    text_field: TextField = "text",
    input_format: InputFormat = None,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
    overwrite: Overwrite = False,
) -> None:
    """Train a small pipeline on the probabilities that a trained one gives."""
    result = distilling.distill(
        teacher,
        output,
        inputs or (),
        config=config,
        train=train,
        dev=dev,
        test=test,
        variants=variants,
        rewriter=rewriter,
        text_field=text_field,
        input_format=input_format,
        seed=seed,
        gpu_id=gpu_id,
        overwrite=overwrite,
    )
    rows = [
        ["Training set", result.training_texts],
        ["Unlabelled", result.unlabelled_texts],
        ["Variants of the training set", result.variants],
        ["Not used, having no candidate pair", result.without_pairs],
        ["Not used, repeating dev or test text", result.held_out],
    ]
    print_table(Table("Texts", ["", "Count"], rows))
    print_table(Table("Dev scores", ["", "Student"], list(map(list, result.scores.items()))))
    say(f"Wrote {output}")
    if not result.unlabelled_texts + result.variants:
        say("The training set alone teaches little. Give unlabelled text, or try --variants 8.")


def adapt(
    encoder: Annotated[str, Argument(help="A Hub name, a folder, or a .cfg file that names one.")],
    output: Annotated[Path, Argument(help="The folder for the adapted encoder.")],
    inputs: Annotated[list[Path], Argument(help=_TEXTS)],
    text_field: TextField = "text",
    input_format: InputFormat = None,
    epochs: Annotated[float, Option(help="The number of passes over the text.")] = 3,
    rate: Annotated[float, Option(help="The peak learning rate.")] = 1e-4,
    batch_size: Annotated[int, Option(help="The number of passages in a step.")] = 16,
    seed: Seed = 0,
    gpu_id: Annotated[int, Option(help="-1 for the CPU, or 0 for the visible GPUs.")] = -1,
    overwrite: Overwrite = False,
) -> None:
    """Continue an encoder's masked-language-model training on your own text."""
    result = adapting.adapt(
        encoder,
        output,
        inputs,
        text_field=text_field,
        input_format=input_format,
        epochs=epochs,
        rate=rate,
        batch_size=batch_size,
        seed=seed,
        gpu_id=gpu_id,
        overwrite=overwrite,
    )
    say(f"Word pieces: {result.training_pieces} to train on, {result.held_out_pieces} held out")
    say(f"Held-out loss: {result.loss_before:.2f} before, {result.loss_after:.2f} after")
    say(f"Wrote {output}. To train with it, set a config's `encoder` to that folder.")
