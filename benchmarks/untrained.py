"""Save int8 pipelines on bert-base with untrained heads, to time them without hours of training."""

import sys
from pathlib import Path

import spacy

from spacy_rbert import optimize
from spacy_rbert.formats.corpus import read_examples, write_corpus


def main(corpus: Path, output: Path) -> None:
    for name, architecture in ("paper", "RBert"), ("single-pass", "SinglePass"):
        nlp = spacy.blank("en")
        model = {"@architectures": f"spacy_rbert.{architecture}.v1"}
        nlp.add_pipe("relation_rbert", config={"model": model})
        examples = read_examples(corpus, nlp)
        nlp.initialize(examples.copy)
        write_corpus((example.reference for example in examples[:16]), output / name / "dev.spacy")
        nlp.to_disk(output / name / "fp32")
        paths = (output / name / part for part in ("fp32", "int8"))
        optimize(*paths, dev=output / name / "dev.spacy", max_loss=100, overwrite=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
