"""Relations and facts as flat rows, for tables."""

from collections.abc import Iterable, Mapping
from typing import Any

from .fact import Fact, as_relation
from .relation import Relation
from .sentences import sentence_around, sentence_bounds

Row = dict[str, Any]


def _columns(argument: dict[str, type], after: dict[str, type]) -> dict[str, type]:
    head, tail = ({end + name: kind for name, kind in argument.items()} for end in ("head", "tail"))
    return {**head, "label": str, **tail, "score": float, **after}


_NAMED: dict[str, type] = {"": str, "_label": str, "_kb_id": str}
RELATION_COLUMNS = _columns(_NAMED | {"_start": int, "_end": int}, {"sentence": str})
FACT_COLUMNS = _columns(_NAMED, {"count": int, "sentence": str})


def to_rows(items: Iterable[Relation | Fact]) -> list[Row]:
    """Give a flat dict for each relation or fact, as `pandas.DataFrame` takes them."""
    rows, doc, bounds = [], None, []
    for item in items:
        rel = as_relation(item) if isinstance(item, Fact) else item
        if rel.head.doc is not doc:
            doc, bounds = rel.head.doc, sentence_bounds(rel.head.doc)
        make_row = fact_row if isinstance(item, Fact) else relation_row
        rows.append(make_row(item, sentence_around(rel.head, rel.tail, bounds).text))
    return rows


def relation_row(rel: Mapping[str, Any], sentence: str) -> Row:
    head, tail = (
        [arg["text"], arg["label"], arg.get("kb_id", ""), arg["start"], arg["end"]]
        for arg in (rel["head"], rel["tail"])
    )
    values = *head, rel["label"], *tail, rel["score"], sentence
    return dict(zip(RELATION_COLUMNS, values, strict=True))


def fact_row(fact: Mapping[str, Any], sentence: str) -> Row:
    head, tail = ([arg["name"], arg["label"], arg["kb_id"]] for arg in (fact["head"], fact["tail"]))
    values = *head, fact["label"], *tail, fact["score"], len(fact["evidence"]), sentence
    return dict(zip(FACT_COLUMNS, values, strict=True))
