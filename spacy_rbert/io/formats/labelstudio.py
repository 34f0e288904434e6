"""Label Studio's JSON export. Each annotation of a task is a record, with region ids of its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AliasChoices, Field, StringConstraints

from ...errors import require
from ..input_file import InputFile
from .json_records import JsonFormat, Part
from .labelstudio_text import Range, Shown, show_html, show_paragraphs
from .offsets import same_text
from .record import UNTYPED, Mention, Record
from .tasks import MODEL_VERSION

MINIMAL = "Label Studio's JSON-MIN has no relations: export the project as JSON instead"
_SPAN_TYPES = "labels", "hypertextlabels", "paragraphlabels", "taxonomy"
_ADDRESS = re.compile(
    r"/data/(upload|local-files).*|/\S+\.\w{2,4}|(?!http)[\w-]+://.*|https?://\S+"
)


def is_minimal(value: Any) -> bool:
    """Recognise a record of the JSON-MIN export."""
    marks = {"annotation_id", "annotator", "lead_time"}
    return isinstance(value, dict) and len(marks & set(value)) > 1 and "result" not in value


class _Value(Range):
    labels: list[str] | None = Field(
        None,
        validation_alias=AliasChoices("labels", "hypertextlabels", "htmllabels", "paragraphlabels"),
    )
    taxonomy: list[list[str]] = []

    def names(self) -> list[str]:
        return self.labels or [path[-1] for path in self.taxonomy if path] or [UNTYPED]

    def quote(self) -> str | None:
        return self.text if isinstance(self.text, str) else None


class _Result(Part):
    type: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
    id: str | None = None
    to_name: str = ""
    value: _Value | None = None
    from_id: str | None = None
    to_id: str | None = None
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[str] | None = None


class _Region(NamedTuple):
    result: _Result
    value: _Value


class _Annotation(Part):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False

    def regions(self) -> list[_Region]:
        """List the results that mark a stretch of text, without those that describe another's."""
        marked = [_Region(r, r.value) for r in self.result if r.value and r.value.start is not None]
        labelled = {r.id for r, _ in marked if r.type.endswith("labels")}
        typed = labelled | {r.id for r, _ in marked if r.type == "taxonomy"}
        return [
            region
            for region in marked
            if region.result.type.endswith("labels")
            or region.result.id not in (labelled if region.result.type == "taxonomy" else typed)
        ]


class _Tag(NamedTuple):
    """What a tag of the labelling interface shows."""

    field: str | None = None
    html: bool = False


