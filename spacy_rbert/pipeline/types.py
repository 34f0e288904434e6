"""What a relation model makes of entity types: their numbers, and the classes that they allow."""

import warnings

import numpy as np
from numpy.typing import NDArray

from ..doc.candidates import Candidates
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
        self._expected = schema.entity_types
        """The unknown types that need no warning, or have had theirs."""

    def number(self, name: str) -> int:
        """Give a type's number from 1, or 0 for one that training never saw."""
        number = self.scheme.type_numbers.get(name, 0)
        if not number and self.scheme.entity_types and name not in self._expected:
            self._expected.add(name)
            known = self.scheme.entity_types
            joins = any(self.between(name, other)[1:].any() for other in (*known, name))
            related = joins and not self.bars(name)
            warnings.warn(
                f"{self._component} was not trained on the entity type {name!r}, so such entities "
                f"{'get the plain marker' if related else 'are in no relation'}. If it means one "
                f'of {list(known)}, set entity_map = {{"{name}": "THAT_TYPE"}}.',
                stacklevel=1,
            )
        return number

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
