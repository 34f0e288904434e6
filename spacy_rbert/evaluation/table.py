"""A table that both the terminal and a page can show."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


def cell(value: object) -> str:
    """Write a value, with a float as a percentage."""
    return f"{100 * value:.2f}" if isinstance(value, float) else str(value)
