"""Telling when two ways of writing a name may mean the same person or organisation."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .breaks import COMPANY_FORMS

Words = tuple[str, ...]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PERSON_TYPES = _set("per pers person persona peop people")
_ORGANISATION_TYPES = _set("org organisation organization company corp corporation")
_PLACE_TYPES = _set("gpe loc location place")

_GENDERS = {"mr": "male", "sir": "male", "mrs": "married", "ms": "female", "miss": "female"}
_TITLES = _set("capt col dame dr gen gov lord lt president prof professor rep rev sen sgt")
_TITLES |= _GENDERS.keys()
_GENERATIONS = _set("jr sr ii iii iv")

_STOP = re.compile(r"(?<!\d)\.|\.(?!\d)")
_SMALL_WORDS = _set("& - and for in of on the")
_SPELLINGS = {"company": "co", "corporation": "corp", "incorporated": "inc", "limited": "ltd"}
_LEGAL_FORMS = COMPANY_FORMS | _set("& ab bv lp nv pvt sa se spa")
_COMPANY_ENDINGS = _LEGAL_FORMS | _set("and group holding holdings")


class Name(NamedTuple):
    """A name without what varies between its mentions: case, full stops, titles and "the"."""

    kind: str
    """One of "person" and "organisation", or any other entity type."""
    words: Words
    gender: str = ""
    """What a title says of a person."""


def same_kind(entity_type: str, types: Iterable[str]) -> str | None:
    """Find what other annotators call an entity type, as `PER` is `PERSON`."""
    name, others = entity_type.casefold(), sorted(types)
    kinds = _PERSON_TYPES, _ORGANISATION_TYPES, _PLACE_TYPES
    kind = next((kind for kind in kinds if name in kind), frozenset())
    ranked = [x for x in others if x == entity_type] + [x for x in others if x.casefold() == name]
    return next(iter(ranked + [x for x in others if x.casefold() in kind]), None)


def name_key(text: str) -> str:
    """Give what the ways of writing one name or id have in common, for looking it up."""
    return " ".join(without_legal_form(_words(text)))


def read_name(text: str, entity_type: str, word_before: str = "") -> Name:
    """word_before: It may be a title, which most recognisers leave out of a person's name."""
    words, kind = _words(text), entity_type.casefold()
    if kind in _ORGANISATION_TYPES:
        return Name("organisation", tuple(_SPELLINGS.get(word, word) for word in words))
    if kind not in _PERSON_TYPES:
        return Name(kind, words)
    gender = _GENDERS.get(word_before.casefold().removesuffix("."), "")
    while len(words) > 1 and words[0] in _TITLES:
        gender, words = _GENDERS.get(words[0], gender), words[1:]
    return Name("person", words, gender)


def _words(text: str) -> Words:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").strip()
    text = text.removesuffix("'s")
    text = _STOP.sub("", text) if "." in text else text
    words = text.replace(", ", " ").split()
    return tuple(words[1:] if words[1:] and words[0] == "the" else words)


def without_legal_form(words: Words) -> Words:
    while len(words) > 1 and words[-1] in _LEGAL_FORMS:
        words = words[:-1]
    return words


def short_forms(name: Name) -> Iterator[Words]:
    """Yield what a text may call someone or something once it has given this name."""
    words = name.words
    if len(words) < 2:
        return
    if name.kind == "person":
        yield from _short_personal_names(words)
        return
    yield _initials(words)
    while name.kind == "organisation" and len(words) > 1 and words[-1] in _COMPANY_ENDINGS:
        yield (words := words[:-1])
        yield _initials(words)


def _short_personal_names(words: Words) -> Iterator[Words]:
    first, *middle, last = words
    if last in _GENERATIONS:
        yield words[-2:-1]  # The whole name without "Jr." may be the father's.
        return
    yield from (words[start:] for start in range(1, len(words)))
    yield (first,)
    for given in first, first[0]:
        yield given, last
        yield given, *(word[0] for word in middle), last


def _initials(words: Words) -> Words:
    letters = "".join(word[0] for word in words if word not in _SMALL_WORDS)
    return (letters,) if len(letters) > 1 and letters.isalpha() else words


def abbreviates(short: str, long: str) -> bool:
    """Tell whether a word has capitals, and takes its letters in order from a name's start."""
    letters, source = (re.sub(r"[\W_]", "", " ".join(_words(text))) for text in (short, long))
    remaining = iter(source)
    return (
        sum(map(str.isupper, short)) > 1
        and 1 < len(letters) < len(source)
        and letters[0] == source[0]
        and all(letter in remaining for letter in letters)
    )
