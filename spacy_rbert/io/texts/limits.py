"""The documents that a corpus job refuses, so that one of them cannot stall it."""

import re

from spacy.tokens import Doc

from ...doc.entities import entity_spans
from ...doc.sentences import sentence_numbers
from ...errors import require

MAX_CHARACTERS = 1_000_000
MAX_UNSPACED, LONG_WORD = 5_000, 100
MAX_ENTITIES, WINDOW_TOKENS = 500, 2_048

TOO_LONG = (
    f"the text has over {MAX_CHARACTERS:,} characters: split it, or read a file of one document "
    "a line with --input-format lines"
)
_SYMBOL = re.compile(r"[\W_]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_text(text: str, splits_at_spaces: bool) -> None:
    require(len(text) <= MAX_CHARACTERS, TOO_LONG)
    require(not _SURROGATE.search(text), "the text is not valid UTF-8: save it as UTF-8")
    if splits_at_spaces and len(text) > MAX_UNSPACED:
        _check_long_words([word for word in text.split() if len(word) > LONG_WORD])


def _check_long_words(words: list[str]) -> None:
    require(
        max(map(len, words), default=0) <= MAX_UNSPACED,
        f"the text has over {MAX_UNSPACED:,} characters in a row with no space: remove them",
    )
    # spaCy's rule-based tokenizer reads a word again for each symbol that it splits off.
    require(
        sum(len(word) * len(_SYMBOL.findall(word)) for word in words) <= MAX_UNSPACED**2,
        "the text has too many long runs of symbols with no space: remove them",
    )


def check_entities(doc: Doc, spans_key: str | None) -> None:
    if len(doc) <= MAX_ENTITIES and not doc.spans:
        return
    starts, sentence_of = [s.start for s in entity_spans(doc, spans_key)], sentence_numbers(doc)
    require(
        not any(
            last - first < WINDOW_TOKENS and sentence_of[first] == sentence_of[last]
            for first, last in zip(starts, starts[MAX_ENTITIES:], strict=False)
        ),
        f"one sentence has over {MAX_ENTITIES} entities within {WINDOW_TOKENS:,} tokens: if it is "
        "a table or a list, make each row a document",
    )
