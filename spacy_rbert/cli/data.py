"""Commands that work on annotations."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..evaluation import inspection
from ..io.formats import convert as converting
from ..io.formats.detect import FORMATS
from ..workflows import init as initializing
from ..workflows import prepare as preparing
from .printing import print_account, print_overlaps, print_table, say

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


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="The project's folder.")],
    data: Annotated[
        Path | None,
        Option(help="A file, folder or archive of annotations. Default: the starter corpus."),
    ] = None,
    format: Format = None,
    lang: Lang = "en",
    negative: Negative = None,
    finished: Finished = None,
    seed: Annotated[int, Option(help="The seed of the split.")] = 0,
) -> None:
    """Write a spaCy project that is ready to train."""
    project = initializing.init(
        folder, data, format=format, lang=lang, negative=negative, finished=finished, seed=seed
    )
    divided = len(project.accounts) > 1
    for split, account in project.accounts.items():
        print_account(f"{data}, {split}" if divided else str(data), account)
    if project.accounts:
        say()
        if divided:
            say(f"Kept your own sets: {', '.join(project.accounts)}")
        say("Documents: " + ", ".join(f"{k} {len(docs)}" for k, docs in project.splits.items()))
        print_overlaps(project.overlaps)
        say("Settings: " + ", ".join(f"{k} = {value}" for k, value in project.settings.items()))
    say(f"Wrote the project. To train it, run `spacy project run train` in {folder}")


def prepare(
    source: Annotated[Path, Argument(help="A folder with train, dev and test files.")],
    config: Annotated[Path, Argument(help="The config to start from.")],
    corpus_dir: Annotated[Path, Argument(help="Where the .spacy files go.")],
    config_output: Annotated[Path, Argument(help="Where the fitted config goes.")],
    project: Annotated[Path, Option(help="The project file.")] = Path("project.yml"),
    train_on_dev: Annotated[
        bool, Option("--train-on-dev", help="Add the dev set to the training set.")
    ] = False,
    finished: Finished = None,
) -> None:
    """Convert a corpus and fit a config to it: the first step of the `train` workflow."""
    prepared = preparing.prepare(
        source, config, corpus_dir, config_output, project, train_on_dev, finished
    )
    for split, account in prepared.accounts.items():
        print_account(f"{source}, {split}", account)
    say()
    for split, docs in prepared.docs.items():
        origin = "" if split in prepared.accounts else ", held out from the training file"
        origin = ", all in the training set too" if train_on_dev and split == "dev" else origin
        say(f"{split}: {len(docs)} documents{origin}")
    print_overlaps(prepared.overlaps)
    pipeline, steps = prepared.config["nlp"]["pipeline"], prepared.config["training"]["max_steps"]
    say(f"Wrote {config_output}: {' and '.join(pipeline)}, for {steps} steps")