class LabelStudio(JsonFormat):
    name: ClassVar[str] = "labelstudio"
    repeats: ClassVar[bool] = True

    id: str | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(
        [], validation_alias=AliasChoices("annotations", "completions")
    )
    drafts: list[Any] = []
    predictions: list[Any] = []
    unreviewed: bool = False

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return isinstance(value.get("data"), dict) or _from_storage(value)

    @classmethod
    def parse(cls, place: str, value: Any) -> Self:
        require(not is_minimal(value), f"{place}: {MINIMAL}.")
        if _from_storage(value):
            task = value["task"]
            value = {"id": task.get("id"), "data": task.get("data"), "annotations": [value]}
        elif _is_suggestion(value):
            value = {"data": value["data"], "annotations": value["predictions"], "unreviewed": True}
        return super().parse(place, value)

    @classmethod
    def read(cls, files: Iterable[InputFile]) -> Iterator[Record]:
        tasks = list(cls.parse_all(files))
        tags = _tags([task for _, task in tasks])
        # Cloud storage has a file for each annotation, so a task's ground truth may be in another.
        truths = {task.id: task.data for _, task in tasks if task._has_truth()}
        for place, task in tasks:
            has_truth = task._has_truth() or truths.get(task.id) == task.data
            records = list(task._records(place, tags, has_truth))
            for what, items in ("draft", task.drafts), ("prediction", task.predictions):
                for _ in items:
                    records[0].leave_out("other", f"a {what}, not a submitted annotation")
            if task.unreviewed:
                records[0].note_change("record", "a model's prediction, which nobody has reviewed")
            yield from records

    def _has_truth(self) -> bool:
        return any(a.ground_truth and not a.was_cancelled for a in self.annotations)

    def _texts(self) -> dict[str, Shown]:
        texts = {}
        for name, value in self.data.items():
            if isinstance(value, str):
                texts[name] = Shown(value)
            elif isinstance(value, list) and value and all(isinstance(x, dict) for x in value):
                texts[name] = show_paragraphs(value)
        return texts

    def _records(self, place: str, tags: dict[str, _Tag], has_truth: bool) -> Iterator[Record]:
        if not self.annotations:
            yield Record(place, "", unusable="the task has no annotation")
        for number, annotation in enumerate(self.annotations, 1):
            here = f"{place}, annotation {number}" if len(self.annotations) > 1 else place
            records = self._annotation(here, annotation, tags)
            for record in records:
                if annotation.was_cancelled:
                    record.unusable = "the annotation was skipped"
                elif has_truth and not annotation.ground_truth:
                    record.unusable = "another annotation is the ground truth"
            yield from records

    def _annotation(
        self, place: str, annotation: _Annotation, tags: dict[str, _Tag]
    ) -> list[Record]:
        """Make a record for each text of the task that has regions, or for its main text."""
        regions = annotation.regions()
        names = [region.result.to_name for region in regions] or [next(iter(tags), "")]
        shown = {name: self._text(place, name, tags) for name in dict.fromkeys(names)}
        records = {name: Record(place, shown[name].text, status="submitted") for name in shown}
        main = records[names[0]]
        found: dict[str | None, tuple[Record, Mention | None]] = {}
        for result, value in regions:
            record, text = records[result.to_name], shown[result.to_name]
            _require_text(record, value)
            span = text.locate(value) if result.type in _SPAN_TYPES else None
            if span is None:
                # Its other words would be taught as no entity, and its pairs as negatives.
                record.unusable = f"a region of type {result.type} cannot be placed in the text"
                continue
            quote = None if text.nodes else value.quote()
            record.exact_offsets = bool(text.nodes)
            mentions = [Mention(*span, label, quote) for label in value.names()]
            record.mentions += mentions
            found.setdefault(result.id, (record, mentions[0]))
        read = {id(region.result) for region in regions}
        for result in annotation.result:
            if result.type == "relation":
                _link(result, found, main)
            elif id(result) not in read:
                main.leave_out("other", "not a text span or a relation", result.type)
        if annotation.result and not regions:  # The project may never have asked for spans.
            main.status = "unknown"
        return list(records.values())

    def _text(self, place: str, name: str, tags: dict[str, _Tag]) -> Shown:
        texts, tag = self._texts(), tags.get(name, _Tag())
        fields = [x for x in (tag.field, name, "text") if x in texts]
        strings = [x for x in texts if isinstance(self.data[x], str)] or list(texts)
        require(
            fields or len(strings) == 1,
            f"{place}: cannot tell which field of `data` is the text. Rename it to `text`.",
        )
        shown = texts[str((fields or strings)[0])]
        return show_html(shown.text) if tag.html else shown


def _from_storage(value: Any) -> bool:
    """Recognise what cloud storage gets: an annotation that holds its task."""
    return isinstance(value, dict) and "result" in value and isinstance(value.get("task"), dict)


def _is_suggestion(value: Any) -> bool:
    """Recognise a task as `suggest` wrote it. One that Label Studio exports has more fields."""
    if not isinstance(value, dict) or set(value) != {"data", "predictions"}:
        return False
    predictions = value["predictions"] if isinstance(value["predictions"], list) else []
    return [isinstance(x, dict) and x.get("model_version") for x in predictions] == [MODEL_VERSION]


def _require_text(record: Record, value: _Value) -> None:
    quote = value.quote()
    require(
        not _ADDRESS.fullmatch(record.text) or (quote and same_text(record.text, quote)),
        f"{record.place}: the export holds a file's address, {record.text[:100]}, and not its "
        "text. Replace each address in `data` with the text of its file.",
    )


def _link(
    rel: _Result, found: dict[str | None, tuple[Record, Mention | None]], main: Record
) -> None:
    record, head = found.get(rel.from_id, (main, None))
    other, tail = found.get(rel.to_id, (main, None))
    tail = tail if other is record else None
    for label in rel.labels or [""]:
        if rel.direction != "left":
            record.link(head, tail, label)
        if rel.direction != "right":
            record.link(tail, head, label)


def _tags(tasks: list[LabelStudio]) -> dict[str, _Tag]:
    """Map each tag to its field of `data`. The export does not say, but the quotes do."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    html = set()
    for task in tasks:
        texts = task._texts()
        for result, value in (region for a in task.annotations for region in a.regions()):
            tag, quote = result.to_name, value.quote()
            if value.globalOffsets or str(value.start).startswith("/"):
                html.add(tag)
            for name, shown in texts.items():
                # A paragraph's region cannot be in a string, nor the other way round.
                fitting = (result.type == "paragraphlabels") == bool(shown.nodes)
                votes[tag][name] += bool(fitting and shown.nodes)
                if quote and quote in shown.text and (fitting or shown.nodes):
                    span = shown.locate(value)
                    votes[tag][name] += 1 + 2 * bool(span and shown.text[slice(*span)] == quote)
    return {
        tag: _Tag(max(+n, key=lambda name: (n[name], name == tag), default=None), tag in html)
        for tag, n in votes.items()
    }
