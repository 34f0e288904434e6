"""Tables and summaries for the terminal. Users' text is never read as markup or escape codes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..candidates import OVERLAPPING_KEY
from ..formats.account import Account

SHOWN = 5
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")

output = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
errors = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def visible(value: object) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(value))


def say(line: str = "") -> None:
    output.print(visible(line))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table, with floats as percentages."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for i, name in enumerate(header):
        numeric = bool(rows) and isinstance(rows[0][i], int | float)
        table.add_column(visible(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(f"{100 * x:.2f}" if isinstance(x, float) else visible(x) for x in row))
    output.print(f"\n{visible(title)}", style="bold")
    output.print(table, soft_wrap=False)


def print_account(title: str, account: Account, everything: bool = False) -> None:
    tallies = {"Records": account.records, "Entities": account.entities}
    print_table(
        f"{title} ({', '.join(sorted(account.formats))})",
        ["", "Read", "Kept", "Merged as duplicates", "No relation", "Left out"],
        [
            [name, t.read, t.kept, t.merged, t.negative, t.left_out]
            for name, t in (tallies | {"Relations": account.relations}).items()
        ],
    )
    if account.negative_labels:
        labels = ", ".join(f"{label} ({n})" for label, n in account.negative_labels.most_common())
        say(f'Read as "no relation": {labels}')
    if account.overlapping:
        say(f'Entities overlap in {account.overlapping} documents: see spans["{OVERLAPPING_KEY}"].')
    groups = defaultdict(list)
    for remark in account.remarks:
        groups[remark[:3]].append(remark)
    for (action, kind, reason), remarks in groups.items():
        say(f"{action.capitalize()}, {kind} ({len(remarks)}): {reason}")
        for remark in remarks if everything else remarks[:SHOWN]:
            say(f"  {remark.place}" + (f": {remark.detail[:200]}" if remark.detail else ""))
        if len(remarks) > SHOWN and not everything:
            say(f"  and {len(remarks) - SHOWN} more, which `convert --verbose` lists")
