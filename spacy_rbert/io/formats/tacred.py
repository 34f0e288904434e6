"""TACRED's JSON: one subject and one object a sentence, with inclusive token ends."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import AliasChoices, Field

from .json_records import JsonFormat
from .record import Record, set_pair, tokenised_record

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


class Tacred(JsonFormat):
    name: ClassVar[str] = "tacred"
    repeats: ClassVar[bool] = True

    token: list[str] = Field(validation_alias=AliasChoices("token", "tokens"))
    relation: str
    subj_start: int
    subj_end: int
    obj_start: int
    obj_end: int
    subj_type: str | None = None
    obj_type: str | None = None

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "subj_start" in value

    def records(self, place: str) -> Iterator[Record]:
        record = tokenised_record(place, [[_BRACKETS.get(w.upper(), w) for w in self.token]])
        subject = record.token_mention(self.subj_start, self.subj_end + 1, self.subj_type)
        other = record.token_mention(self.obj_start, self.obj_end + 1, self.obj_type)
        yield set_pair(record, subject, other, self.relation)
