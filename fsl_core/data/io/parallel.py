"""Ordered work on every core, with little of it in memory at once."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

from fsl_core.errors import UserError

T = TypeVar("T")
R = TypeVar("R")


def worker_count() -> int:
    """`FSL_WORKERS`, or else the cores that this process may use."""
    if given := os.environ.get("FSL_WORKERS"):
        if not given.isdecimal() or int(given) < 1:
            raise UserError(f"FSL_WORKERS is {given}, but it should be a whole number from 1.")
        return int(given)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parallel_map(
    function: Callable[[T], R], items: Iterable[T], workers: int, processes: bool
) -> Iterator[R]:
    """Like `map`. `processes` escape the interpreter's lock, but take a moment to start."""
    if workers == 1:
        yield from map(function, items)
        return
    pool = _pool(workers, processes)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(workers: int, processes: bool) -> Executor:
    """Only forked processes will do: spawned ones would import torch, and the user's script."""
    if processes and sys.platform == "linux" and not multiprocessing.current_process().daemon:
        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), follow_parent)
    return ThreadPoolExecutor(workers)


def follow_parent() -> None:
    """Make a worker process leave interrupts to its parent, and end with it.

    An orphan would keep its file locks.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
