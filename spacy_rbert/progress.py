"""Showing how long a slow step has left, in a terminal and in a log."""

import sys
import time
from types import TracebackType
from typing import Self

from tqdm import tqdm

FIRST_REPORT = 15
LONGEST_SILENCE = 300
"""A log gets a line after `FIRST_REPORT` seconds, and then at intervals that double up to this."""


class Progress:
    """A bar in a terminal. Elsewhere, a line now and then."""

    def __init__(self, title: str, total: float, done: float = 0) -> None:
        self._title, self._total, self._done = title, total, done
        self._start: tuple[float, float] | None = None
        """When the first piece of work ended, and how much was done then. That piece includes the
        setting up, so it says nothing of the pace."""
        self._interval = self._next_report = FIRST_REPORT
        shown = "{desc}: {percentage:3.0f}%|{bar}|{postfix}"
        self._bar = tqdm(
            desc=title, total=total, initial=done, bar_format=shown, leave=False, disable=None
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        self._bar.close()

    def advance(self, work: float) -> None:
        work = min(work, self._total - self._done)
        self._done += work
        started, before = self._start = self._start or (time.monotonic(), self._done)
        if self._done > before:
            elapsed = time.monotonic() - started
            self._report(elapsed, elapsed * (self._total - self._done) / (self._done - before))
        self._bar.update(work)

    def _report(self, elapsed: float, left: float) -> None:
        estimate = f"about {duration(left)} left"
        if not self._bar.disable:
            self._bar.set_postfix_str(estimate, refresh=False)
        elif elapsed >= self._next_report:
            line = f"{self._title}: {self._done / self._total:.0%} done, {estimate}"
            print(line, file=sys.stderr, flush=True)
            self._interval = min(2 * self._interval, LONGEST_SILENCE)
            self._next_report = round(elapsed) + self._interval


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"
