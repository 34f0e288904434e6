"""A user's project.yml: the repository's own, without the benchmarks."""

import re
from pathlib import Path
from typing import Any

import yaml

from .configs import TEMPLATE

_WORKFLOWS = ["train", "cross-validate", "distill", "adapt"]
_COMMANDS = ["inspect", "package"]
_PRETRAINING_DATA = "assets/redocred/"


def write_project_file(path: Path, corpus: str, config: str, entry: dict[str, Any] | None) -> None:
    """entry: What `vars.corpora` says of the corpus. None makes the starter project, which alone
    can `pretrain`."""
    text = (TEMPLATE / "project.yml").read_text(encoding="utf-8")
    project = yaml.safe_load(text)
    corpora, assets = project["vars"]["corpora"], project.pop("assets")
    if entry is None:
        corpora = {name: corpora[name] for name in (corpus, "general")}
        project["assets"] = [x for x in assets if x["dest"].startswith(_PRETRAINING_DATA)]
    else:
        corpora = {corpus: entry}
    project["vars"].update(corpus=corpus, config=config, corpora=corpora)
    names = _WORKFLOWS + ["pretrain"] * (entry is None)
    project["workflows"] = {name: project["workflows"][name] for name in names}
    used = {*_COMMANDS, *(name for own in project["workflows"].values() for name in own)}
    project["commands"] = [own for own in project.pop("commands") if own["name"] in used]
    written = yaml.safe_dump(project, sort_keys=False, allow_unicode=True, width=100)
    for comment, name in re.findall(r"^((?:  #.*\n)+)  (\w+):", text, re.MULTILINE):
        written = written.replace(f"\n  {name}:", f"\n{comment}  {name}:", 1)
    path.write_text(written, encoding="utf-8")
