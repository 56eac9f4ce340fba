"""Taking turns with other runs at work that only one of them need do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fsl_core.console import note

QUIET_WAIT_SECONDS = 2


@contextmanager
def take_turn(lock_file: Path, doing: str) -> Iterator[None]:
    """Hold the lock. A wait may last hours, so say what the run that has it is `doing`."""
    lock = FileLock(lock_file)
    try:
        held = lock.acquire(QUIET_WAIT_SECONDS)
    except Timeout:
        note(f"waiting for another run, which is {doing}")
        held = lock.acquire()
    with held:
        yield
