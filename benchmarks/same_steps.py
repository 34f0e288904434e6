"""Check that this checkout still trains as an earlier commit did, without repeating a whole run.

Each side prepares the corpus and takes the first steps with its own code and config. The check
fails unless they have the same corpus and schedule, and their models give the same probabilities.
Other options, such as --paths.encoder, go to training.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from projects import read
from spacy.tokens import Doc
from spacy.util import load_config

from spacy_rbert.io.formats.corpus import read_annotated, write_corpus
from spacy_rbert.io.formats.native import to_native

ROOT = Path(__file__).parent.parent.resolve()
SAMPLE = 4
"""How many dev texts the models are compared on."""
ROUNDING = 1e-5
"""How far apart two probabilities may be."""


def python(tree: Path, *arguments: object) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=tree, env=os.environ | {"PYTHONPATH": str(tree)}, check=True)


def check_out(commit: str, tree: Path) -> Path:
    archive = tree.with_suffix(".tar")
    subprocess.run(["git", "archive", "--output", archive, commit], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, tree)
    python(tree, "setup.py", "--quiet", "egg_info")  # spaCy must find this commit's entry points.
    return tree


def prepare(tree: Path, work: Path, args: argparse.Namespace) -> dict[str, Any]:
    """Write a corpus and a config with the code in `tree`, and return what must be the same."""
    paths = args.source.resolve(), f"configs/{args.config}.cfg", work, work / "config.cfg"
    options = ["--train-on-dev"] if args.train_on_dev else []
    python(tree, "-m", "spacy_rbert", "prepare", *paths, *options)
    training = load_config(work / "config.cfg")["training"]
    schedule = training["optimizer"]["learn_rate"]
    return {
        "training set": sorted(map(annotations, read(work, "train"))),
        "test set": sorted(map(annotations, read(work, "test"))),
        "length": [training["max_steps"], training["max_epochs"]],
        "schedule": [schedule["steps"], schedule["warmup"]],
    }


def annotations(doc: Doc) -> str:
    return json.dumps([to_native(doc), doc._.facts])


def train(tree: Path, work: Path, args: argparse.Namespace, options: list[Any]) -> np.ndarray:
    """Take the first steps with the code in `tree`, and return the model's probabilities."""
    config, sample = work / "config.cfg", work.parent / "sample.spacy"
    options = [*options, "--training.max_steps", args.steps, "--paths.dev", sample]
    options += ["--training.optimizer.learn_rate.warmup", 0.0]  # Tiny steps would hide a change.
    if args.same_batches:
        options += ["--paths.train", work.parent / "old" / "train.spacy"]
        python(tree, "-m", "spacy", "train", config, "--output", work, *options)
    else:
        python(tree, "-m", "spacy_rbert", "fit", config, work, *options)
    nlp = spacy.load(work / "model-last")
    predictions = nlp.get_pipe("relation_rbert").predict(read_annotated(sample, nlp.vocab))
    return np.concatenate([own.probs for own in predictions])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("commit")
    parser.add_argument("source", type=Path, help="Such as assets/conll04")
    parser.add_argument("config", help="Such as small")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--train-on-dev", action="store_true")
    parser.add_argument(
        "--same-batches",
        action="store_true",
        help="Run `spacy train` on one file, for a commit that drew its batches in another order.",
    )
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        earlier = check_out(args.commit, folder / "tree")
        old, new = prepare(earlier, folder / "old", args), prepare(ROOT, folder / "new", args)
        if changed := [name for name in old if old[name] != new[name]]:
            sys.exit(f"Changed since {args.commit}: {', '.join(changed)}")
        write_corpus(read(folder / "new", "dev")[:SAMPLE], folder / "sample.spacy")
        before = train(earlier, folder / "old", args, options)
        after = train(ROOT, folder / "new", args, options)
    gap = np.abs(before - after).max()
    if not gap <= ROUNDING:
        sys.exit(f"Changed since {args.commit}: probabilities differ by up to {gap:.1g}")
    print(f"The same as at {args.commit}: probabilities differ by up to {gap:.1g}")


if __name__ == "__main__":
    main()
