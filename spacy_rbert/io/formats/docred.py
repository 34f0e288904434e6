"""DocRED's JSON: sentences of tokens, a list of mentions for each concept, and facts."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, ClassVar

from ...doc.concepts import ID_SEPARATOR
from ...errors import require
from .json_records import JsonFormat, Part
from .record import Mention, Record, tokenised_record


class _Mention(Part):
    sent_id: int
    pos: tuple[int, int]
    type: str | None = None


class _Label(Part):
    h: int
    t: int
    r: str


class Docred(JsonFormat):
    name: ClassVar[str] = "docred"

    title: str = ""
    sents: list[list[str]]
    vertexSet: list[list[_Mention]]
    labels: list[_Label] | None = None

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        return "vertexSet" in value

    def records(self, place: str) -> Iterator[Record]:
        record = tokenised_record(place, self.sents)
        record.relations_annotated = self.labels is not None
        firsts = list(accumulate(map(len, self.sents), initial=0))
        # The file numbers a document's concepts. With the title, an id is unique in the corpus.
        title = " ".join((self.title or record.text[:40]).replace("|", " ").split())
        found: dict[tuple[int, int], tuple[Mention, list[str]]] = {}
        for number, cluster in enumerate(self.vertexSet):
            for own in cluster:
                require(
                    0 <= own.sent_id < len(self.sents),
                    f"{place}: there is no sentence {own.sent_id}. Correct the mention's sent_id.",
                )
                start, end = (firsts[own.sent_id] + position for position in own.pos)
                mention = record.token_mention(start, end, own.type)
                found.setdefault((start, end), (mention, []))[1].append(f"{title}#{number}")
        for mention, ids in found.values():
            kb_id = ID_SEPARATOR.join(dict.fromkeys(ids))
            record.mentions += [mention._replace(kb_id=kb_id)] * len(ids)
        record.link_ids((f"{title}#{x.h}", f"{title}#{x.t}", x.r) for x in self.labels or [])
        yield record
