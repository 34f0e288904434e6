"""DyGIE's JSON Lines: token offsets count over the whole document, and ends are inclusive."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, ClassVar

from .json_records import JsonFormat
from .record import Record, tokenised_record


class Dygie(JsonFormat):
    name: ClassVar[str] = "dygie"

    sentences: list[list[str]]
    ner: list[list[tuple[int, int, str]]] = []
    relations: list[list[tuple[int, int, int, int, str]]] | None = None

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "sentences" in value and ("ner" in value or "doc_key" in value)

    def records(self, place: str) -> Iterator[Record]:
        record = tokenised_record(place, self.sentences)
        record.relations_annotated = self.relations is not None
        at = {}
        for start, last, label in chain.from_iterable(self.ner):
            at[start, last] = record.token_mention(start, last + 1, label)
            record.mentions.append(at[start, last])
        for rel in chain.from_iterable(self.relations or []):
            record.link(at.get(rel[:2]), at.get(rel[2:4]), rel[4])
        yield record
