"""Commands that read annotations."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..evaluation import inspection
from ..io.formats import convert as converting
from ..io.formats.detect import FORMATS
from .printing import print_account, print_table, say

Format = Annotated[str | None, Option(help=f"One of {', '.join(FORMATS)}. Default: recognise it.")]
Lang = Annotated[str, Option(help="The code of the texts' language in spaCy.")]
Negative = Annotated[
    list[str] | None,
    Option(help='A label that means "no relation", in place of the usual ones. Can be repeated.'),
]
Finished = Annotated[
    bool | None,
    Option(
        "--finished/--unfinished",
        help="Read the texts with no relation as negatives, or as not annotated yet. "
        "Default: judge by the format and the corpus.",
        show_default=False,
    ),
]


def convert(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A file, folder or archive of annotations.")
    ],
    output: Annotated[Path, Argument(help="The .spacy file to write.")],
    format: Format = None,
    lang: Lang = "en",
    negative: Negative = None,
    finished: Finished = None,
    verbose: Annotated[bool, Option("--verbose", help="List everything left out.")] = False,
) -> None:
    """Convert annotations to a spaCy corpus."""
    account = converting.convert(
        source, output, format=format, lang=lang, negative=negative, finished=finished
    )
    print_account(str(source), account, verbose)
    say(f"Wrote {output}")


def inspect(
    corpus: Annotated[
        Path, Argument(help="A .spacy corpus, a folder with train and dev files, or an export.")
    ],
    dev: Annotated[Path | None, Option(help="A dev set to look for shared texts in.")] = None,
    config: Annotated[Path | None, Option(help="A training config with the settings.")] = None,
    lang: Lang = "en",
    finished: Finished = None,
) -> None:
    """Show what is in a corpus, and what would hurt training."""
    result = inspection.inspect(corpus, dev=dev, config=config, lang=lang, finished=finished)
    for table in result.tables():
        print_table(table)
    say()
    for finding in result.findings() or ["Nothing here should hurt training."]:
        say(f"* {finding}")
