"""The `spacy-rbert` command: arguments and printing."""

import io
import re
import sys
import warnings

import typer

from ..errors import RbertError
from . import data, extract, improving, models, project, teaching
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
    project.init,
    project.prepare,
    models.evaluate,
    models.optimize,
    extract.extract,
    improving.suggest,
    improving.cross_validate,
    teaching.distill,
    teaching.adapt,
    models.package,
):
    app.command()(command)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(models.fit)


def _unquoted(arguments: list[str]) -> list[str]:
    """On Windows, `spacy project run` hands on the quotes that project.yml has around a path."""
    if arguments[:1] == ["extract"]:  # It is not in project.yml, and its --text may be a quotation.
        return arguments
    return [re.sub(r'^"([^"]*)"$', r"\1", argument) for argument in arguments]


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {visible(message)}\n"
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Redirected on Windows, it is often cp1252.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(_unquoted(sys.argv[1:]), prog_name="spacy-rbert")
    except (RbertError, OSError) as error:
        errors.print(f"Error: {error}")
        sys.exit(1)
