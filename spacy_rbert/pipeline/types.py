"""What a relation model makes of entity types: their numbers, and the classes that they allow."""

import json
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..doc.candidates import Candidates
from ..doc.names import same_kind
from ..doc.schema import Schema
from ..training.labels import LabelScheme

NUMERIC_TYPES = {"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"}
"""What spaCy's English recognisers find beside names. A model that was trained on other types
alone would take these for names, and relate them."""


class TypeRules:
    def __init__(self, component: str, scheme: LabelScheme, schema: Schema) -> None:
        self.scheme = scheme
        self._component = component
        self._schema = schema
        self._allowed: dict[tuple[str, str], NDArray[np.bool_]] = {}
        self._expected = {*schema.entity_types, *scheme.entity_types}
        self._has_warned = not scheme.entity_types

    def expect(self, names: Iterable[str]) -> None:
        """Give no warning for these types."""
        self._expected.update(names)

    def numbers(self, names: Sequence[str]) -> list[int]:
        """Give each type's number from 1, or 0 for one that training never saw."""
        if not self._has_warned and not self._expected.issuperset(names):
            self._has_warned = True
            warnings.warn(self._advice(sorted(set(names) - self._expected)), stacklevel=1)
        return [self.scheme.type_numbers.get(name, 0) for name in names]

    def _advice(self, unknown: Sequence[str]) -> str:
        known = self.scheme.entity_types
        names = {name: same for name in unknown if (same := same_kind(name, known))}
        related = [name for name in unknown if self._can_be_related(name)]
        lines = [f"{self._component} knows the entity types {list(known)}, and got {unknown}."]
        if related:
            lines.append(f"It relates {related} by their words alone, which is less accurate.")
        if unrelated := [name for name in unknown if name not in related]:
            lines.append(f"{unrelated} are in no relation.")
        if names:
            lines.append(f"To rename types, set entity_map = {json.dumps(names)}.")
        else:
            lines.append("If a type is another name for a known one, say so in entity_map.")
        return " ".join([*lines, "Further unknown types get no warning."])

    def _can_be_related(self, name: str) -> bool:
        others = *self.scheme.entity_types, name
        return not self.bars(name) and any(self.between(name, x)[1:].any() for x in others)

    def bars(self, unknown: str) -> bool:
        """Tell whether entities of a type that training never saw stay out of all pairs."""
        # A corpus without types gives the model a single one, which may well cover dates.
        typed = len(self.scheme.entity_types) > 1
        return unknown in NUMERIC_TYPES and typed and unknown not in self._schema.entity_types

    def between(self, first: str, second: str) -> NDArray[np.bool_]:
        """Flag the classes that the schema allows between two types, in text order."""
        if (first, second) not in self._allowed:
            self._allowed[first, second] = self.scheme.allowed(self._schema, first, second)
        return self._allowed[first, second]

    def allowed(self, item: Candidates) -> NDArray[np.bool_]:
        """Flag the classes that each candidate pair may have, (pairs, classes)."""
        if not (item.pairs and self._schema.joins):
            return np.ones((len(item.pairs), len(self.scheme.classes)), np.bool_)
        names = [span.label_ for span in item.named]
        return np.array([self.between(names[i], names[j]) for i, j in item.pairs])
