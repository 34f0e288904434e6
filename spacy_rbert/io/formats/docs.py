"""The one place where records become Docs."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from spacy.language import Language
from spacy.tokens import Doc, Span

from ...doc.concepts import Concept
from ...doc.entities import set_entities, span_at
from ...doc.fact import Fact, set_facts
from ...doc.relation import Relation
from .record import Record


def record_to_doc(nlp: Language, record: Record) -> Doc:
    """Make a Doc with the entities, relations and facts of a record whose offsets are settled."""
    doc = _tokenise(nlp, record) if record.doc is None else record.doc
    spans = {
        mention: span_at(doc, mention.start, mention.end, mention.label, mention.kb_id)
        for mention in sorted(set(record.mentions))
    }
    if record.doc is None or not _already_holds(doc, spans.values()):
        set_entities(doc, spans.values(), complete=record.all_entities)
    if record.relations_annotated:
        rels = [Relation(spans[head], spans[tail], label) for head, tail, label in record.edges]
        groups = {group for fact in record.facts for group in (fact.head, fact.tail)}
        concepts = {x: Concept([spans[m] for m in x.mentions], x.kb_id) for x in groups}
        facts = [Fact(concepts[head], concepts[tail], label) for head, tail, label in record.facts]
        set_facts(doc, facts, rels=rels)
    return doc


def _already_holds(doc: Doc, entities: Iterable[Span]) -> bool:
    """Tell whether a Doc has entity annotation, and these among its entities or span groups."""
    held = {(s.start, s.end) for group in (doc.ents, *doc.spans.values()) for s in group}
    return doc.has_annotation("ENT_IOB") and all((s.start, s.end) in held for s in entities)


def _tokenise(nlp: Language, record: Record) -> Doc:
    """Use the record's tokens or the language's, split wherever an entity starts or ends."""
    text, tokens = record.text, record.tokens
    edges = {offset for mention in record.mentions for offset in mention[:2]}
    if tokens is None:
        doc = nlp.make_doc(text)
        tokens = [(token.idx, token.idx + len(token)) for token in doc]
    if inside := edges.difference(*zip(*tokens, strict=True)):
        tokens = _split(tokens, sorted(inside))
    if inside or record.tokens is not None:
        following = [start for start, _ in tokens[1:]] + [len(text)]
        spaces = [end < after for (_, end), after in zip(tokens, following, strict=False)]
        doc = Doc(nlp.vocab, [text[start:end] for start, end in tokens], spaces)
    if record.sentences is not None:
        starts = set(record.sentences)
        for token in doc:
            token.is_sent_start = token.idx in starts
    return doc


def _split(tokens: Sequence[tuple[int, int]], cuts: list[int]) -> list[tuple[int, int]]:
    split: list[tuple[int, int]] = []
    for start, end in tokens:
        inner = cuts[bisect_right(cuts, start) : bisect_right(cuts, end - 1)]
        split.extend(pairwise([start, *inner, end]))
    return split
