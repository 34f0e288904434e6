"""Label Studio's JSON export. Each annotation of a task is a record, with region ids of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import AliasChoices, Field

from ...errors import require
from .json_records import JsonFormat, Part, json_values
from .record import UNTYPED, Mention, Record


class _Value(Part):
    start: Any = None
    end: Any = None
    text: Any = None
    labels: list[str] | None = None


class _Result(Part):
    type: str
    id: str | None = None
    to_name: str = ""
    value: _Value | None = None
    from_id: str | None = None
    to_id: str | None = None
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[str] | None = None

    def mentions(self) -> list[Mention]:
        """Give a mention for each label, if this is a region of plain text."""
        value = self.value
        if self.type != "labels" or not value or {type(value.start), type(value.end)} != {int}:
            return []
        quote = value.text if isinstance(value.text, str) else None
        return [Mention(value.start, value.end, x, quote) for x in value.labels or [UNTYPED]]


class _Annotation(Part):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False


class LabelStudio(JsonFormat):
    name: ClassVar[str] = "labelstudio"
    repeats: ClassVar[bool] = True

    data: dict[str, Any]
    annotations: list[_Annotation] = Field(
        [], validation_alias=AliasChoices("annotations", "completions")
    )
    drafts: list[Any] = []
    predictions: list[Any] = []

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return isinstance(value.get("data"), dict)

    @classmethod
    def read(cls, path: Path) -> Iterator[Record]:
        tasks = [(place, cls.parse(place, value)) for place, value in json_values(path)]
        fields = _text_fields([task for _, task in tasks])
        for place, task in tasks:
            records = list(task._records(place, fields))
            for what, items in ("draft", task.drafts), ("prediction", task.predictions):
                for _ in items:
                    records[0].leave_out("other", f"a {what}, not a submitted annotation")
            yield from records

    def _texts(self) -> dict[str, str]:
        return {key: value for key, value in self.data.items() if isinstance(value, str)}

    def _records(self, place: str, fields: dict[str, str]) -> Iterator[Record]:
        if not self.annotations:
            yield Record(place, "", unusable="the task has no annotation")
        has_truth = any(a.ground_truth and not a.was_cancelled for a in self.annotations)
        for number, annotation in enumerate(self.annotations, 1):
            here = f"{place}, annotation {number}" if len(self.annotations) > 1 else place
            records = self._annotation(here, annotation, fields)
            for record in records:
                if annotation.was_cancelled:
                    record.unusable = "the annotation was skipped"
                elif has_truth and not annotation.ground_truth:
                    record.unusable = "another annotation is the ground truth"
            yield from records

    def _annotation(
        self, place: str, annotation: _Annotation, fields: dict[str, str]
    ) -> list[Record]:
        """Make a record for each text of the task that has regions, or for its main text."""
        tags = [r.to_name for r in annotation.result if r.mentions()] or [next(iter(fields), "")]
        records = {tag: Record(place, self._text(place, tag, fields)) for tag in tags}
        main = records[tags[0]]
        regions: dict[str | None, tuple[Record, Mention | None]] = {}
        for result in annotation.result:
            if mentions := result.mentions():
                records[result.to_name].mentions += mentions
                regions.setdefault(result.id, (records[result.to_name], mentions[0]))
            elif result.type != "relation":
                main.leave_out("other", "not a text span or a relation", result.type)
        for rel in (result for result in annotation.result if result.type == "relation"):
            record, head = regions.get(rel.from_id, (main, None))
            other, tail = regions.get(rel.to_id, (main, None))
            tail = tail if other is record else None
            for label in rel.labels or [""]:
                if rel.direction != "left":
                    record.link(head, tail, label)
                if rel.direction != "right":
                    record.link(tail, head, label)
        return list(records.values())

    def _text(self, place: str, tag: str, fields: dict[str, str]) -> str:
        texts = self._texts()
        names = [name for name in (fields.get(tag), tag, "text") if name in texts] or list(texts)
        require(
            names and (len(names) == 1 or names[0] in (fields.get(tag), tag, "text")),
            f"{place}: cannot tell which field of `data` is the text. Rename it to `text`.",
        )
        return texts[str(names[0])]


def _text_fields(tasks: list[LabelStudio]) -> dict[str, str]:
    """Map each tag to its field of `data`. The export does not say, but the quotes do."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        for result in (result for annotation in task.annotations for result in annotation.result):
            for start, end, _, quote, *_ in result.mentions():
                for name, text in task._texts().items():
                    if quote and quote in text:
                        votes[result.to_name][name] += 1 + 2 * (text[start:end] == quote)
    return {tag: max(n, key=lambda name: (n[name], name == tag)) for tag, n in votes.items()}
