"""BioC XML. A relation joins two concepts by their ids, or two annotations through its nodes."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from ...errors import RbertError, require
from ..input_file import InputFile
from .pubtator import with_separate_ids
from .record import UNTYPED, Mention, Record

MAX_GAP = 10_000
"""The most characters that may be missing between two passages."""

_ID_KEYS = "identifier", "mesh", "concept_id"
_ARGUMENT_KEYS = ("entity1", "entity2"), ("chemical", "disease"), ("role1", "role2")


def read_bioc(file: InputFile) -> Iterator[Record]:
    try:
        collection = fromstring(file.read_text().lstrip())
    except ParseError as error:
        raise RbertError(f"{file}: not valid XML ({error}). Export it again.") from None
    for number, document in enumerate(collection.iter("document"), 1):
        yield _record(f"{file}, document {document.findtext('id') or number}", document)


def _record(place: str, document: Element) -> Record:
    record = Record(place, _text(place, document), status="submitted")
    names, facts, relations = [], [], []
    for annotation in document.iter("annotation"):
        if mention := _mention(record, annotation):
            record.mentions.append(mention)
            names.append(annotation.get("id"))
    for relation in document.iter("relation"):
        infons, nodes = _infons(relation), relation.findall("node")
        label = infons.get("type") or infons.get("relation", "")
        if keys := next((pair for pair in _ARGUMENT_KEYS if set(pair) <= infons.keys()), None):
            # PubTator writes a role as its type, a bar and the id.
            head, tail = (infons[k].partition("|")[2] if "role" in k else infons[k] for k in keys)
            facts.append((head, tail, label))
        elif len(nodes) == 2:
            relations.append((nodes[0].get("refid"), nodes[1].get("refid"), label))
        else:
            record.leave_out("relation", "it does not have two arguments", label)
    record.mentions = with_separate_ids(record.mentions, facts)
    record.link_ids(facts)
    named = dict(zip(names, record.mentions, strict=True))
    for first, second, label in relations:
        record.link(named.get(first), named.get(second), label)
    return record


def _text(place: str, document: Element) -> str:
    """Put the text of each passage or sentence at its offset, with white space between them."""
    parts, length = [], 0
    for passage in document.iter("passage"):
        for element in [passage] if passage.findtext("text") else passage.findall("sentence"):
            text = element.findtext("text", "")
            gap = _number(place, element.findtext("offset")) - length
            require(
                0 <= gap <= MAX_GAP,
                f"{place}: a passage's offset is {length + gap}, but the text before it ends at "
                f"{length}. Correct the offset.",
            )
            parts += [" " * gap, text]
            length += gap + len(text)
    return "".join(parts)


def _mention(record: Record, annotation: Element) -> Mention | None:
    edges = []
    for location in annotation.findall("location"):
        start, length = (_number(record.place, location.get(x)) for x in ("offset", "length"))
        edges += [start, start + length]
    infons, quote = _infons(annotation), annotation.findtext("text")
    if not edges:
        record.leave_out("entity", "it has no location", quote or "")
        return None
    kb_id = next((infons[key] for key in _ID_KEYS if key in infons), "")
    parts = tuple(edges) if len(edges) > 2 else ()
    return Mention(min(edges), max(edges), infons.get("type", UNTYPED), quote, kb_id, parts)


def _infons(element: Element) -> dict[str, str]:
    infons = element.findall("infon")
    return {infon.get("key", "").lower(): (infon.text or "").strip() for infon in infons}


def _number(place: str, written: str | None) -> int:
    digits = (written or "").strip()
    require(digits.isdecimal(), f"{place}: {written!r} is not an offset or a length. Correct it.")
    return int(digits)
