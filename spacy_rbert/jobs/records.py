"""A document's result as a JSON record. Every output but `.spacy` is made from these."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from spacy.tokens import Doc

from ..doc.concepts import Concept
from ..doc.fact import as_relation, get_facts
from ..doc.relation import Relation
from ..doc.sentences import sentence_around, sentence_bounds
from ..io.formats.native import to_native


def make_record(doc_id: Any, doc: Doc, spans_key: str | None, facts: bool) -> dict[str, Any]:
    record = {"id": doc_id, **to_native(doc, spans_key)}
    bounds = sentence_bounds(doc) if record["rels"] or facts else []

    def with_sentence(rel: Relation) -> dict[str, Any]:
        sentence = sentence_around(rel.head, rel.tail, bounds)
        place = {"start": sentence.start_char, "end": sentence.end_char}
        return {**rel, "score": round(rel.score, 4), "sentence": place}

    record["rels"] = list(map(with_sentence, record["rels"]))
    return record | _facts(doc, with_sentence) if facts else record


def _facts(doc: Doc, with_sentence: Callable[[Relation], dict[str, Any]]) -> dict[str, Any]:
    """List each concept's mentions once, however many facts it is in."""
    numbers: dict[Concept, int] = {}

    def refer(concept: Concept) -> dict[str, Any]:
        number = numbers.setdefault(concept, len(numbers))
        return {"concept": number} | {key: concept[key] for key in ("name", "label", "kb_id")}

    facts = []
    for fact in get_facts(doc):
        link = {"head": refer(fact.head), "label": fact.label, "tail": refer(fact.tail)}
        evidence = list(map(with_sentence, fact.evidence))
        best = with_sentence(as_relation(fact))
        facts.append(
            link | {key: best[key] for key in ("score", "sentence")} | {"evidence": evidence}
        )
    return {"concepts": list(numbers), "facts": facts}


def records_in(payloads: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    return map(json.loads, chain.from_iterable(map(bytes.splitlines, payloads)))


def sentence_of(rel: dict[str, Any], record: dict[str, Any]) -> str:
    return record["text"][rel["sentence"]["start"] : rel["sentence"]["end"]]
