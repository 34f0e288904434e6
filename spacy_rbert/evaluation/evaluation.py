"""A pipeline's scores on a corpus, and where its errors come from."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.scorer import PRFScore, Scorer
from spacy.training import Example

from ..doc.entities import entity_spans, has_entity_annotation, span_at
from ..doc.relation import has_rels
from ..doc.sentences import sentence_around, sentence_bounds
from ..io.formats.corpus import read_examples
from ..pipeline.extractor import RelationExtractor
from ..pipeline.loading import find_extractor, load_pipeline
from ..training.reader import on_own_tokens
from .drawing import Arrow, draw
from .outcomes import CAUSES, CORRECT, Outcome, find_outcomes
from .pages import make_page
from .table import Table, cell

DRAWN = 10
NONE, REVERSED, MISTYPED = "(none)", "(reversed)", "(entity type)"
_MODES = {
    "": "with gold entities",
    "_e2e": "end to end",
    "_e2e_tokens": "end to end, on the corpus's own tokens and sentences",
}


@dataclass
class Evaluation:
    scores: dict[str, Any]
    outcomes: list[Outcome]
    """End to end if the pipeline finds its own entities, and otherwise with gold entities."""
    threshold: float
    spans_key: str | None
    subject: str
    unit: str = "rel"
    """What the tables and outcomes count: `rel`, or `fact`. A fact is shown as a relation."""

    @property
    def mode(self) -> str:
        return _MODES["_e2e" if f"{self.unit}_e2e_micro_f" in self.scores else ""]

    def score_tables(self) -> list[Table]:
        tables, title = [], "Scores" if self.unit == "rel" else "Scores of facts"
        end_to_end = self.scores.get(f"{self.unit}_e2e_per_type")
        for suffix, mode in _MODES.items():
            prefix = self.unit + suffix
            labels = self.scores.get(f"{prefix}_per_type")
            repeats = suffix == "_e2e_tokens" and labels == end_to_end
            if labels is not None and not repeats:
                rows = [
                    [label, *(s[x] for x in "prf"), s["support"]] for label, s in labels.items()
                ]
                total = sum(row[-1] for row in rows)
                for mean in "micro", "macro":
                    means = (self.scores[f"{prefix}_{mean}_{x}"] for x in "prf")
                    rows.append([f"{mean} average", *means, total])
                header = ["Label", "Precision", "Recall", "F1", "Gold"]
                tables.append(Table(f"{title}, {mode}", header, rows))
        return tables

    def confusion_table(self) -> Table:
        counts: Counter[tuple[str, str]] = Counter()
        special = {"wrong direction": REVERSED, "entity missed": MISTYPED}
        for cause, gold, predicted, *_ in self.outcomes:
            column = special.get(cause, predicted.label) if predicted else NONE
            counts[gold.label if gold else NONE, column] += 1
        used = {label for pair in counts for label in pair}
        labels = [*sorted(used - {NONE, REVERSED, MISTYPED}), NONE]
        columns = labels + [name for name in (REVERSED, MISTYPED) if name in used]
        rows = [[gold, *(counts[gold, column] for column in columns)] for gold in labels]
        return Table(f"Confusion, {self.mode}", ["Gold \\ predicted", *columns], rows)

    @cached_property
    def curve(self) -> list[tuple[float, float, float, float]]:
        """Precision, recall and F1 at thresholds from the component's own upwards."""
        gold = sum(outcome.gold is not None for outcome in self.outcomes)
        found = [(o.predicted.score, o.cause == CORRECT) for o in self.outcomes if o.predicted]
        curve = []
        for threshold in sorted({max(self.threshold, n / 100) for n in range(100)}):
            kept = [correct for score, correct in found if score >= threshold]
            prf = PRFScore(tp=sum(kept), fp=len(kept) - sum(kept), fn=gold - sum(kept))
            curve.append((threshold, prf.precision, prf.recall, prf.fscore))
        return curve

    def threshold_table(self) -> Table:
        shown = {self.threshold, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}
        rows = [[f"{point[0]:g}", *point[1:]] for point in self.curve if point[0] in shown]
        return Table(f"Thresholds, {self.mode}", ["Threshold", "Precision", "Recall", "F1"], rows)

    def cause_table(self) -> Table:
        counts = Counter(outcome.cause for outcome in self.outcomes)
        return Table(f"Errors, {self.mode}", ["Cause", "Count"], [[c, counts[c]] for c in CAUSES])

    def html(self, path: str | Path | None = None) -> str:
        """Make the report, and write it if given a path."""
        errors = {}
        for cause in CAUSES:
            if found := [outcome for outcome in self.outcomes if outcome.cause == cause]:
                found.sort(key=lambda outcome: -outcome.confidence)
                errors[cause] = len(found), [self._figure(error) for error in found[:DRAWN]]
        values = {"subtitle": self.subject, "evaluation": self, "errors": errors, "cell": cell}
        return make_page("report.html", path, title="Relation extraction report", **values)

    def _figure(self, error: Outcome) -> tuple[str, str]:
        shown = error.gold or error.predicted
        assert shown
        doc, arrows = shown.head.doc, []
        if gold := error.gold:
            arrows.append(Arrow(gold.head, gold.tail, f"gold: {gold.label}", "#1a7f37", True))
        if got := error.predicted:
            # The two Docs' tokens may differ.
            head, tail = (
                span_at(doc, s.start_char, s.end_char, s.label_) for s in (got.head, got.tail)
            )
            arrows.append(Arrow(head, tail, f"predicted: {got.label} {got.score:.2f}", "#cf222e"))
        ends = [span for arrow in arrows for span in (arrow.head, arrow.tail)]
        first, last = min(ends, key=lambda s: s.start), max(ends, key=lambda s: s.end)
        passage = sentence_around(first, last, sentence_bounds(doc))
        entities = [
            span
            for span in entity_spans(doc, self.spans_key)
            if passage.start <= span.start and span.end <= passage.end
        ]
        caption = f"Document {error.document}" + (f": {error.note}" if error.note else "")
        return caption, draw(passage, entities, arrows)


