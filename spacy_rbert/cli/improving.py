"""Commands for deciding what to label next, and whether it helped."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..io.formats.tasks import TOOLS
from ..workflows import cross_validate as validating
from ..workflows import suggest as suggesting
from .extract import InputFormat, TextField
from .models import GpuId, Overwrite, Pipeline, report
from .printing import say
from .teaching import Seed


def suggest(
    model: Pipeline,
    inputs: Annotated[list[Path], Argument(help="Files and folders of text, as `extract` reads.")],
    to: Annotated[str, Option(help=f"The annotation tool: {', '.join(TOOLS)}.")],
    output: Annotated[Path, Option(help="The file for that tool to import.")],
    limit: Annotated[int, Option(help="The number of texts to write.")] = 100,
    labelled: Annotated[
        list[Path] | None,
        Option(help="More annotations whose texts to leave out. Can be repeated."),
    ] = None,
    text_field: TextField = "text",
    input_format: InputFormat = None,
    ner: Annotated[str | None, Option(help="A spaCy pipeline or Hub model for entities.")] = None,
    gpu_id: GpuId = -1,
    overwrite: Overwrite = False,
) -> None:
    """Pick the texts that are most worth labelling, with the predictions filled in."""
    labelled = labelled or []
    result = suggesting.suggest(**locals())
    say(f"Read {result.read} texts, of which {result.labelled} are labelled already.")
    if not (result.knows_corpus or labelled):
        say("The pipeline's corpus was not found. To leave its texts out, name it with --labelled.")
    say(f"Wrote {result.written} texts to {output}")
    if result.config:
        say(f"Wrote {result.config}. Paste it into the project's Labeling Interface, under Code.")


def cross_validate(
    source: Annotated[Path, Argument(help="A folder of annotations, as `prepare` reads it.")],
    config: Annotated[Path, Argument(help="The config to start from.")],
    output: Annotated[Path, Argument(help="The folder for metrics.json and report.html.")],
    project: Annotated[Path, Option(help="The project file.")] = Path("project.yml"),
    folds: Annotated[int, Option(help="Into how many parts the annotations are divided.")] = 5,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
) -> None:
    """Train without each part of a corpus in turn, and give one score for all of it."""
    evaluation = validating.cross_validate(source, config, output, project, folds, seed, gpu_id)
    report(evaluation, output / "metrics.json", output / "report.html")
