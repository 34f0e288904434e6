"""What is in a corpus, and what in it would hurt training."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from spacy.tokens import Doc
from spacy.util import load_config

from ..errors import require
from ..io.formats.account import Account
from ..io.formats.convert import blank
from ..io.formats.corpus import read_annotated
from ..io.formats.near_duplicates import overlap
from ..io.formats.splits import read_splits
from ..pipeline.factories import survey_corpus
from ..training.survey import Survey
from .table import Table

RARE = 20
TYPE_PAIRS = 25
TINY = 1000


@dataclass
class Inspection:
    survey: Survey
    shared: dict[str, list[str]]
    """For the dev and test sets, their texts that are also in the training set."""
    similar: dict[str, list[str]]
    """Their other texts that have a near-duplicate there."""
    left_out: int
    """How many texts of the export were left out because nobody had annotated them."""

    def tables(self) -> list[Table]:
        survey, total = self.survey, self.survey.labels.total()
        pairs, negatives = survey.link_sets.total(), survey.link_sets[frozenset()]
        overview = [
            ["Documents", survey.documents],
            ["Entities", survey.entity_types.total()],
            [survey.noun.capitalize(), total],
            ["Candidate pairs" + " of concepts" * survey.of_facts, pairs],
            ["Negatives, % of pairs", negatives / max(pairs, 1)],
        ]
        labels = [[label, n, n / total] for label, n in survey.labels.most_common()]
        types = [[*key, n] for key, n in survey.type_pairs.most_common(TYPE_PAIRS)]
        of = f"{len(types)} commonest of {len(survey.type_pairs)}"
        several = [
            [", ".join(f"{label}{' (reversed)' * back}" for label, back in sorted(links)), n]
            for links, n in survey.link_sets.most_common()
            if len(links) > 1
        ]
        shared = [[name, text] for name, texts in self.shared.items() for text in texts]
        header = ["Document", "Head", "Label", "Tail", "Reason"]
        tables = [
            Table("Corpus", ["", "Count"], overview),
            Table("Labels", ["Label", "Count", "%"], labels),
            Table(
                f"Entity types of arguments: the {of}", ["Label", "Head", "Tail", "Count"], types
            ),
            Table(
                "Distance between arguments", ["", "Median", "90%", "99%", "Most"], self._reach()
            ),
            Table("Pairs with several labels", ["Labels", "Pairs"], several),
            Table("Texts that are also in the training set", ["Set", "Text"], shared),
            Table(f"Gold {survey.noun} that are not candidates", header, survey.missed),
        ]
        return [table for table in tables if table.rows]

    def _reach(self) -> list[list[Any]]:
        if not self.survey.distances:
            return []
        points = np.percentile(self.survey.distances, [50, 90, 99, 100], axis=0, method="higher")
        sentences, tokens = points.T.tolist()
        return [["Sentence boundaries", *sentences], ["Tokens", *tokens]]

    def findings(self) -> list[str]:
        """List what would hurt training or make its scores misleading."""
        survey, total, found = self.survey, self.survey.labels.total(), []
        if total < TINY:
            found.append(
                f"The corpus is tiny: {total} {survey.noun}. Below {TINY}, expect a rough model "
                "and noisy scores."
            )
        if rare := sorted(label for label, n in survey.labels.items() if n < RARE):
            found.append(f"Rare labels, with fewer than {RARE} {survey.noun}: {', '.join(rare)}.")
        spellings = Counter(label.casefold() for label in survey.labels)
        if alike := sorted(label for label in survey.labels if spellings[label.casefold()] > 1):
            found.append(f"These labels differ only in case: {', '.join(alike)}.")
        if not survey.link_sets[frozenset()]:
            found.append(
                "No pair is a negative, so the model will find a relation in every pair. Add "
                "texts whose entities are unrelated."
            )
        if survey.missed:
            found.append(f"{len(survey.missed)} of {total} {survey.noun} are never candidates.")
        if survey.unannotated:
            found.append(
                f"{survey.unannotated} documents have no relation annotation, so their pairs are "
                "not negatives. If they have no relations, convert them with --finished, or set "
                "doc._.rels = []."
            )
        if self.left_out:
            found.append(
                f"{self.left_out} texts are not annotated, and are left out. If there is nothing "
                "to annotate in them, pass --finished."
            )
        found += [
            f"{len(texts)} {name} texts are also in the training set, which flatters the scores."
            for name, texts in self.shared.items()
            if texts
        ]
        found += [
            f"{len(texts)} {name} texts have a near-duplicate in the training set."
            for name, texts in self.similar.items()
            if texts
        ]
        return found


def inspect(
    corpus: str | Path,
    *,
    dev: str | Path | None = None,
    config: str | Path | None = None,
    lang: str = "en",
    finished: bool | None = None,
) -> Inspection:
    """Survey a corpus: a `.spacy` file, a folder with train and dev files, or an export.

    dev: A dev set to look for shared texts in.
    config: A training config whose component settings replace the defaults.
    finished: Whether an export's texts with no relation are negatives, as in `read_annotations`.
    """
    settings = {}
    if config is not None:
        loaded = load_config(config, interpolate=True)
        blocks = [b for b in loaded["components"].values() if b.get("factory") == "relation_rbert"]
        require(blocks, f"{config} has no relation_rbert component. Name another config.")
        lang, settings = loaded["nlp"]["lang"], blocks[0]
    nlp = blank(lang)

    def read(path: Path) -> tuple[dict[str, list[Doc]], dict[str, Account]]:
        if path.suffix == ".spacy":
            return {"train": read_annotated(path, nlp.vocab)}, {}
        return read_splits(path, nlp, finished=finished)

    sets, accounts = read(Path(corpus))
    left_out = accounts["train"].unannotated if accounts else 0
    if dev is not None:
        sets["dev"] = [doc for docs in read(Path(dev))[0].values() for doc in docs]
    train = sets.pop("train")
    found = {name: overlap(docs, train) for name, docs in sets.items()}
    shared = {name: texts.same for name, texts in found.items()}
    similar = {name: texts.similar for name, texts in found.items()}
    return Inspection(survey_corpus(train, nlp, settings), shared, similar, left_out)
