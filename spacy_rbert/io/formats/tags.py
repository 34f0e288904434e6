"""Sentences with one pair marked as `<e1>…</e1>` and `<e2>…</e2>`."""

import re

from ...errors import require
from .record import Mention, Record, set_pair

# One space just inside a tag belongs to the tag: some files write `<e1> word </e1>`.
TAG = re.compile(r"<e[12]> ?| ?</e[12]>", re.IGNORECASE)
KNOWN_TAGS = "no row has tags that we read: a table marks its pair as <e1>…</e1> and <e2>…</e2>"


def tagged_record(place: str, sentence: str, label: str) -> Record:
    tags, removed = [], 0
    for tag in TAG.finditer(sentence):
        tags.append((tag[0].strip().lower(), tag.start() - removed))
        removed += len(tag[0])
    at = dict(tags)
    require(
        len(tags) == len(at) == 4 and at["<e1>"] < at["</e1>"] and at["<e2>"] < at["</e2>"],
        f"{place}: the sentence needs one <e1>…</e1> and one <e2>…</e2>, each around some text. "
        "Correct its tags.",
    )
    first, second = (Mention(at[f"<e{n}>"], at[f"</e{n}>"]) for n in (1, 2))
    return set_pair(Record(place, TAG.sub("", sentence), exact_offsets=True), first, second, label)
