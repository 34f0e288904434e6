"""Self-contained HTML pages. The templates escape everything but drawings."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..files import write_text


@cache
def _environment() -> Environment:
    loader = PackageLoader("spacy_rbert", "evaluation")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def make_page(template: str, path: str | Path | None, **values: Any) -> str:
    page = _environment().get_template(template).render(**values)
    if path is not None:
        write_text(Path(path), page)
    return page
