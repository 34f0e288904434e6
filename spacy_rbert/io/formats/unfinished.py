"""Telling the texts that nobody annotated from those in which there was nothing to annotate.

A missed negative costs a little precision. A text that is wrongly taught as a negative teaches
the opposite of the truth, so a doubtful text is taken as not annotated.
"""

from collections.abc import Sequence
from itertools import groupby

from .account import Account
from .record import Record

MIN_TEXTS = 10
"""Fewer texts than this show no pattern."""
BLANK_SHARE = 1 / 4
"""Past this share of texts with no annotation at all, submitting one does not prove it done."""
UNRELATED_SHARE = 1 / 2
"""Past this share of texts with entities and no relation, the relations are taken as not done."""
RUN_SHARE = 1 / 3
"""The same for one unbroken run of them, which is what work done in order leaves behind."""

_BLANK = "not annotated. If there is nothing to annotate in these texts, pass --finished"
_DOUBTFUL = "used for entities only. If these texts have no relations, pass --finished"


def settle_unfinished(
    records: Sequence[Record], finished: bool | None, account: Account
) -> list[Record]:
    """Leave out the texts with no annotation, and mark those whose relations are not done.

    finished: Whether a text with no relation is a negative. None judges by the corpus.
    """
    blanks = {id(record) for record in _blank(records, finished)}
    kept = []
    for record in records:
        if id(record) in blanks:
            account.unannotated += 1
            account.leave_out(record, _BLANK)
        else:
            kept.append(record)
    unrelated = [record for record in kept if _is_open(record)]
    if finished is None:
        doubtful = _doubtful(kept)
        doubtful += [record for record in unrelated if not record.relations_annotated]
    else:
        doubtful = [] if finished else unrelated
    doubted = set(map(id, doubtful))
    for record in unrelated:
        record.relations_annotated = id(record) not in doubted
        if not record.relations_annotated:
            account.note_change(record, _DOUBTFUL)
    return kept


def _is_open(record: Record) -> bool:
    """Tell whether a record has no relation, and nothing has decided yet what that means."""
    return not (record.n_links or record.decided)


def _blank(records: Sequence[Record], finished: bool | None) -> list[Record]:
    blanks = [record for record in records if not record.mentions]
    many = len(blanks) >= MIN_TEXTS and len(blanks) > BLANK_SHARE * len(records)

    def is_done(record: Record) -> bool:
        if record.decided:
            return record.relations_annotated
        if finished is not None:
            return finished
        trusted = record.status == "finished" or (record.status == "submitted" and not many)
        return trusted and record.relations_annotated

    return [record for record in blanks if not is_done(record)]


def _doubtful(records: Sequence[Record]) -> list[Record]:
    """List the texts with no relation that, seen among the others, look not done."""
    judged = [x for x in records if x.status != "finished" and x.relations_annotated]
    if all(map(_is_open, records)):
        return judged
    judged = [record for record in judged if len(record.mentions) > 1]
    doubtful, rest = [], []
    for is_open, group in groupby(judged, key=_is_open):
        run = list(group)
        if is_open and len(run) >= 2 * MIN_TEXTS and len(run) > RUN_SHARE * len(judged):
            doubtful += run
        else:
            rest += run
    unrelated = list(filter(_is_open, rest))
    if len(unrelated) >= MIN_TEXTS and len(unrelated) > UNRELATED_SHARE * len(rest):
        doubtful += unrelated
    return doubtful