def evaluate(model: Language | str | Path, corpus: str | Path) -> Evaluation:
    """Score a pipeline on a `.spacy` corpus, and sort its errors by cause."""
    nlp = model if isinstance(model, Language) else load_pipeline(model)
    extractor = find_extractor(nlp)
    spans_key = extractor.cfg["spans_key"]
    others = [n for n, pipe in nlp.pipeline if isinstance(pipe, RelationExtractor)][1:]
    with nlp.select_pipes(disable=others):
        examples = _predict(nlp, read_examples(Path(corpus), nlp))
        on_gold = extractor.on_gold_entities(examples)
        scores = _other_scores(nlp, extractor, examples)
        scores |= extractor.score(examples, on_gold_entities=on_gold)
        if end_to_end := any(has_entity_annotation(eg.predicted, spans_key) for eg in examples):
            tokenised = _predict(nlp, [on_own_tokens(eg.reference) for eg in examples])
            scores |= extractor.score_as(tokenised, "_e2e_tokens", match_types=True)
            found = _other_scores(nlp, extractor, tokenised)
            scores |= {f"ents_tokens_{x}": found.get(f"ents_{x}") for x in "prf"}
    judged = zip(examples if end_to_end else on_gold, examples, strict=True)
    unit = extractor.unit(examples)
    outcomes = [
        outcome
        for number, (example, piped) in enumerate(judged, 1)
        if has_rels(example.reference)
        for outcome in find_outcomes(
            extractor, example, piped.predicted, number, unit, end_to_end and unit == "rel"
        )
    ]
    name = nlp.meta["name"] if isinstance(model, Language) else model
    subject = f"{name} on {corpus}: {len(examples)} documents"
    return Evaluation(scores, outcomes, extractor.cfg["threshold"], spans_key, subject, unit)


def _predict(nlp: Language, examples: list[Example]) -> list[Example]:
    docs = nlp.pipe(example.predicted for example in examples)
    return [Example(doc, eg.reference) for doc, eg in zip(docs, examples, strict=True)]


def _other_scores(
    nlp: Language, extractor: RelationExtractor, examples: list[Example]
) -> dict[str, Any]:
    with nlp.select_pipes(disable=extractor.name):
        return Scorer(nlp).score(examples)
