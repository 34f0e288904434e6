"""Time a student beside its entailment teacher, and a table's matching beside its loading."""

import argparse
import csv
import tempfile
from functools import partial
from pathlib import Path

import spacy
from projects import read
from record import record
from turns import timed

from spacy_rbert.doc.relation import clear_rels
from spacy_rbert.doc.schema import Schema
from spacy_rbert.io.descriptions import read_descriptions
from spacy_rbert.models import entailment
from spacy_rbert.teachers.entailment import DEFAULT_TEACHER, EntailmentTeacher
from spacy_rbert.teachers.table import TableTeacher

ROWS = 1_000_000


def report(work: str, measured: str) -> None:
    record("teacher", {"Work": work}, {"Measured": measured})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("student", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--limit", type=int, default=40, help="Sentences for the teacher.")
    args = parser.parse_args()
    docs, descriptions = read(args.corpus, "test"), read_descriptions(args.schema)
    facts = sorted({(x.head.text, x.label, x.tail.text) for doc in docs for x in doc._.rels})
    lessons = [(doc, {own.label for own in descriptions}) for doc in docs]
    for doc in docs:
        clear_rels(doc)
    with tempfile.TemporaryDirectory() as folder:
        extractor = spacy.blank("en").add_pipe("relation_rbert")
        entailment.CHECKED = 1  # The check of a faster type is no part of the teacher's pace.
        teacher = EntailmentTeacher(DEFAULT_TEACHER, extractor, descriptions, Path(folder, "db"))
        student, some = spacy.load(args.student).get_pipe("relation_rbert"), lessons[: args.limit]
        list(student.pipe(doc.copy() for doc in docs))
        slow = timed(lambda: list(teacher.relations(some)))
        fast = timed(lambda: list(student.pipe(doc.copy() for doc, _ in some)), rounds=10)
        report(f"The teacher in {teacher.model.precision}", f"{len(some) / slow:.2f} sentences/s")
        report("Its student, with given entities", f"{len(some) / fast:.0f} sentences/s")
        for extra in 0, ROWS:
            others = ((f"Person {n}", "Work_For", f"Firm {n % 50_000}") for n in range(extra))
            with Path(folder, "facts.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([("head", "label", "tail"), *facts, *others])
            load = partial(TableTeacher, Path(folder, "facts.csv"), Schema(), docs, ())
            loading, matching = timed(load), timed(partial(load().match, lessons))
            measured = f"{loading:.2f} s to load, {matching:.2f} s to match"
            report(f"A table of {len(facts) + extra:,} rows", measured)


if __name__ == "__main__":
    main()
