"""The classes that the model chooses between, and how they map to relations.

The model makes one softmax choice for each pair of entities. Class 0 is "no relation". Each
label then has a class for each direction, or one if it is symmetric. Each set of relations
that a training pair has together is one more class.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Span

from ..doc.relation import Relation
from ..doc.schema import Schema, Signature
from ..errors import require


class Link(NamedTuple):
    """One relation within a pair of entities."""

    label: str
    reverse: bool
    """Whether the later entity is the head."""

    def between(self, first: Span, second: Span, score: float) -> Relation:
        head, tail = (second, first) if self.reverse else (first, second)
        return Relation(head, tail, self.label, score)


@dataclass(frozen=True)
class LabelScheme:
    entity_types: tuple[str, ...] = ()
    classes: tuple[frozenset[Link], ...] = (frozenset(),)
    signatures: tuple[Signature, ...] = ()
    """All the types that some labels join. A label that is not among them can join any."""

    @classmethod
    def build(
        cls,
        entity_types: Iterable[str],
        labels: Iterable[str],
        symmetric: Collection[str],
        link_sets: Iterable[frozenset[Link]],
        signatures: Iterable[Signature],
    ) -> Self:
        singles = [
            frozenset([Link(label, reverse)])
            for label in sorted(labels)
            for reverse in ([False] if label in symmetric else [False, True])
        ]
        combined = sorted({links for links in link_sets if len(links) > 1}, key=sorted)
        classes = frozenset[Link](), *singles, *combined
        return cls(tuple(sorted(entity_types)), classes, tuple(sorted(signatures)))

    def __or__(self, other: "LabelScheme") -> "LabelScheme":
        """Combine a trained model's classes with those of new data, which decides on symmetry."""
        symmetric = (self.symmetric - set(other.labels)) | other.symmetric
        link_sets = [
            frozenset(Link(x.label, x.reverse and x.label not in symmetric) for x in links)
            for links in self.classes + other.classes
        ]
        # All of a label's types are known only if each side that has the label knows them.
        unsettled = self._unsettled_labels() | other._unsettled_labels()
        signatures = {x for x in self.signatures + other.signatures if x[0] not in unsettled}
        types = {*self.entity_types, *other.entity_types}
        return self.build(types, {*self.labels, *other.labels}, symmetric, link_sets, signatures)

    def _unsettled_labels(self) -> set[str]:
        return set(self.labels) - {label for label, _, _ in self.signatures}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        classes = (frozenset(Link(*link) for link in links) for links in data["classes"])
        signatures = tuple(map(tuple, data.get("signatures", ())))
        return cls(tuple(data["entity_types"]), tuple(classes), signatures)

    def to_dict(self) -> dict[str, Any]:
        classes = [[list(link) for link in sorted(links)] for links in self.classes]
        return {
            "entity_types": list(self.entity_types),
            "classes": classes,
            "signatures": list(map(list, self.signatures)),
        }

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({link.label for link in self.classes_with}))

    @cached_property
    def symmetric(self) -> frozenset[str]:
        return frozenset(x for x in self.labels if Link(x, True) not in self.classes_with)

    @cached_property
    def type_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.entity_types, 1)}

    @cached_property
    def classes_with(self) -> dict[Link, list[int]]:
        """For each link, the classes that hold it, its own class first."""
        found: dict[Link, list[int]] = {}
        for index, links in enumerate(self.classes):
            for link in links:
                found.setdefault(link, []).append(index)
        return found

    @cached_property
    def combinations(self) -> list[tuple[int, frozenset[Link]]]:
        """List the classes of several links with their numbers, the largest first."""
        several = [(index, links) for index, links in enumerate(self.classes) if len(links) > 1]
        return sorted(several, key=lambda item: -len(item[1]))

    @cached_property
    def mirrored(self) -> list[int]:
        """For each class, the one that says the same of the two entities in the other order. A
        combination that training never saw in that order stands for itself."""

        def turn(link: Link) -> Link:
            return link if link.label in self.symmetric else Link(link.label, not link.reverse)

        numbers = {links: number for number, links in enumerate(self.classes)}
        return [numbers.get(frozenset(map(turn, links)), own) for links, own in numbers.items()]

    def allowed(self, schema: Schema, first: str, second: str) -> NDArray[np.bool_]:
        """Flag the classes that a schema allows between two entity types, in text order."""

        def allows(link: Link) -> bool:
            head, tail = (second, first) if link.reverse else (first, second)
            return schema.allows(link.label, head, tail, self.type_numbers)

        return np.array([all(map(allows, links)) for links in self.classes])

    def unlisted(self, coverage: Mapping[str, float]) -> NDArray[np.float32]:
        """Give each class's chance of being left unlabelled, by an annotation that lists a share
        of some labels' relations and all of the others'."""
        chances = (
            math.prod(1 - coverage.get(link.label, 1) for link in links) for links in self.classes
        )
        return np.fromiter(chances, np.float32)

    def target(self, links: frozenset[Link]) -> NDArray[np.float32]:
        """Give the distribution over classes that a pair with these gold links should get."""
        target = np.zeros(len(self.classes), dtype=np.float32)
        if links in self.classes:
            target[self.classes.index(links)] = 1
            return target
        for link in links:
            target[self.own_class(link)] = 1 / len(links)
        return target

    def own_class(self, link: Link) -> int:
        """Find the class that has a link and no other."""
        require(link in self.classes_with, f"The label {link.label!r} is new. Call add_label.")
        return self.classes_with[link][0]

    def decode(self, probs: NDArray[np.float32]) -> Iterator[tuple[int, Link, float]]:
        """Yield the row, link and probability of each link in a row's likeliest class."""
        best = probs.argmax(axis=1)
        for row in best.nonzero()[0].tolist():
            for link in self.classes[best[row]]:
                yield row, link, self.probability(probs[row], link)

    def probability(self, probs: NDArray[np.float32], link: Link) -> float:
        return min(1.0, sum(probs.item(index) for index in self.classes_with[link]))
