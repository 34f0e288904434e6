"""OpenNRE's JSON Lines: a head `h` and a tail `t`, by offset into `token` or `text`."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from ...errors import require
from ..input_file import InputFile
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

    @classmethod
    def read(cls, files: Iterable[InputFile]) -> Iterator[Record]:
        for file in files:
            parsed = [(place, x, x._inclusive_votes()) for place, x in cls.parse_all([file])]
            usual = sum(votes for *_, votes in parsed)
            for place, item, votes in parsed:
                yield item._record(place, inclusive=(votes or usual) > 0)

    def _inclusive_votes(self) -> int:
        """Count the names that fit an inclusive end, less those that fit an exclusive one."""
        units = self.token or self.text or ""
        votes = 0
        for argument in self.h, self.t:
            start, end = argument.pos
            if same_text("".join(units[start:end]), argument.name or ""):
                votes -= 1
            elif same_text("".join(units[start : end + 1]), argument.name or ""):
                votes += 1
        return votes

    def _record(self, place: str, inclusive: bool) -> Record:
        require(self.token or self.text, f"{place}: the record has no `token` or `text`. Add one.")
        pair = self.h, self.t
        offsets = [(argument.pos[0], argument.pos[1] + inclusive) for argument in pair]
        if self.token:
            record = tokenised_record(place, [self.token])
            offsets = [record.token_mention(start, end, None)[:2] for start, end in offsets]
        else:
            record = Record(place, self.text or "")
        record.loose_quotes = True
        if inclusive:
            record.note_change("record", INCLUSIVE)
        head, tail = (
            Mention(*span, a.type or UNTYPED, a.name, a.id or "")
            for a, span in zip(pair, offsets, strict=True)
        )
        return set_pair(record, head, tail, self.relation)
