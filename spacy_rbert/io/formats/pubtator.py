"""PubTator's text format: a title, an abstract, mentions with ids, and facts between the ids."""

import re
from collections.abc import Iterator

from ...doc.concepts import ID_SEPARATOR
from ...errors import RbertError, require
from ..input_file import InputFile
from .record import Mention, Record

_TEXT_LINE = re.compile(r"([^|\t]+)\|([a-zA-Z])\|(.*)")
_NO_ID = "", "-", "-1", "None"
_PLAIN_IDS = re.compile(r"([\w:]*\d|-1)([|;]([\w:]*\d|-1))+")


def with_separate_ids(mentions: list[Mention], facts: list[tuple[str, str, str]]) -> list[Mention]:
    """Read each mention's `kb_id` as a list. An id that a fact names stays whole, and so does a
    variant's, such as `p|SUB|V|600|E`."""
    named = {kb_id for fact in facts for kb_id in fact[:2]}

    def split(written: str, separator: str) -> list[str]:
        return [written] if written in named else re.split(separator, written)

    def read(written: str) -> str:
        ids = []
        for part in map(str.strip, split(written, ",")):
            ids += split(part, "[|;]") if _PLAIN_IDS.fullmatch(part) else [part]
        return ID_SEPARATOR.join(own for own in ids if own not in _NO_ID)

    return [mention._replace(kb_id=read(mention.kb_id)) for mention in mentions]


def is_title(line: str) -> bool:
    return bool((found := _TEXT_LINE.fullmatch(line)) and found[2] in "tT")


def read_pubtator(file: InputFile) -> Iterator[Record]:
    lines = enumerate(re.split(r"\r\n?|\n", file.read_text()), 1)
    documents: list[list[tuple[int, str]]] = []
    last_id = None
    for number, line in ((n, line.lstrip("\ufeff")) for n, line in lines if line.strip()):
        own_id = re.split(r"[|\t]", line)[0].strip()
        if own_id != last_id or is_title(line):
            documents.append([])
        documents[-1].append((number, line))
        last_id = own_id
    return (_record(file, own) for own in documents)


def _record(file: InputFile, lines: list[tuple[int, str]]) -> Record:
    place = f"{file}, line {lines[0][0]}"
    parts = [found[3] for _, line in lines if (found := _TEXT_LINE.fullmatch(line))]
    require(parts, f"{place}: no title line, such as 123|t|Title, has this line's id. Correct it.")
    record = Record(place, " ".join(parts), status="submitted")
    facts = []
    for number, line in lines:
        if _TEXT_LINE.fullmatch(line):
            continue
        match [cell.strip() for cell in line.strip().split("\t")]:
            case [_, start, end, quote, label, *ids] if start.isdecimal() and end.isdecimal():
                kb_id = ids[0] if ids else ""
                record.mentions.append(Mention(int(start), int(end), label, quote, kb_id))
            case [_, label, head, tail, *_] if not label.isdecimal():
                facts.append((head, tail, label))
            case _:
                raise RbertError(
                    f"{file}, line {number}: neither a mention (id, start, end, text, type) nor a "
                    "relation (id, label, two ids), with tabs between the cells. Correct it."
                )
    # Offsets may count the spaces at a title's end, or an editor may have added those later.
    texts = record.text, " ".join(map(str.rstrip, parts))
    fitting = [sum(text[m.start : m.end] == m.quote for m in record.mentions) for text in texts]
    record.text = texts[fitting[1] > fitting[0]]
    record.mentions = with_separate_ids(record.mentions, facts)
    record.link_ids(facts)
    return record
