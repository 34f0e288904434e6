"""Joining the facts of many documents into one graph."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..doc.names import Words, read_name, without_legal_form
from .records import sentence_of

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

_Names = Counter[tuple[str, str]]
"""How many mentions a node has under each name and entity type."""


@dataclass
class _Edge:
    count: int = 0
    score: float = -1.0
    sentence: str = ""
    documents: set[str] = field(default_factory=set)

    def add(self, other: Self) -> None:
        self.count += other.count
        self.documents |= other.documents
        if other.score > self.score:
            self.score, self.sentence = other.score, other.sentence

    def attributes(self) -> dict[str, Any]:
        ids = _NOT_XML.sub("\ufffd", json.dumps(sorted(self.documents), ensure_ascii=False))
        return {**vars(self), "sentence": _clean(self.sentence), "documents": ids}


_Edges = dict[tuple[str, str, str], _Edge]
"""By head, tail and label."""


def write_graphml(records: Iterable[dict[str, Any]], path: Path) -> None:
    import networkx

    nodes, edges = _join_companies(*_collect(records))
    graph: Any = networkx.MultiDiGraph()
    for node, names in nodes.items():
        ((name, kind), _), *_ = names.most_common(1)
        graph.add_node(node, label=_clean(name), type=_clean(kind), mentions=names.total())
    for number, ((head, tail, label), edge) in enumerate(edges.items()):
        graph.add_edge(head, tail, key=f"e{number}", label=label, **edge.attributes())
    networkx.write_graphml_xml(graph, path)


def _collect(records: Iterable[dict[str, Any]]) -> tuple[dict[str, _Names], _Edges]:
    nodes: dict[str, _Names] = defaultdict(Counter)
    edges: _Edges = defaultdict(_Edge)
    for record in records:
        ids = list(map(_node_id, record["concepts"]))
        for node, concept in zip(ids, record["concepts"], strict=True):
            nodes[node][concept["name"], concept["label"]] += len(concept["mentions"])
        for fact in record["facts"]:
            head, tail = (ids[fact[end]["concept"]] for end in ("head", "tail"))
            sentence = sentence_of(fact, record)
            own = _Edge(len(fact["evidence"]), fact["score"], sentence, {str(record["id"])})
            edges[head, tail, _clean(fact["label"])].add(own)
    return nodes, edges


def _node_id(concept: dict[str, Any]) -> str:
    if concept["kb_id"]:
        return _clean(f"kb:{concept['kb_id']}")
    return _clean(f"name:{concept['name'].casefold()}")


def _join_companies(nodes: dict[str, _Names], edges: _Edges) -> tuple[dict[str, _Names], _Edges]:
    """Make one node of "Acme", "Acme Corp." and "Acme Corporation", unless there is also an "Acme
    Ltd" or an edge between them."""
    spellings: dict[Words, dict[str, Words]] = defaultdict(dict)
    for node, names in nodes.items():
        name = read_name(*next(iter(names)))
        if node.startswith("name:") and name.kind == "organisation":
            spellings[without_legal_form(name.words)][node] = name.words
    linked = {(head, tail) for head, tail, _ in edges}
    same: dict[str, str] = {}
    for bare, own in spellings.items():
        has_edge = any((one, other) in linked for one in own for other in own if one != other)
        if len(set(own.values()) - {bare}) < 2 and not has_edge:
            same |= dict.fromkeys(own, min(own))

    joined_nodes: dict[str, _Names] = defaultdict(Counter)
    joined_edges: _Edges = defaultdict(_Edge)
    for node, names in nodes.items():
        joined_nodes[same.get(node, node)].update(names)
    for (head, tail, label), edge in edges.items():
        joined_edges[same.get(head, head), same.get(tail, tail), label].add(edge)
    return joined_nodes, joined_edges


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", " ".join(text.split()))
