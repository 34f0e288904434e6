"""Printing what a project's teachers did."""

from ..doc.relation import Relation
from ..doc.sentences import sentence_around, sentence_bounds
from ..evaluation.table import Table
from ..teachers.labelling import OVER_BUDGET, Labelled
from ..teachers.table import Found
from .printing import print_table, say

SHOWN_CHARACTERS = 300
SHOWN_LABELS = 50


def print_labelled(labelled: Labelled) -> None:
    if labelled.texts.total():
        rows = [[outcome, count] for outcome, count in labelled.texts.items() if count]
        print_table(Table("Unlabelled texts", ["", "Count"], rows))
    if labelled.precision:
        say(f"The entailment model judged {labelled.pairs} pairs, in {labelled.precision}.")
    if labelled.texts[OVER_BUDGET]:
        say("To label more, raise max_pairs in project.yml. No pair is judged twice.")
    if labelled.too_long:
        say(f"Taught as unrelated, being too far apart for it to read: {labelled.too_long} pairs.")
    if labelled.table:
        _print_matches(labelled.table, set(labelled.found))
    commonest = sorted(labelled.found.items(), key=lambda item: -len(item[1]))
    for label, rels in commonest[:SHOWN_LABELS]:
        if rels:
            say()
            say(f"{label}: {len(rels)} found, such as")
            for rel in labelled.sample(label):
                _print_relation(rel)
    say()
    if missing := [label for label, rels in labelled.found.items() if not rels]:
        say(f"Found in no unlabelled text: {', '.join(missing[:SHOWN_LABELS])} ({len(missing)}).")
        say("Only annotations can teach those. Check their sentences, types or rows.")
    if labelled.kept:
        say(f"Labels that are kept from the earlier pipeline: {', '.join(sorted(labelled.kept))}")
    if labelled.only_labels is not None:
        say("The texts have too few of those, so only the model's last layer is trained.")
    if labelled.rehearsed:
        say(f"Other documents that are trained on, to keep them: {labelled.rehearsed}")
    if labelled.repeats > 1:
        say(f"Each annotated document is in the training set {labelled.repeats} times.")


def _print_matches(table: Found, labels: set[str]) -> None:
    rows = [
        [label, count, table.found[label], table.matches[label]]
        for label, count in table.rows.most_common()
        if label in labels
    ]
    header = ["Label", "Rows", "Found in the texts", "Matches"]
    print_table(Table("The table of facts", header, rows[:SHOWN_LABELS]))
    say(f"{table.found.total()} of {table.rows.total()} facts were found in the texts.")
    if others := {label: n for label, n in table.rows.items() if label not in labels}:
        names = ", ".join(sorted(others)[:SHOWN_LABELS])
        say(f"Not used, since the schema lacks their labels: {sum(others.values())} rows ({names})")


def _print_relation(rel: Relation) -> None:
    sentence = sentence_around(rel.head, rel.tail, sentence_bounds(rel.head.doc))
    text = " ".join(sentence.text.split())
    say(f"  {rel.head.text} -> {rel.tail.text}  {rel.score:.2f}")
    say(f"      {text[:SHOWN_CHARACTERS]}{' ...' * (len(text) > SHOWN_CHARACTERS)}")
