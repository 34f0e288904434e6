"""Writing the shards' payloads as one file, in the format that its suffix names."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from spacy.tokens import DocBin
from spacy.util import minibatch

_ARGUMENT = {"": str, "_label": str, "_kb_id": str, "_start": int, "_end": int}
COLUMNS: dict[str, type] = {
    "id": str,
    **{f"head{name}": kind for name, kind in _ARGUMENT.items()},
    "label": str,
    **{f"tail{name}": kind for name, kind in _ARGUMENT.items()},
    "score": float,
    "sentence": str,
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def records_in(payloads: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    return map(json.loads, chain.from_iterable(map(bytes.splitlines, payloads)))


def _rows(payloads: Iterable[bytes]) -> Iterator[list[Any]]:
    for record in records_in(payloads):
        for rel in record["rels"]:
            head, tail = (
                [arg["text"], arg["label"], arg.get("kb_id", ""), arg["start"], arg["end"]]
                for arg in (rel["head"], rel["tail"])
            )
            sentence = record["text"][rel["sentence"]["start"] : rel["sentence"]["end"]]
            yield [str(record["id"]), *head, rel["label"], *tail, rel["score"], sentence]


def _write_jsonl(payloads: Iterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(payloads)


def _write_csv(payloads: Iterable[bytes], path: Path, delimiter: str = ",") -> None:
    # Excel needs the byte order mark to read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(COLUMNS)
        writer.writerows(map(_as_text, row) for row in _rows(payloads))


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a text as a formula."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value


def _write_parquet(payloads: Iterable[bytes], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    kinds = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64()}
    schema = pyarrow.schema([(name, kinds[kind]) for name, kind in COLUMNS.items()])
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for rows in minibatch(_rows(payloads), 20_000):
            writer.write(pyarrow.table(list(zip(*rows, strict=True)), schema=schema))


def _write_docbin(payloads: Iterable[bytes], path: Path) -> None:
    merged = DocBin(store_user_data=True)
    for payload in payloads:
        merged.merge(DocBin(store_user_data=True).from_bytes(payload))
    merged.to_disk(path)


def _write_graphml(payloads: Iterable[bytes], path: Path) -> None:
    import networkx

    def clean(text: str) -> str:
        return _NOT_XML.sub("\ufffd", " ".join(text.split()))

    def node(entity: dict[str, Any]) -> str:
        kb_id = entity.get("kb_id", "NIL")  # NIL is what spaCy's linker gives an unlinked entity.
        return clean(f"name:{entity['text'].casefold()}" if kb_id == "NIL" else f"kb:{kb_id}")

    mentions: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    graph: Any = networkx.MultiDiGraph()
    edges: dict[tuple[str, str, str], dict[str, Any]] = {}
    for record in records_in(payloads):
        related = {
            (r[end]["start"], r[end]["end"]): r[end]
            for r in record["rels"]
            for end in ("head", "tail")
        }
        for entity in related.values():
            mentions[node(entity)][clean(entity["text"]), clean(entity["label"])] += 1
        for rel in record["rels"]:
            key = node(rel["head"]), node(rel["tail"]), clean(rel["label"])
            edge = edges.setdefault(key, {"label": key[2], "count": 0, "score": 0.0})
            edge.update(count=edge["count"] + 1, score=max(edge["score"], rel["score"]))
    for name, counts in mentions.items():
        ((text, kind), _), *_ = counts.most_common(1)
        graph.add_node(name, label=text, type=kind, mentions=counts.total())
    for number, ((head, tail, _), edge) in enumerate(edges.items()):
        graph.add_edge(head, tail, key=f"e{number}", **edge)
    networkx.write_graphml_xml(graph, path)


WRITERS: dict[str, Callable[[Iterable[bytes], Path], None]] = {
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".parquet": _write_parquet,
    ".spacy": _write_docbin,
    ".graphml": _write_graphml,
}
