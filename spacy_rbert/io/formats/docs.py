"""The one place where records become Docs."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import filter_spans

from ...doc.entities import OVERLAPPING_KEY, span_at
from ...doc.relation import Relation, set_rels
from .record import Record


def record_to_doc(nlp: Language, record: Record) -> Doc:
    """Make a Doc with the entities and relations of a record whose offsets are settled."""
    doc = _tokenise(nlp, record)
    spans = {
        mention: span_at(doc, mention.start, mention.end, mention.label, mention.kb_id)
        for mention in sorted(set(record.mentions))
    }
    overlap = any(first.end > second.start for first, second in pairwise(spans))
    entities = list(spans.values())
    if overlap:
        doc.spans[OVERLAPPING_KEY] = entities
        entities = filter_spans(entities)
    doc.set_ents(entities, default="outside" if record.all_entities else "missing")
    set_rels(doc, [Relation(spans[head], spans[tail], label) for head, tail, label in record.edges])
    return doc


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
