"""Progress, notes and warnings. All go to standard error, which leaves the output to results."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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

LOG_LINE_SECONDS = 20

IS_FOLLOWER = os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ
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


def note(message: str) -> None:
    stderr.print(message)


def warn(message: str) -> None:
    stderr.print(Text.assemble(("warning: ", "yellow"), message))


def error(message: str) -> None:
    stderr.quiet = False
    stderr.print(Text.assemble(("error: ", "bold red"), message))


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Show a bar with the time left, or a line now and then in a log. Bars may nest.

    Yields `advance(amount=1, status=None)`.
    """
    task = _bars.add_task(description, total=total, completed=done, status="")
    started = last_line = time.monotonic()
    count, shown = done, ""

    def advance(amount: int = 1, status: str | None = None) -> None:
        nonlocal count, shown, last_line
        count, shown, now = count + amount, status or shown, time.monotonic()
        _bars.update(task, completed=count, status=shown)
        if not stderr.is_terminal and now - last_line > LOG_LINE_SECONDS and count > done:
            left = timedelta(seconds=round((now - started) * (total - count) / (count - done)))
            note(f"{description}: {count}/{total}, {left} left  {shown}".rstrip())
            last_line = now

    if stderr.is_terminal:
        _bars.start()
    try:
        yield advance
    finally:
        _bars.remove_task(task)
        if stderr.is_terminal and not _bars.tasks:
            _bars.stop()
