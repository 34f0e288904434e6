"""Finding where sentences start in plain text.

The layout cuts a text into blocks: paragraphs, headlines and list items. `sentencex` cuts the
blocks into sentences. A doubtful break is no break, because a wrong one loses a relation unseen,
while a missing one only adds pairs that the model can reject.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from sentencex import get_sentence_boundaries

TAG = re.compile(r"</?[A-Za-z][\w:-]*(?:\s[^<>]{0,2000}=[^<>]{0,2000})?\s?/?>|&nbsp;")
BLANK_LINE = re.compile(r"(?:\r\n|\r(?!\n)|\n)[^\S\r\n]*[\r\n]|[\f\u2029]")

_BLOCK_TAGS = (
    "article|blockquote|br|caption|dd|div|dl|dt|figcaption|footer|h[1-6]|header|hr|li|ol|p|pre"
    "|section|table|title|tr|ul"
)
_BETWEEN_PARAGRAPHS = re.compile(
    rf"{BLANK_LINE.pattern}|(?:</?(?:{_BLOCK_TAGS})(?:\s[^<>]{{0,2000}})?/?>\s*)+|(?=[•▪◦‣●■➤] )",
    re.IGNORECASE,
)
_LINE = re.compile(r"\S(?:[^\r\n\u2028]*\S)?")
_BULLET = re.compile(r"(?:[-*+–—·|→✓]|#{1,6}|\(?(?:\d{1,2}|[a-z])[.)])\s")
_FULL_STOP = re.compile(r"[.!?。！？][\"'”’)\]]*$")
_WORD = re.compile(r"\w+")
_NOTES = re.compile(r"\s*(?:\[[^\[\]]{1,20}\]\s*)*")
_BARE_NOTE = re.compile(
    r"(?<=[a-z)”][.!?])(?:<sup>[^<>]{1,20}</sup>|[⁰¹²³⁴-⁹*]+|\(?\d{1,3}(?:[,–-]\d{1,3}){0,9}\)?)"
    r"(?=\s+[A-Z])"
)
"""A footnote mark with no square brackets, or Markdown's stars, right after a full stop."""

_JOINING_WORDS = frozenset(
    """a an and are as at but by for from had has have in into is its of on or said that the to
    was were which who with""".split()  # noqa: SIM905
)
COMPANY_FORMS = frozenset(
    "ag bhd co corp gmbh inc llc llp ltd ltda oy oyj plc pte pty sarl sdn srl".split()  # noqa: SIM905
)
_ABBREVIATIONS = COMPANY_FORMS | frozenset(
    """adm adv al ald amb approx archbp assn assoc asst atty ave brig bros calif capt cf chas
    cie col comm commr const dep dept det dipl dir dist dra eng esq exec fig figs gen geo gov
    govt hon incl ing ins insp inst intl ir lieut maj messrs mfg mgr mlle mme natl no nos pres
    prof rep reps rev secy sen sens ser sgt shri sp sra srta subsp supt thos treas univ var viz
    vol wash""".split()  # noqa: SIM905
)
_SENTENCE_OPENERS = frozenset("A An But He However In It She The They This We".split())  # noqa: SIM905

FULL_LINE = 0.8
"""A wrapped line, with the next word added, is at least this share of its paragraph's longest."""


def find_breaks(text: str, lang: str) -> list[int]:
    """List the character offsets at which one sentence ends and the next may start."""
    breaks = []
    for start, end in pairwise([0, *_block_starts(text), len(text)]):
        breaks.append(start)
        breaks += [start + offset for offset in _sentence_starts(text[start:end], lang)]
    return breaks


def without_markup(text: str) -> str:
    """Replace line breaks and HTML tags with as many spaces, so that offsets still hold."""
    return _blank_out(TAG, text).replace("\r", " ").replace("\n", " ")


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: " " * len(found[0]), text)


