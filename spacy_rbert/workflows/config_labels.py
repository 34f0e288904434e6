"""Writing labels into a config, where `$` starts a variable.

The config's own escape, `$$`, does not last: each time spaCy saves a config and loads it again,
every `$` is doubled. So a label with a `$` is stored without one, and a function restores it.
"""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from spacy.util import registry

_FUNCTION = "spacy_rbert.Labels.v1"


@registry.misc(_FUNCTION)
def build_labels(escaped: list[str]) -> list[str]:
    """List labels that are written with `%24` for `$`, and `%25` for `%`."""
    return [unquote(label) for label in escaped]


def labels_setting(labels: Sequence[str]) -> Any:
    """Give the config value that stands for a list of labels."""
    if not any("$" in label for label in labels):
        return list(labels)
    escaped = [label.replace("%", "%25").replace("$", "%24") for label in labels]
    return {"@misc": _FUNCTION, "escaped": escaped}
