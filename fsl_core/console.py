"""Notes and warnings, which go through the logger `fsl_core`, and progress bars.

All are shown on standard error, which leaves the output to results.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from fsl_core.errors import printable

LOG_LINE_SECONDS = 20
SECONDS_TO_ESTIMATE = 5
"""Work is timed for so long, leaving out its first item, which pays for starting."""
LONG_SECONDS, VERY_LONG_SECONDS = 600, 7200

IS_FOLLOWER = os.environ.get("RANK", "0") != "0" and {"WORLD_SIZE", "MASTER_ADDR"} <= {*os.environ}
"""Under `torchrun` the first process speaks for all, except for their own errors."""

stderr = Console(
    stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True, quiet=IS_FOLLOWER
)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TimeRemainingColumn(),
    TextColumn("left  {task.fields[status]}", markup=False),
    console=stderr,
    transient=True,
    redirect_stdout=False,
)


class _Handler(logging.Handler):
    """Prints above any progress bar, unless the program's own logging already prints there."""

    LABELS = {logging.WARNING: ("warning: ", "yellow"), logging.ERROR: ("error: ", "bold red")}

    def emit(self, record: logging.LogRecord) -> None:
        streams = [getattr(each, "stream", None) for each in logging.root.handlers]
        if not (logger.propagate and sys.stderr in streams):
            stderr.quiet &= record.levelno < logging.ERROR
            stderr.print(Text.assemble(self.LABELS.get(record.levelno, ""), record.getMessage()))


logger = logging.getLogger("fsl_core")
logger.addHandler(_Handler())
logger.setLevel(logger.level or logging.INFO)


def note(message: str) -> None:
    """Tell the user what is being done.

    Args:
        message: It goes to the logger `fsl_core`, at the level INFO.
    """
    logger.info(printable(message, keep="\n"))


def warn(message: str) -> None:
    """Warn the user.

    Args:
        message: It goes to the logger `fsl_core`, at the level WARNING.
    """
    logger.warning(printable(message))


def error(message: str) -> None:
    """Report a failure, at the level ERROR."""
    logger.error(printable(message, keep="\n"))


@dataclass
class _Estimate:
    description: str
    total: int
    advice: str
    first: tuple[int, float] | None = None
    given: bool = False

    def update(self, count: int, now: float) -> float | None:
        """The seconds left. The first step doesn't count, since it may compile or load."""
        start, started = self.first = self.first or (count, now)
        if count == start:
            return None
        left = (now - started) / (count - start) * (self.total - count)
        if not self.given and now - started >= SECONDS_TO_ESTIMATE:
            self.given, advice = True, self.advice if left > VERY_LONG_SECONDS else ""
            if left > LONG_SECONDS:
                about = f"this will take about {_duration(left)}. {advice}"
                note(f"{self.description}: {about}".rstrip())
        return left


def _duration(seconds: float) -> str:
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit = next(unit for unit, size in units.items() if seconds > 2 * size)
    return f"{seconds / units[unit]:.0f} {unit}"


@contextmanager
def progress(
    description: str, total: int, done: int = 0, advice: str = ""
) -> Iterator[Callable[..., None]]:
    """Show a bar with the time left, or a line now and then in a log. Bars may nest.

    Args:
        description: What is being done.
        total: How many items there are.
        done: How many were done before, as when a run is resumed.
        advice: Long work is announced with its time, and very long work with this too.

    Yields:
        `advance(amount=1, status=None)`, to call as items are done.
    """
    task = _bars.add_task(description, total=total, completed=done, status="")
    last_line = time.monotonic()
    count, shown, estimate = done, "", _Estimate(description, total, advice)

    def advance(amount: int = 1, status: str | None = None) -> None:
        nonlocal count, shown, last_line
        count, shown, now = count + amount, status or shown, time.monotonic()
        _bars.update(task, completed=count, status=shown)
        left = estimate.update(count, now)
        if not stderr.is_terminal and now - last_line > LOG_LINE_SECONDS and left is not None:
            time_left = timedelta(seconds=round(left))
            note(f"{description}: {count}/{total}, {time_left} left  {shown}".rstrip())
            last_line = now

    if stderr.is_terminal and logger.isEnabledFor(logging.INFO):
        _bars.start()
    try:
        yield advance
    finally:
        _bars.remove_task(task)
        if stderr.is_terminal and not _bars.tasks:
            _bars.stop()
