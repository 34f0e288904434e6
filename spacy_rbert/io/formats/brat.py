"""brat's standoff format: a `.ann` file of annotations beside each `.txt` file."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from ...errors import require
from ..input_file import InputFile
from .record import Mention, Record

_LINE = re.compile(r"([TERAMN#]\d+\S*|\*\d*)[\t ]+(.*)")
_SPAN = re.compile(r"(\S+) +(\d+ \d+(?:; ?\d+ \d+)*)(?:[\t ](.*))?")
_UNUSED = {"A": "an attribute", "M": "an attribute", "#": "a note"}
# INCEpTION writes an annotation's layer as its type, and its label as one of these attributes.
_LAYER = re.compile(r"Named_?Entity|Span|Relation|webanno.*|.*[.-]NamedEntity", re.IGNORECASE)
_LABEL_ATTRIBUTES = "value", "label"
# brat itself starts a sentence at a line break, and at a full stop that follows no short title.
_SENTENCE_END = re.compile(r"\n|[。！？]|(?<![A-Z])(?<![A-Z][a-z])[.!?] +(?=[A-Z])")


class _Line(NamedTuple):
    key: str
    place: str
    fields: list[str]


class _Document(NamedTuple):
    record: Record
    spans: dict[str, Mention]
    lines: list[_Line]
    """All but the text-bound annotations."""


def read_brat(files: Sequence[InputFile]) -> Iterator[Record]:
    """Read each `.ann` file among the files, with the `.txt` file of the same name."""
    texts = {file.plain_path.with_suffix(""): file for file in files if file.suffix == ".txt"}
    documents = []
    for file in (file for file in files if file.suffix == ".ann"):
        stem = file.plain_path.with_suffix("")
        require(
            stem in texts,
            f"{file}: there is no {stem.name}.txt. Put the text beside its annotations.",
        )
        documents.append(_parse(file, texts[stem]))
    lines = [line for document in documents for line in document.lines]
    roles = {_role(x) for line in lines if line.key[0] == "E" for x in line.fields[1:]}
    types = {span.label for document in documents for span in document.spans.values()}
    layers = _layers(types) | _layers({line.fields[0] for line in lines if line.key[0] == "R"})
    for document in documents:
        _apply_attributes(document, layers)
        _link(document, roles)
        yield document.record


def _layers(types: set[str]) -> set[str]:
    """Pick the types that may be the name of a layer: the usual ones, or the corpus's only one."""
    return {name for name in types if len(types) == 1 or _LAYER.fullmatch(name)}


def _apply_attributes(document: _Document, layers: set[str]) -> None:
    record, spans, lines = document
    relations = {line.key: line.fields for line in lines if line.key[0] == "R"}
    for key, place, (name, *fields) in lines:
        target, value = fields[0] if fields else "", " ".join(fields[1:])
        span = spans.get(target)
        is_label = key[0] == "A" and name in _LABEL_ATTRIBUTES and value
        if key[0] == "N" and span and value and not span.kb_id:
            spans[target] = span._replace(kb_id=fields[1])
        elif key[0] == "N":
            record.leave_out("other", "a normalisation of no span, or a span's second", place)
        elif is_label and span and span.label in layers:
            spans[target] = span._replace(label=value)
        elif is_label and target in relations and relations[target][0] in layers:
            relations[target][0] = value
        elif key[0] in _UNUSED:
            record.leave_out("other", _UNUSED[key[0]], place)
    record.mentions = list(spans.values())


def _link(document: _Document, roles: set[str]) -> None:
    record, spans, lines = document
    for key, _, fields in lines:
        if key[0] == "E" and (trigger := spans.get(_target(fields[0]))):
            spans[key] = trigger  # As an argument, an event stands for its trigger.
    sentence_ends = [match.end() for match in _SENTENCE_END.finditer(record.text)]
    for key, place, (label, *arguments) in lines:
        if key[0] == "R":
            require(
                len(arguments) == 2, f"{record.place}, {place}: a relation needs two arguments."
            )
            head, tail = (spans.get(_target(x)) for x in sorted(arguments, key=_position))
            record.link(head, tail, label)
        elif key[0] == "E":
            for argument in arguments:
                role = _unnumbered(_role(argument), set(map(_role, arguments)), roles)
                record.link(spans.get(key), spans.get(_target(argument)), role)
        elif key[0] == "*":
            _link_set(record, [spans.get(member) for member in arguments], label, sentence_ends)


def _link_set(
    record: Record, members: list[Mention | None], label: str, sentence_ends: list[int]
) -> None:
    """Relate the members of a set that share a sentence. Coreference sets span whole documents."""
    sentences = defaultdict(list)
    for member in dict.fromkeys(members):
        if member is None:
            record.link(None, None, label)
        else:
            sentences[bisect_right(sentence_ends, member.start)].append(member)
    for together in sentences.values():
        for first, second in permutations(together, 2):
            record.link(first, second, label)
    if len(sentences) > 1:
        record.leave_out("other", "a set's links from one sentence to another", label)


def _role(argument: str) -> str:
    return argument.rpartition(":")[0]


def _target(argument: str) -> str:
    return argument.rpartition(":")[2]


def _position(argument: str) -> int:
    """Order a relation's arguments by their roles. Other roles stay as they are written."""
    return {"arg0": -2, "arg1": -1, "governor": -1, "arg2": 1}.get(_role(argument).lower(), 0)


def _unnumbered(role: str, in_event: set[str], in_corpus: set[str]) -> str:
    """Drop the number that brat gives a repeated role, counting from 2, but not `ARG1`'s own."""
    name = role.rstrip("0123456789")
    if not (name.lower() in ("a", "arg") or in_corpus & {f"{name}0", f"{name}1"}):
        return name
    return role[:-1] if role[:-1] != name and role[:-1] in in_event else role


def _parse(file: InputFile, text: InputFile) -> _Document:
    record = Record(str(file), text.read_text(), status="unknown")
    spans: dict[str, Mention] = {}
    others = []
    key = ""
    for number, line in file.read_lines():
        if not (parts := _LINE.fullmatch(line)):
            last = spans.get(key)
            if last and len(f"{last.quote} {line}") <= last.end - last.start:
                spans[key] = last._replace(quote=f"{last.quote} {line}")  # It holds a line break.
            else:
                record.leave_out("other", "not a brat annotation", f"line {number}: {line}")
        elif (key := parts[1])[0] == "T":
            span = _SPAN.fullmatch(parts[2])
            require(
                span and key not in spans,
                f"{file}, line {number}: {key} needs an id of its own, a type and offsets. "
                "Correct the line.",
            )
            assert span
            offsets = tuple(map(int, re.findall(r"\d+", span[2])))
            mention = Mention(min(offsets), max(offsets), span[1], span[3])
            spans[key] = mention._replace(parts=offsets) if len(offsets) > 2 else mention
        else:
            others.append(_Line(key, f"line {number}", parts[2].split("\t")[0].split()))
    return _Document(record, spans, others)
