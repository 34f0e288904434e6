"""The plain record that every reader yields."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

from spacy.tokens import Doc

from ...doc.concepts import ID_SEPARATOR
from ...errors import RbertError, require

UNTYPED = "ENTITY"


class Mention(NamedTuple):
    """An entity, by character offsets."""

    start: int
    end: int
    label: str = UNTYPED
    quote: str | None = None
    """The text that the file says is at these offsets."""
    kb_id: str = ""
    parts: tuple[int, ...] = ()
    """The starts and ends of a discontinuous span's parts, in the order that it quotes them."""


class Edge(NamedTuple):
    head: Mention
    tail: Mention
    label: str


class Group(NamedTuple):
    """The mentions of one concept."""

    mentions: tuple[Mention, ...]
    kb_id: str = ""


class Statement(NamedTuple):
    """A fact: a relation between concepts, with no word on which mentions state it."""

    head: Group
    tail: Group
    label: str


class Remark(NamedTuple):
    """An annotation that was left out or changed."""

    action: Literal["left out", "changed"]
    kind: Literal["record", "entity", "relation", "other"]
    reason: str
    place: str
    detail: str


@dataclass
class Record:
    place: str
    """The file and the position in it, for messages."""
    text: str
    mentions: list[Mention] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    facts: list[Statement] = field(default_factory=list)
    all_entities: bool = True
    """False where only one pair is marked, so other entities may be unlabelled."""
    tokens: list[tuple[int, int]] | None = None
    """Character offsets, if the format has tokens."""
    sentences: list[int] | None = None
    """The character offsets at which sentences start, if the format says."""
    exact_offsets: bool = False
    """True where the format fixes the offsets' unit, so that only quotes can show another."""
    browser_offsets: bool = False
    """True where offsets count as a browser does, unless the words show otherwise."""
    loose_quotes: bool = False
    """True where a quote may be the entity's name, and not the text at its offsets."""
    literal_labels: bool = False
    """True where no label can mean "no relation"."""
    status: Literal["finished", "submitted", "unknown"] = "finished"
    """What the format says of the work on this text. Someone may submit a text that is half
    done, and some tools export the texts that nobody opened just like the others."""
    relations_annotated: bool = True
    """False where the lack of a relation does not make a pair a negative."""
    decided: bool = False
    """True where neither the rest of the corpus nor an option can change the above."""
    doc: Doc | None = None
    """The Doc that the record was read from, whose other annotation is kept."""
    unusable: str | None = None
    """Why the whole record is left out."""
    remarks: list[Remark] = field(default_factory=list)

    @property
    def n_links(self) -> int:
        """Count the relations and the facts."""
        return len(self.edges) + len(self.facts)

    def leave_out(
        self, kind: Literal["entity", "relation", "other"], reason: str, detail: str = ""
    ) -> None:
        self.remarks.append(Remark("left out", kind, reason, self.place, detail))

    def note_change(
        self, kind: Literal["record", "entity", "relation", "other"], reason: str, detail: str = ""
    ) -> None:
        self.remarks.append(Remark("changed", kind, reason, self.place, detail))

    def link(self, head: Mention | None, tail: Mention | None, label: str | None) -> None:
        """Add a relation, or say why it cannot be one."""
        if head is None or tail is None:
            self.leave_out("relation", "an argument is not an entity of the record", label or "")
        elif name := self._label(label):
            self.edges.append(Edge(head, tail, name))

    def link_concepts(self, head: Group, tail: Group, label: str) -> None:
        """Add a fact, or say why it cannot be one."""
        if lost := [group.kb_id for group in (head, tail) if not group.mentions]:
            self.leave_out("relation", "a concept has no mention in the record", " ".join(lost))
        elif name := self._label(label):
            self.facts.append(Statement(head, tail, name))

    def link_ids(self, facts: Iterable[tuple[str, str, str]]) -> None:
        """Add facts, each as its head's id, its tail's and its label."""
        groups = self.groups_by_id()
        for head, tail, label in facts:
            one, other = (groups.get(kb_id, Group((), kb_id)) for kb_id in (head, tail))
            self.link_concepts(one, other, label)

    def groups_by_id(self) -> dict[str, Group]:
        mentions = defaultdict(list)
        for mention in self.mentions:
            for kb_id in filter(None, mention.kb_id.split(ID_SEPARATOR)):
                mentions[kb_id].append(mention)
        return {kb_id: Group(tuple(own), kb_id) for kb_id, own in mentions.items()}

    def _label(self, label: str | None) -> str:
        if not (name := (label or "").strip()):
            self.leave_out("relation", "no label")
        return name

    def token_mention(self, start: int, end: int, label: str | None) -> Mention:
        """Make a mention of the tokens from `start` up to `end`."""
        tokens = self.tokens or []
        require(
            0 <= start < end <= len(tokens),
            f"{self.place}: a span covers tokens {start} to {end - 1}, but the record has "
            f"{len(tokens)} tokens. Correct its offsets.",
        )
        return Mention(tokens[start][0], tokens[end - 1][1], label or UNTYPED)


def tokenised_record(place: str, sentences: Sequence[Sequence[str]]) -> Record:
    """Make a record whose text is its tokens joined by spaces."""
    words = [word for sentence in sentences for word in sentence]
    if not all(words):
        raise RbertError(f"{place}: a token is empty. Remove it, and shift the offsets after it.")
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    firsts = accumulate((len(sentence) for sentence in sentences[:-1]), initial=0)
    return Record(
        place,
        " ".join(words),
        tokens=[(start, start + len(word)) for start, word in zip(starts, words, strict=False)],
        sentences=[starts[first] for first in firsts],
    )


_DIRECTION = re.compile(r"\s*[(（]\s*e([12])\s*[,，]\s*e[12]\s*[)）]\s*$", re.IGNORECASE)


def set_pair(record: Record, first: Mention, second: Mention, label: str) -> Record:
    """Fill a record of one sentence and one pair. `Label(e2,e1)` makes `second` the head."""
    record.all_entities = False
    record.sentences = [0]
    record.mentions = [first, second]
    if direction := _DIRECTION.search(label):
        label = label[: direction.start()]
        if direction[1] == "2":
            first, second = second, first
    record.link(first, second, label)
    return record
