"""OpenNRE's JSON Lines: a head `h` and a tail `t`, by offset into `token` or `text`."""

from collections.abc import Iterator
from typing import Any, ClassVar

from ...errors import require
from .json_records import JsonFormat, Part
from .offsets import INCLUSIVE, same_text
from .record import UNTYPED, Mention, Record, set_pair, tokenised_record


class _Argument(Part):
    pos: tuple[int, int]
    name: str | None = None
    type: str | None = None
    id: str | None = None


class OpenNre(JsonFormat):
    name: ClassVar[str] = "opennre"
    repeats: ClassVar[bool] = True

    h: _Argument
    t: _Argument
    relation: str
    token: list[str] | None = None
    text: str | None = None

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "h" in value and "t" in value

    def records(self, place: str) -> Iterator[Record]:
        require(self.token or self.text, f"{place}: the record has no `token` or `text`. Add one.")
        pair = self.h, self.t
        if words := self.token:
            record = tokenised_record(place, [words])
            exclusive, inclusive = (
                all(same_text("".join(words[a.pos[0] : a.pos[1] + n]), a.name or "") for a in pair)
                for n in (0, 1)
            )
            if extra := int(inclusive and not exclusive):
                record.note_change("record", INCLUSIVE)
            offsets = [record.token_mention(a.pos[0], a.pos[1] + extra, None)[:2] for a in pair]
        else:
            record, offsets = Record(place, self.text or ""), [a.pos for a in pair]
        head, tail = (
            Mention(*span, a.type or UNTYPED, a.name, a.id or "")
            for a, span in zip(pair, offsets, strict=True)
        )
        yield set_pair(record, head, tail, self.relation)
