"""Writing Docs as tasks for an annotation tool, with their entities and relations filled in."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

from spacy.tokens import Doc, Span

from ...doc.entities import entity_spans, in_text_order, offsets
from ...doc.relation import get_rels
from .offsets import browser_offset

MODEL_VERSION = "spacy-rbert"


class Task(NamedTuple):
    doc: Doc
    source: str
    """The text's id."""
    spans: list[Span]
    links: list[tuple[int, int, str]]
    """Each relation's head and tail, as indices into `spans`, and its label."""
    first_id: int = 0
    """Where its ids start, for a tool that needs them to be unique in the file."""

    @classmethod
    def of(cls, doc: Doc, source: str, spans_key: str | None) -> "Task":
        rels = get_rels(doc)
        arguments = [span for rel in rels for span in (rel.head, rel.tail)]
        spans = in_text_order(entity_spans(doc, spans_key) + arguments)
        index = {offsets(span): i for i, span in enumerate(spans)}
        links = [(index[offsets(x.head)], index[offsets(x.tail)], x.label) for x in rels]
        return cls(doc, source, spans, links)


def _label_studio(task: Task) -> dict[str, Any]:
    regions = [
        {
            "id": f"e{i}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {
                "start": span.start_char,
                "end": span.end_char,
                "text": span.text,
                "labels": [span.label_],
            },
        }
        for i, span in enumerate(task.spans)
    ]
    labels: dict[tuple[int, int], list[str]] = {}  # It draws one arrow from a span to another.
    for head, tail, label in task.links:
        labels.setdefault((head, tail), []).append(label)
    relations = [
        {
            "type": "relation",
            "from_id": f"e{h}",
            "to_id": f"e{t}",
            "direction": "right",
            "labels": x,
        }
        for (h, t), x in labels.items()
    ]
    prediction = {"model_version": MODEL_VERSION, "result": [*regions, *relations]}
    return {"data": {"text": task.doc.text, "source": task.source}, "predictions": [prediction]}


def _prodigy(task: Task) -> dict[str, Any]:
    tokens = [
        {
            "text": t.text,
            "start": t.idx,
            "end": t.idx + len(t),
            "id": t.i,
            "ws": bool(t.whitespace_),
        }
        for t in task.doc
    ]
    spans = [
        {
            "start": span.start_char,
            "end": span.end_char,
            "token_start": span.start,
            "token_end": span.end - 1,
            "label": span.label_,
        }
        for span in task.spans
    ]
    relations = [
        {
            "head": spans[head]["token_end"],
            "child": spans[tail]["token_end"],
            "head_span": spans[head],
            "child_span": spans[tail],
            "label": label,
        }
        for head, tail, label in task.links
    ]
    annotation = {"tokens": tokens, "spans": spans, "relations": relations}
    return {"text": task.doc.text, **annotation, "meta": {"source": task.source}}


def _doccano(task: Task) -> dict[str, Any]:
    text, first = task.doc.text, task.first_id
    entities = [
        {
            "id": first + i,
            "label": span.label_,
            "start_offset": browser_offset(text, span.start_char),
            "end_offset": browser_offset(text, span.end_char),
        }
        for i, span in enumerate(task.spans)
    ]
    relations = [
        {"id": first + i, "from_id": first + head, "to_id": first + tail, "type": label}
        for i, (head, tail, label) in enumerate(task.links)
    ]
    return {"text": text, "entities": entities, "relations": relations, "source": task.source}


TOOLS: dict[str, Callable[[Task], dict[str, Any]]] = {
    "labelstudio": _label_studio,
    "prodigy": _prodigy,
    "doccano": _doccano,
}


def write_tasks(tasks: Iterable[Task], tool: str) -> str:
    """Give the text of the file that a tool imports: a JSON list, or else JSON Lines."""
    lines, first_id = [], 1
    for task in tasks:
        lines.append(json.dumps(TOOLS[tool](task._replace(first_id=first_id))))
        first_id += max(len(task.spans), len(task.links))
    return "[\n" + ",\n".join(lines) + "\n]\n" if tool == "labelstudio" else "\n".join([*lines, ""])


def labelling_config(entity_types: Sequence[str], labels: Sequence[str]) -> str:
    """Give Label Studio's description of the interface for those tasks."""
    view = ElementTree.Element("View")
    relations = ElementTree.SubElement(view, "Relations")
    for label in labels:
        ElementTree.SubElement(relations, "Relation", value=label)
    types = ElementTree.SubElement(view, "Labels", name="label", toName="text")
    for name in entity_types:
        ElementTree.SubElement(types, "Label", value=name)
    ElementTree.SubElement(view, "Text", name="text", value="$text")
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"
