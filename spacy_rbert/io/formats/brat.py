"""brat's standoff format: a `.ann` file of annotations beside each `.txt` file."""

import re
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

from ...errors import require
from ...files import read_lines, read_text
from .record import Mention, Record

_LINE = re.compile(r"([TERAMN#]\d+\S*|\*\d*)[\t ]+(.*)")
_SPAN = re.compile(r"(\S+) +(\d+ \d+(?:; ?\d+ \d+)*)(?:[\t ](.*))?")
_UNUSED = {"A": "an attribute", "M": "an attribute", "#": "a note"}


def read_brat(path: Path) -> Iterator[Record]:
    path = path.with_suffix(".ann") if path.suffix.lower() == ".txt" else path
    texts = [p for p in map(path.with_suffix, (".txt", ".TXT")) if p.is_file()]
    require(texts, f"{path}: there is no {path.stem}.txt. Put the text beside its annotations.")
    record = Record(str(path), read_text(texts[0]))
    spans, others = _parse(path, record)
    for key, place, fields in others:
        if key[0] == "N" and len(fields) > 2 and (span := spans.get(fields[1])) and not span.kb_id:
            spans[fields[1]] = span._replace(kb_id=fields[2])
        elif key[0] == "N":
            record.leave_out("other", "a normalisation of no span, or a span's second", place)
    record.mentions = list(spans.values())
    for key, _, fields in others:
        if key[0] == "E" and (trigger := spans.get(_target(fields[0]))):
            spans[key] = trigger  # As an argument, an event stands for its trigger.
    for key, place, (label, *arguments) in others:
        if key[0] == "R":
            require(len(arguments) == 2, f"{path}, {place}: a relation needs two arguments.")
            arguments.sort(key=lambda argument: argument.lower().startswith("arg2:"))
            head, tail = (spans.get(_target(argument)) for argument in arguments)
            record.link(head, tail, label)
        elif key[0] == "E":
            for argument in arguments:
                role = argument.rpartition(":")[0].rstrip("0123456789")
                record.link(spans.get(key), spans.get(_target(argument)), role)
        elif key[0] == "*":
            for first, second in permutations(arguments, 2):
                record.link(spans.get(first), spans.get(second), label)
        elif key[0] in _UNUSED:
            record.leave_out("other", _UNUSED[key[0]], place)
    yield record


def _target(argument: str) -> str:
    return argument.rpartition(":")[2]


def _parse(path: Path, record: Record) -> tuple[dict[str, Mention], list[tuple[str, str, list]]]:
    """Return the text-bound annotations by id, and the id, place and fields of the others."""
    spans: dict[str, Mention] = {}
    others = []
    key = ""
    for number, line in read_lines(path):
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
                f"{path}, line {number}: {key} needs an id of its own, a type and offsets. "
                "Correct the line.",
            )
            assert span
            offsets = tuple(map(int, re.findall(r"\d+", span[2])))
            mention = Mention(min(offsets), max(offsets), span[1], span[3])
            spans[key] = mention._replace(parts=offsets) if len(offsets) > 2 else mention
        else:
            others.append((key, f"line {number}", parts[2].split("\t")[0].split()))
    return spans, others
