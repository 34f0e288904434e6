"""The starter corpus, as annotation tools would export it."""

import json

from helpers import ROOT

STARTER = [
    json.loads(line)
    for line in (ROOT / "assets/starter/train.jsonl").read_text(encoding="utf-8").splitlines()
]


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def untouched(record):
    return record | {"ents": [], "rels": []}


def entities_only(record):
    return record | {"rels": []}


def _links(record):
    at = {entity["start"]: n for n, entity in enumerate(record["ents"])}
    return [(at[r["head"]["start"]], at[r["tail"]["start"]], r["label"]) for r in record["rels"]]


def as_doccano(record):
    entities = [
        {"id": n, "label": x["label"], "start_offset": x["start"], "end_offset": x["end"]}
        for n, x in enumerate(record["ents"])
    ]
    relations = [{"from_id": a, "to_id": b, "type": label} for a, b, label in _links(record)]
    return {"text": record["text"], "entities": entities, "relations": relations}


def as_label_studio(record):
    result = [
        {"id": n, "type": "labels", "to_name": "text", "value": x | {"labels": [x["label"]]}}
        for n, x in enumerate(record["ents"])
    ]
    result += [
        {"type": "relation", "from_id": a, "to_id": b, "labels": [label]}
        for a, b, label in _links(record)
    ]
    return {"data": {"text": record["text"]}, "annotations": [{"result": result}]}


def as_prodigy(record):
    relations = [
        {"head_span": r["head"], "child_span": r["tail"], "label": r["label"]}
        for r in record["rels"]
    ]
    text, spans = record["text"], record["ents"]
    return {"text": text, "spans": spans, "relations": relations, "answer": "accept"}
