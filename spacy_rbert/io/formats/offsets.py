"""Checking a record's offsets against its text, and reading them in the unit that they use."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from ...errors import require
from .record import UNTYPED, Edge, Group, Mention, Record

Reading = Callable[[Mention], Mention]

INCLUSIVE = "end offsets are inclusive"

# Each unit: what it counts differently from Python, and by how much.
_UNITS = {
    "offsets count CRLF as one character": (re.compile("\r\n"), -1),
    "offsets count a CR that the text has lost": (re.compile("(?<!\r)\n"), 1),
    "offsets count UTF-16 units": (re.compile("[\U00010000-\U0010ffff]"), 1),
    "offsets count a letter and its accent as one": (re.compile(".[\u0300-\u036f]"), -1),
}
_BROWSER = re.compile("\r\n|[\U00010000-\U0010ffff]")
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean: an entity can end at any letter.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\ud7af\U00020000-\U0003ffff]"
)


def settle_offsets(record: Record) -> None:
    """Make every mention a trimmed stretch of the text that agrees with its quote, or drop it."""
    text = record.text
    mentions = list(dict.fromkeys(record.mentions))
    read = _best_reading(record, mentions)
    settled: dict[Mention, Mention] = {}
    for mention in mentions:
        moved = read(mention)
        found = text[moved.start : moved.end]
        if mention.quote is not None and not (_fits(text, moved) or _is_named(record, moved)):
            detail = f"{mention.quote!r} is quoted, but the text there is {found!r}"
            record.leave_out("entity", "the offsets contradict the quoted text", detail)
            continue
        require(
            0 <= moved.start <= moved.end <= len(text),
            f"{record.place}: an entity runs from {moved.start} to {moved.end}, but the text has "
            f"{len(text)} characters. Correct its offsets.",
        )
        if not found.strip():
            record.leave_out("entity", "the span holds no text", f"at {moved.start}")
            continue
        if moved.parts:
            record.note_change("entity", "a discontinuous span now covers its gaps", found)
        start = moved.start + len(found) - len(found.lstrip())
        settled[mention] = Mention(
            start, start + len(found.strip()), moved.label.strip() or UNTYPED, None, moved.kb_id
        )
    record.mentions = [settled[mention] for mention in record.mentions if mention in settled]
    edges, record.edges = record.edges, []
    for head, tail, label in edges:
        if head in settled and tail in settled:
            record.edges.append(Edge(settled[head], settled[tail], label))
        else:
            record.leave_out("relation", "an argument was left out", label)

    def moved_group(group: Group) -> Group:
        return Group(tuple(settled[m] for m in group.mentions if m in settled), group.kb_id)

    facts, record.facts = record.facts, []
    for fact in facts:
        record.link_concepts(moved_group(fact.head), moved_group(fact.tail), fact.label)


def _is_named(record: Record, mention: Mention) -> bool:
    """Tell whether a mention is whole words, and its quote only another name for them."""
    return record.loose_quotes and _fits(record.text, mention._replace(quote=None))


def _best_reading(record: Record, mentions: list[Mention]) -> Reading:
    def fitting(read: Reading) -> int:
        return sum(_fits(record.text, read(mention)) for mention in mentions)

    best: Reading = _as_written
    quoted = all(mention.quote is not None for mention in mentions)
    fixed = record.tokens is not None or (record.exact_offsets and not quoted)
    if fixed:
        return best
    chosen, others = None, _other_readings(record.text, quoted)
    if record.browser_offsets and _BROWSER.search(record.text):
        chosen = "offsets count as a browser does: UTF-16 units, and CRLF as one"
        best = _browser_reading(record.text)
        others = chain([("", _as_written)], others)
    most = fitting(best)
    for reason, read in others if most < len(mentions) else ():
        count = fitting(read)
        # Word boundaries are weaker evidence than quotes, so they must all agree.
        if count > most and (quoted or count == len(mentions)):
            chosen, best, most = reason, read, count
    if chosen and any(best(mention)[:2] != mention[:2] for mention in mentions):
        record.note_change("record", chosen)
    return best


def _as_written(mention: Mention) -> Mention:
    return mention


def _browser_reading(text: str) -> Reading:
    """Read offsets that count UTF-16 units, in a text whose CRLFs have become LFs."""
    places, shifts = [], [0]
    for match in _BROWSER.finditer(text):
        places.append(match.start() - shifts[-1])
        shifts.append(shifts[-1] + (1 if match[0] == "\r\n" else -1))

    def read(mention: Mention) -> Mention:
        start, end = (offset + shifts[bisect_left(places, offset)] for offset in mention[:2])
        return mention._replace(start=start, end=end)

    return read


def browser_offset(text: str, offset: int) -> int:
    """Give the offset that `_browser_reading` reads as this one."""
    before = text[:offset].replace("\r\n", "\n")
    return len(before.encode("utf-16-le")) // 2


def _other_readings(text: str, quoted: bool) -> Iterator[tuple[str, Reading]]:
    for reason, (pattern, extra) in _UNITS.items():
        places = [match.start() + i * extra for i, match in enumerate(pattern.finditer(text))]
        if places:
            yield reason, partial(_shift, places, extra)
    if quoted:
        yield "offsets count a byte order mark", partial(_shift, [0], 1)
        yield INCLUSIVE, lambda mention: mention._replace(end=mention.end + 1)


def _shift(places: list[int], extra: int, mention: Mention) -> Mention:
    start, end, *parts = (
        offset - extra * bisect_left(places, offset)
        for offset in (mention.start, mention.end, *mention.parts)
    )
    return mention._replace(start=start, end=end, parts=tuple(parts))


def _fits(text: str, mention: Mention) -> bool:
    """Test a mention against its quote or, lacking one, against the boundaries of words."""
    start, end = mention.start, mention.end
    if not 0 <= start < end <= len(text):
        return False
    if mention.quote is None:
        edges = (text[max(0, offset - 1) : offset + 1] for offset in (start, end))
        inside_word = any(len(x) == 2 and x.isalnum() and not _UNSPACED.search(x) for x in edges)
        return not (inside_word or text[start].isspace() or text[end - 1].isspace())
    offsets = mention.parts or (start, end)
    found = "".join(text[a:b] for a, b in zip(offsets[::2], offsets[1::2], strict=True))
    return same_text(found, mention.quote)


def same_text(found: str, quote: str) -> bool:
    """Compare text with a quote of it, in which a tool may have changed case or white space."""
    if found == quote:
        return True
    quotes = quote, quote.replace("\\n", "")  # Label Studio escapes line breaks.
    return folded(found) in map(folded, quotes)


def folded(text: str) -> str:
    """Drop a text's case and white space."""
    return "".join(text.casefold().split())
