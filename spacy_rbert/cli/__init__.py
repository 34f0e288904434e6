"""The `spacy-rbert` command: arguments and printing."""

import sys
import warnings

import typer

from ..errors import RbertError
from . import data, extract, models, teaching
from .printing import errors, visible

app = typer.Typer(
    help="Train and run relation extraction with spaCy.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    data.convert,
    data.inspect,
    data.init,
    data.prepare,
    models.evaluate,
    models.optimize,
    extract.extract,
    teaching.distill,
    teaching.adapt,
):
    app.command()(command)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {visible(message)}\n"
    try:
        app(prog_name="spacy-rbert")
    except (RbertError, OSError) as error:
        errors.print(f"Error: {error}")
        sys.exit(1)
