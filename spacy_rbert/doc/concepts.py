"""Grouping a Doc's entities into concepts: the people, places and things that they mention.

A wrong merge makes a false fact, and a missed one only repeats a true fact. So a mention that
could belong to two concepts joins neither.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span

from ..errors import require
from .entities import in_text_order
from .names import Name, Words, abbreviates, read_name, short_forms
from .sentences import text_of
from .stored import ReadOnly, span_to_dict

UNLINKED = "", "NIL"
"""spaCy's linker gives NIL to an entity that it cannot link."""
ID_SEPARATOR = " | "
"""It stands between the ids of a mention of several concepts, as "liver and kidney failure" is."""

_AFTER_NAME = re.compile(r"\s*[(（]\s*[\"“]?([^\s\"”(),;]{2,12})[\"”]?\s*[),;）]")
_BEFORE_NAME = re.compile(r"(?<!\S)(\S{2,12})\s*[(（]\s*$")
_NEARBY = 24


class Concept(ReadOnly):
    """The mentions of one thing. It is also a read-only, JSON-ready dict."""

    __slots__ = ("_mentions",)

    def __init__(self, mentions: Iterable[Span], kb_id: str = "") -> None:
        """kb_id: By default, that of the first mention that has a single one."""
        spans = [mentions] if isinstance(mentions, Span) else list(mentions)
        require(
            spans and all(isinstance(s, Span) and len(s) and s.doc is spans[0].doc for s in spans),
            "Write Concept(mentions), with one or more non-empty Spans of the same Doc.",
        )
        self._mentions = tuple(in_text_order(spans))
        plain = tuple(ReadOnly(span_to_dict(span)) for span in self._mentions)
        names = (" ".join(mention["text"].split()) for mention in plain)
        linked = (ids[0] for ids in map(kb_ids, self._mentions) if len(ids) == 1)
        super().__init__(
            name=max(names, key=lambda name: (len(name), not name.isupper())),
            label=Counter(mention["label"] for mention in plain).most_common(1)[0][0],
            kb_id=kb_id or next(linked, ""),
            mentions=plain,
        )

    @property
    def name(self) -> str:
        return self["name"]

    @property
    def label(self) -> str:
        return self["label"]

    @property
    def kb_id(self) -> str:
        return self["kb_id"]

    @property
    def mentions(self) -> tuple[Span, ...]:
        return self._mentions

    def __hash__(self) -> int:  # type: ignore[override]
        return hash((self.name, self["mentions"][0]["start"]))

    def __repr__(self) -> str:
        return f"Concept({self.name!r}, {self.label})"


def kb_ids(span: Span) -> tuple[str, ...]:
    return tuple(dict.fromkeys(x for x in span.kb_id_.split(ID_SEPARATOR) if x not in UNLINKED))


class Grouping:
    """The concepts among some spans of a Doc, numbered by their first mentions."""

    def __init__(
        self, doc: Doc, spans: Sequence[Span], apart: Iterable[tuple[int, int]] = ()
    ) -> None:
        """apart: Pairs of indices whose different names are known to mean different things."""
        members: dict[Hashable, list[int]] = defaultdict(list)
        for i, key in enumerate(_keys(doc, spans, apart)):
            for own in key.ids if isinstance(key, _Linked) else [key]:
                members[own].append(i)
        self.spans = spans
        self.members = list(members.values())
        """For each concept, the indices of its spans."""
        self.kb_ids = [key if isinstance(key, str) else "" for key in members]
        self.concepts_of: list[list[int]] = [[] for _ in spans]
        """For each span, its concepts: one, unless it has several ids."""
        for number, indices in enumerate(self.members):
            for i in indices:
                self.concepts_of[i].append(number)
        self._concepts: dict[int, Concept] = {}

    def concept(self, number: int) -> Concept:
        if number not in self._concepts:
            mentions = [self.spans[i] for i in self.members[number]]
            self._concepts[number] = Concept(mentions, self.kb_ids[number])
        return self._concepts[number]

    def by_mentions(self) -> list[int]:
        """List the concepts, the most mentioned first."""
        return sorted(range(len(self.members)), key=lambda number: -len(self.members[number]))


class _Linked(NamedTuple):
    ids: tuple[str, ...]


def _keys(doc: Doc, spans: Sequence[Span], apart: Iterable[tuple[int, int]]) -> list[Hashable]:
    """Give each span a key that it shares with the other mentions of its concept."""
    keys: list[Any] = [_Linked(ids) if ids else None for ids in map(kb_ids, spans)]
    for cluster, members in _coreferent(doc, spans).items():
        linked = {keys[i] for i in members} - {None}
        key = linked.pop() if len(linked) == 1 else ("cluster", cluster)
        for i in members:
            keys[i] = keys[i] or key
    if None in keys:
        names = _names(doc, spans)
        by_name = _group_names(names, keys, apart)
        keys = [key or by_name[name] for key, name in zip(keys, names, strict=True)]
    return keys


