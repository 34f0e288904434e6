"""A schema says which entity types each label joins, and whether its direction matters."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import RbertError, require

Written = dict[str, Any] | list[Any]
"""A schema as a config has it: a rule for each label, or a list of rules that name their label."""

Signature = tuple[str, str, str]
"""A label, its head's entity type and its tail's."""

ANY = "*"
UNKNOWN = "\0"
"""In a rule, this stands for every type that the model was not trained on."""

SECTION_NAME = re.compile(r"\w(?:[\w:/ -]*\w)?")
"""The labels that a config file can hold as the names of sections."""

_EXAMPLE = '{"WORKS_FOR": {"head": "PERSON", "tail": ["ORG", "GPE"], "symmetric": false}}'


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    label: str
    head: str | list[str] = ANY
    tail: str | list[str] = ANY
    symmetric: bool = False
    says: str | list[str] = []
    """Sentences that state the relation, for a teacher. A trained model has no use for them."""

    def signatures(self) -> Iterable[Signature]:
        heads, tails = ([x] if isinstance(x, str) else x for x in (self.head, self.tail))
        require(heads and tails, f"The schema gives {self.label} no type. Name one, or write *.")
        return product([self.label], heads, tails)


@dataclass(frozen=True)
class Schema:
    joins: Mapping[str, frozenset[tuple[str, str]]] = field(default_factory=dict)
    """For each label with a rule, its pairs of head and tail types. Other labels join any."""
    symmetric: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, written: Written) -> Self:
        if isinstance(written, dict):
            for label, rule in written.items():
                require(isinstance(rule, dict), f"Write the schema's {label} as in {_EXAMPLE}.")
                require(
                    SECTION_NAME.fullmatch(label),
                    f"A config file cannot hold {label!r} as a key. Write the schema as a list: "
                    f'[{{"label": "{label}", "head": "PERSON", "tail": "ORG"}}].',
                )
            written = [{**rule, "label": label} for label, rule in written.items()]
        return cls.of_rules([_parse_rule(rule) for rule in written])

    @classmethod
    def of_rules(cls, rules: Collection[Rule]) -> Self:
        typed = [rule for rule in rules if {"head", "tail"} & rule.model_fields_set]
        signatures = [signature for rule in typed for signature in rule.signatures()]
        return cls.of(signatures, [rule.label for rule in rules if rule.symmetric])

    @classmethod
    def of(cls, signatures: Iterable[Signature], symmetric: Iterable[str] = ()) -> Self:
        joins: dict[str, set[tuple[str, str]]] = {}
        for label, head, tail in signatures:
            joins.setdefault(label, set()).add((head, tail))
        frozen = {label: frozenset(pairs) for label, pairs in joins.items()}
        return cls(frozen, frozenset(symmetric))

    @classmethod
    def seen_in_training(cls, signatures: Collection[Signature]) -> Self:
        """Make the schema of `strict_types`, in which an unknown type can be any argument."""
        labels = {label for label, _, _ in signatures}
        open_ends = [(x, *ends) for x in labels for ends in [(UNKNOWN, ANY), (ANY, UNKNOWN)]]
        return cls.of([*signatures, *open_ends])

    def __or__(self, other: "Schema") -> "Schema":
        """Combine two schemas. Where both have a rule for a label, the second one's holds."""
        return Schema({**self.joins, **other.joins}, self.symmetric | other.symmetric)

    @property
    def signatures(self) -> list[Signature]:
        return [(label, *pair) for label, pairs in self.joins.items() for pair in sorted(pairs)]

    @property
    def entity_types(self) -> set[str]:
        named = {name for pairs in self.joins.values() for pair in pairs for name in pair}
        return named - {ANY, UNKNOWN}

    def allows(self, label: str, head: str, tail: str, known_types: Collection[str]) -> bool:
        """Tell whether a label may join two types, in a model that was trained on `known_types`."""
        if label not in self.joins:
            return True
        heads, tails = ([x, ANY] if x in known_types else [x, ANY, UNKNOWN] for x in (head, tail))
        pairs = list(product(heads, tails))
        if label in self.symmetric:
            pairs += product(tails, heads)
        return not self.joins[label].isdisjoint(pairs)


def _parse_rule(rule: Any) -> Rule:
    try:
        return Rule.model_validate(rule)
    except ValidationError as error:
        first = error.errors()[0]
        raise RbertError(
            f"The schema's rule {rule} has a fault in {first['loc'][:1]}: {first['msg']}. "
            f"Write the schema as {_EXAMPLE}."
        ) from None


def write_schema(signatures: Iterable[Signature]) -> Written:
    """Describe the head and tail types that each label has, as a config would."""
    rules = {
        label: {"head": sorted({h for h, _ in pairs}), "tail": sorted({t for _, t in pairs})}
        for label, pairs in sorted(Schema.of(signatures).joins.items())
    }
    if all(map(SECTION_NAME.fullmatch, rules)):
        return rules
    return [{"label": label, **rule} for label, rule in rules.items()]
