"""The cache's own books: which entries fsl made, and which ones running processes use.

An entry is a path `FSL_CACHE/<kind>/<name>`. The books are in `FSL_CACHE/.fsl-ledger`.
"""

import atexit
import contextlib
import functools
import os
import uuid
from pathlib import Path

from filelock import BaseFileLock, FileLock

FOLDER = ".fsl-ledger"


def record_path(entry: Path) -> Path:
    """Return the file that proves that fsl made a cache entry."""
    return entry.parents[1] / FOLDER / "made" / entry.parent.name / entry.name


def record(entry: Path) -> None:
    """Record that a cache entry is fsl's own, and so may be pruned."""
    path = record_path(entry)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch()


def recorded(root: Path) -> set[Path]:
    """Return the recorded entries of the cache at `root`, whether or not they exist."""
    return {root / path.parent.name / path.name for path in (root / FOLDER).glob("made/*/*")}


def lock(root: Path) -> BaseFileLock:
    """Return the lock under which entries are leased and removed, so that the two never cross."""
    (root / FOLDER / "leases").mkdir(parents=True, exist_ok=True)
    return FileLock(root / FOLDER / "ledger.lock")


def lease(entry: Path) -> None:
    """Record a cache entry, and keep other processes from pruning it while this one lives."""
    root = entry.parents[1]
    with lock(root):
        record(entry)
        with _own_lease(root, os.getpid())[0].open("a", encoding="utf-8") as file:
            file.write(f"{entry.parent.name}/{entry.name}\n")


def leased_by_others(root: Path) -> set[Path]:
    """Return the entries that other running processes use. Call it under `lock`."""
    leased: set[Path] = set()
    for path in (root / FOLDER / "leases").glob("*.txt"):
        if path.name.startswith(_lease_name(os.getpid())):
            continue
        try:
            with FileLock(path.with_suffix(".lock"), timeout=0):
                pass
        except OSError:  # the lock is held, or is another user's
            with contextlib.suppress(FileNotFoundError):  # its process has just ended
                leased.update(root / line for line in path.read_text("utf-8").splitlines())
        else:
            _remove_lease(path)
    return leased


@functools.cache
def _lease_name(pid: int) -> str:
    """Random, since machines that share a cache have the same process ids."""
    return uuid.uuid4().hex


@functools.cache
def _own_lease(root: Path, pid: int) -> tuple[Path, BaseFileLock]:
    """This process's list of entries, and a lock that the system frees however the process ends."""
    path = root / FOLDER / "leases" / f"{_lease_name(pid)}.txt"
    held = FileLock(path.with_suffix(".lock"), thread_local=False)
    held.acquire()

    @atexit.register
    def give_up() -> None:
        if os.getpid() == pid:
            held.release()
            _remove_lease(path)

    return path, held


def _remove_lease(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink(missing_ok=True)
        path.with_suffix(".lock").unlink(missing_ok=True)