def _coreferent(doc: Doc, spans: Sequence[Span]) -> dict[str, list[int]]:
    """List the entities of each cluster in `doc.spans`, such as `coref_clusters_1`."""
    by_start, by_end = defaultdict(list), defaultdict(list)
    for name, group in doc.spans.items():
        for phrase in group if name.startswith("coref") else ():
            by_start[phrase.start].append((name, phrase))
            by_end[phrase.end].append((name, phrase))
    clusters = defaultdict(list)
    for i, span in enumerate(spans if by_start else ()):
        near = by_start[span.start] + by_end[span.end] + by_end[span.end + 1]
        if name := next((name for name, phrase in near if _is_about(phrase, span)), None):
            clusters[name].append(i)
    return clusters


def _is_about(phrase: Span, entity: Span) -> bool:
    """Tell "chief executive Ada" and "Ada, a founder" from "the head of Ada's team"."""
    doc = phrase.doc
    if phrase.start >= entity.start and phrase.end == entity.end:  # A model may give heads alone.
        return True
    before, after = doc[phrase.start : entity.start], doc[entity.end : phrase.end]
    if phrase.start > entity.start or any(token.is_stop or token.is_punct for token in before[1:]):
        return False
    is_apposition = after.text.startswith(",") and len(after) > 1 and after[1].is_lower
    return after.text in ("", "'s", "’s") or (is_apposition and after[1].lower_ != "and")


def _names(doc: Doc, spans: Sequence[Span]) -> list[Name]:
    """Read each span's name. An acronym that the text defines reads as what it stands for."""
    text = text_of(doc)
    written = [text[span.start_char : span.end_char] for span in spans]
    names, meanings = [], defaultdict(set)
    for span, own in zip(spans, written, strict=True):
        before = text[max(0, span.start_char - _NEARBY) : span.start_char]
        names.append(read_name(own, span.label_, "".join(before.split()[-1:])))
        found = _AFTER_NAME.match(text, span.end_char) or _BEFORE_NAME.search(before)
        if found and abbreviates(found[1], own):
            meanings[found[1]].add(names[-1])
    defined = {short: next(iter(long)) for short, long in meanings.items() if len(long) == 1}
    return [defined.get(own, name) for own, name in zip(written, names, strict=True)]


def _group_names(
    names: Sequence[Name], keys: Sequence[Hashable], apart: Iterable[tuple[int, int]]
) -> dict[Name, Hashable]:
    """Give a key to each name that some mention without one has: that of the only concept that
    can be called so, or else a new one."""
    index = _NameIndex(names)
    by_name: dict[Name, Hashable] = {}
    others = defaultdict(set)
    for i, j in apart:
        others[names[i]].add(j)
        others[names[j]].add(i)
    for name, key in zip(names, keys, strict=True):
        if key:
            index.add(name, key)
    wanted = dict.fromkeys(name for name, key in zip(names, keys, strict=True) if not key)
    for name in sorted(wanted, key=lambda name: (-len("".join(name.words)), not name.gender)):
        barred = {keys[i] or by_name.get(names[i]) for i in others[name] if names[i] != name}
        owners = [owner for owner in index.owners(name) if owner not in barred]
        by_name[name] = owners[0] if len(owners) == 1 else name
        index.add(name, by_name[name])
    return by_name


class _NameIndex:
    """The concepts that each name could refer to."""

    def __init__(self, names: Iterable[Name]) -> None:
        self._whole: dict[tuple[str, Words], set[Hashable]] = defaultdict(set)
        self._short: dict[tuple[str, Words], set[Hashable]] = defaultdict(set)
        self._genders: dict[Hashable, set[str]] = defaultdict(set)
        self._titled: dict[Words, set[str]] = defaultdict(set)
        for name in names:
            if name.gender:
                self._titled[name.words].add(name.gender)

    def add(self, name: Name, key: Hashable) -> None:
        self._whole[name.kind, name.words].add(key)
        for words in short_forms(name):
            self._short[name.kind, words].add(key)
        if name.gender:
            self._genders[key].add(name.gender)

    def owners(self, name: Name) -> Iterator[Hashable]:
        form = name.kind, name.words
        is_surname = name.kind == "person" and len(name.words) == 1
        whole, short = self._whole[form], self._short[form]
        for key in (whole | short) if is_surname else (whole or short):
            known = self._genders[key]
            if name.gender and known:
                if (name.gender == "male") == ("male" in known):
                    yield key
            elif not (is_surname and name.gender) or self._has_one_bearer(name.words):
                yield key

    def _has_one_bearer(self, surname: Words) -> bool:
        """A "Mrs Lee" may be Tom Lee's wife, and so may a "Ms Lee" beside a "Mr Lee"."""
        return self._titled[surname] in ({"male"}, {"female"})