def _block_starts(text: str) -> Iterator[int]:
    """Yield where each paragraph, headline, list item and run of block tags starts."""
    start = 0
    for separator in _BETWEEN_PARAGRAPHS.finditer(text):
        yield from _line_starts(text, start, separator.start())
        yield from separator.span()
        start = separator.end()
    yield from _line_starts(text, start, len(text))


def _line_starts(text: str, start: int, end: int) -> Iterator[int]:
    """Yield the starts of a paragraph's lines, except those that only wrap a sentence."""
    found = list(_LINE.finditer(text, start, end))
    if len(found) < 2:
        return
    lines = [match[0] for match in found]
    width = max(map(len, lines))
    continued = [_continues(line, following) for line, following in pairwise(lines)]
    is_list = len(lines) > 2 and 4 * sum(continued) <= len(continued)
    is_list = is_list and not _ends_sentence(lines[-1])
    has_bullets = sum(bool(_BULLET.match(line)) for line in lines) > 1
    for (line, following), continues, match in zip(
        pairwise(lines), continued, found[1:], strict=True
    ):
        next_word = following[:20].split()[0]
        is_short = len(line) + 1 + len(next_word) < FULL_LINE * width
        is_item = has_bullets and _BULLET.match(following)
        if is_item or (not continues and (is_short or is_list or line.startswith("#"))):
            yield match.start()


def _continues(line: str, following: str) -> bool:
    """Tell whether the words on each side of a line break show that the sentence goes on."""
    last_word, first_word = line.rsplit(maxsplit=1)[-1], _WORD.search(following)
    return (
        line[-1] in ",(&-"
        or last_word in _JOINING_WORDS
        or (last_word.islower() and last_word.endswith("ed") and _ends_sentence(following))
        or bool(first_word and first_word[0].islower())
    )


def _ends_sentence(line: str) -> bool:
    last_word = line.rsplit(maxsplit=1)[-1]
    return bool(_FULL_STOP.search(last_word[-10:])) and not _is_abbreviation(last_word[:-1])


def _sentence_starts(block: str, lang: str) -> Iterator[int]:
    """Yield the sure starts of a block's sentences, after the first."""
    block = without_markup(_blank_out(_BARE_NOTE, block))
    has_capitals = block != block.lower()
    for sentence in get_sentence_boundaries(lang, block)[:-1]:
        notes = _NOTES.match(block, sentence["end_index"])
        assert notes
        end = notes.end()
        before, after = sentence["text"].split()[-1:], block[end : end + 40]
        if before and after and not _is_doubtful(block[end - 1], before[0], after, has_capitals):
            yield end


def _is_doubtful(last: str, before: str, after: str, has_capitals: bool) -> bool:
    """Judge a break from the character and the word before it, and the text after it."""
    if last in ".!?" or after[0] in ",;:)]&":  # Such a mark needs a space after it.
        return True
    if before[-1] not in ".!?":
        return False
    found = _WORD.search(after)
    word = found[0] if found else ""
    if word.lower() in COMPANY_FORMS or (has_capitals and word.islower()):
        return True
    if before[-1] != "." or word in _SENTENCE_OPENERS:
        return False
    shortened = before[:-1].lstrip("([\"'“‘").rpartition("-")[2]
    # Without a capital after it, a full stop is no evidence against an unknown abbreviation.
    lacks_capital = word[:1].islower() or word[:1].isdigit()
    return _is_abbreviation(shortened) or (lacks_capital and 0 < len(shortened) <= 4)


def _is_abbreviation(word: str) -> bool:
    """Recognise common ones, initials such as "i.v", and words with no vowel such as "Mfg"."""
    return word.lower() in _ABBREVIATIONS or bool(
        re.fullmatch(r"(?:\w{1,2}\.)+[^\W\d]|[B-DF-HJ-NP-TV-XZ]?[b-df-hj-np-tv-xz]{1,4}", word)
    )
