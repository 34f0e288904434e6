"""A schema file: for each label, the types that it joins and sentences that say it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from string import Formatter
from typing import Any

import yaml
from pydantic import ValidationError

from ..doc.names import same_kind
from ..doc.schema import ANY, Rule
from ..errors import RbertError, require
from .input_file import on_disk

_EXAMPLE = 'WORKS_FOR: {head: PERSON, tail: ORG, says: "{head} works for {tail}."}'


@dataclass(frozen=True)
class Description:
    place: str
    """The file and line."""
    label: str
    heads: tuple[str, ...]
    tails: tuple[str, ...]
    symmetric: bool
    says: tuple[str, ...]
    type_places: Mapping[str, str]

    @property
    def rule(self) -> Rule:
        heads, tails = list(self.heads), list(self.tails)
        return Rule(label=self.label, head=heads, tail=tails, symmetric=self.symmetric)

    def with_types(self, known: Collection[str]) -> "Description":
        """Call the types as the entities have them. One that they lack is an error."""

        def renamed(name: str) -> str:
            own = name if name == ANY else same_kind(name, known)
            require(
                own,
                f"{self.type_places.get(name, self.place)}: no entity has the type {name!r}. "
                f"Choose from {sorted(known)}, or give --ner a recogniser that finds it.",
            )
            return str(own)

        heads, tails = (tuple(dict.fromkeys(map(renamed, x))) for x in (self.heads, self.tails))
        return replace(self, heads=heads, tails=tails)


def read_descriptions(path: Path) -> list[Description]:
    require(path.is_file(), f"{path} does not exist. Check the path.")
    try:
        # Nodes know their lines, and a label such as NO stays a string.
        root = yaml.compose(on_disk(path).read_text(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        raise RbertError(
            f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML "
            f"({getattr(error, 'problem', error)}). Indent with spaces, and put sentences in "
            f"quotes, as in {_EXAMPLE}"
        ) from None
    require(
        isinstance(root, yaml.MappingNode) and root.value,
        f"{path}, line 1: write a label on each line, as in {_EXAMPLE}",
    )
    found: dict[str, Description] = {}
    for key, node in root.value:
        own = _description(path, key, node)
        require(
            own.label not in found,
            f"{own.place}: {own.label} is there twice. Give it lists of types or sentences.",
        )
        found[own.label] = own
    silent = [own for own in found.values() if not own.says]
    if 0 < len(silent) < len(found):
        raise RbertError(f"{silent[0].place}: {silent[0].label} needs `says`, as in {_EXAMPLE}")
    return list(found.values())


def _description(path: Path, key: Any, node: Any) -> Description:
    def place(part: Any) -> str:
        return f"{path}, line {part.start_mark.line + 1}"

    is_rule = isinstance(key, yaml.ScalarNode) and isinstance(node, yaml.MappingNode)
    require(is_rule and key.value.strip(), f"{place(key)}: write each label as in {_EXAMPLE}")
    fields = {str(name.value).strip().lower(): value for name, value in node.value}
    require(len(fields) == len(node.value), f"{place(key)}: a field is there twice. Make a list.")
    items = {
        name: value.value if isinstance(value, yaml.SequenceNode) else [value]
        for name, value in fields.items()
    }
    values: dict[str, Any] = {name: [item.value for item in own] for name, own in items.items()}
    if "symmetric" in fields:
        values["symmetric"] = fields["symmetric"].value
    try:
        rule = Rule.model_validate({**values, "label": key.value.strip()})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise RbertError(
            f"{place(fields[name])}: cannot read `{name}`. A label has head, tail, symmetric and "
            f"says, with its sentences in quotes, as in {_EXAMPLE}"
        ) from None
    for sentence in items.get("says", ()):
        _check_placeholders(place(sentence), sentence.value)
    heads, tails = (tuple(values.get(name, [ANY])) for name in ("head", "tail"))
    require(heads and tails, f"{place(key)}: a list of types is empty. Name one, or write '*'.")
    places = {x.value: place(x) for name in ("head", "tail") for x in items.get(name, ())}
    says = tuple(values.get("says", ()))
    return Description(place(key), rule.label, heads, tails, rule.symmetric, says, places)


def _check_placeholders(place: str, sentence: str) -> None:
    try:
        parts = list(Formatter().parse(sentence))
    except ValueError:
        raise RbertError(f"{place}: a brace in {sentence!r} has no partner. Add it.") from None
    used = {(name, spec, conversion) for _, name, spec, conversion in parts if name is not None}
    require(
        used == {("head", "", None), ("tail", "", None)},
        f"{place}: {sentence!r} needs the placeholders {{head}} and {{tail}}, and no others.",
    )
