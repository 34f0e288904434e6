"""Tables and summaries for the terminal. Users' text is never read as markup or escape codes."""

import re
from collections import defaultdict

import rich.box
import rich.table
from rich.cells import cell_len, set_cell_size
from rich.console import Console

from ..doc.entities import OVERLAPPING_KEY
from ..evaluation.table import Table, cell
from ..io.formats.account import Account
from ..io.formats.near_duplicates import Overlap

SHOWN = 5
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")

output = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
errors = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def visible(value: object) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(value))


def say(line: str = "") -> None:
    output.print(visible(line))


def print_table(table: Table) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for i, name in enumerate(table.header):
        numeric = bool(table.rows) and isinstance(table.rows[0][i], int | float)
        shown.add_column(visible(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*(visible(cell(value)) for value in row))
    output.print(f"\n{visible(table.title)}", style="bold")
    output.print(shown, soft_wrap=False)


def print_matrix(table: Table) -> None:
    """Print a confusion matrix with its labels' numbers as the column names, so that it fits."""
    numbers = {row[0]: str(number) for number, row in enumerate(table.rows[:-1], 1)}
    rows = [[f"{numbers.get(row[0], ''):>2} {row[0]}", *row[1:]] for row in table.rows]
    rows = [[value or "." for value in row] for row in rows]
    header = [numbers.get(name, name) for name in table.header]
    widths = [max(cell_len(visible(row[i])) for row in [header, *rows]) for i in range(len(header))]
    output.print(f"\n{visible(table.title)}", style="bold")
    for name, *counts in header, *rows:
        cells = (f"{count:>{width}}" for count, width in zip(counts, widths[1:], strict=True))
        say(" ".join([set_cell_size(visible(name), widths[0]), *cells]))


def print_account(title: str, account: Account, everything: bool = False) -> None:
    tallies = account.records, account.entities, account.relations
    rows = [
        [name, tally.read, tally.kept, tally.merged, tally.negative, tally.left_out]
        for name, tally in zip(("Records", "Entities", "Relations"), tallies, strict=True)
    ]
    header = ["", "Read", "Kept", "Merged as duplicates", "No relation", "Left out"]
    print_table(Table(f"{title} ({', '.join(sorted(account.formats))})", header, rows))
    if account.negative_labels:
        labels = ", ".join(f"{label} ({n})" for label, n in account.negative_labels.most_common())
        say(f'Read as "no relation": {labels}')
    if account.overlapping:
        say(f'Entities overlap in {account.overlapping} documents: see spans["{OVERLAPPING_KEY}"].')
    if account.entities_only:
        say(f"{account.entities_only} documents have entities only. Their pairs are not negatives.")
    groups = defaultdict(list)
    for remark in account.remarks:
        groups[remark[:3]].append(remark)
    for (action, kind, reason), remarks in groups.items():
        say(f"{action.capitalize()}, {kind} ({len(remarks)}): {reason}")
        for remark in remarks if everything else remarks[:SHOWN]:
            say(f"  {remark.place}" + (f": {remark.detail[:200]}" if remark.detail else ""))
        if len(remarks) > SHOWN and not everything:
            say(f"  and {len(remarks) - SHOWN} more, which `convert --verbose` lists")


def print_overlaps(overlaps: dict[tuple[str, str], Overlap]) -> None:
    for (name, other), (same, similar) in overlaps.items():
        say(
            f"Overlap: {len(same)} {name} texts are also in {other}, and {len(similar)} more have "
            "a near-duplicate there. That flatters the scores."
        )
        for text in [*same, *similar][:SHOWN]:
            say(f"  {text[:100]}")
