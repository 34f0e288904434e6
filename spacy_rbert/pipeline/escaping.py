"""Writing labels into a config, where `$` starts a variable.

The config's own escape, `$$`, does not last: each time spaCy saves a config and loads it again,
every `$` is doubled. So a label with a `$` is stored without one, and a function restores it.
"""

import json
from typing import Any

from spacy.util import registry


@registry.misc("spacy_rbert.Escaped.v1")
def build_escaped(value: list[Any]) -> list[Any]:
    """Give a list in whose strings `%24` stood for `$`, and `%25` for `%`."""
    return json.loads(json.dumps(value).replace("%24", "$").replace("%25", "%"))


def read_setting(value: Any) -> Any:
    """Give the labels or the schema that a value of a config file stands for."""
    if isinstance(value, dict) and "@misc" in value:
        return build_escaped(value["value"])
    return json.loads(json.dumps(value).replace("$$", "$"))


def as_setting(value: Any) -> Any:
    """Give the config value that stands for a list of labels, or a schema."""
    text = json.dumps(value)
    if "$" not in text:
        return value
    if isinstance(value, dict):
        text = json.dumps([{"label": label, **rule} for label, rule in value.items()])
    escaped = json.loads(text.replace("%", "%25").replace("$", "%24"))
    return {"@misc": "spacy_rbert.Escaped.v1", "value": escaped}
