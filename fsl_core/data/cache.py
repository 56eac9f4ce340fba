"""The cache: what is kept there, its size limit, and going on without it."""

import atexit
import contextlib
import errno
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from fsl_core.console import note, warn
from fsl_core.errors import UserError
from fsl_core.files import atomic, cache_root

QUIET_WAIT_SECONDS = 2
KINDS = ("archives", "downloads", "features", "stores", "trunks")
"""The cache's folders. Nothing else under its root is ever deleted."""
USUAL_LIMIT_GB = 50
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_in_use: set[Path] = set()


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    used: float


def cached(kind: str, name: str) -> Path:
    """Where an entry is or would be. It counts as just used, and this process won't prune it."""
    path = cache_root() / kind / name
    if path not in _in_use:
        _in_use.add(path)
        with contextlib.suppress(OSError):
            os.utime(path)
    return path


def built_once(
    kind: str,
    key: str,
    fill: Callable[[Path], None],
    is_whole: Callable[[Path], bool] = os.path.exists,
) -> Path:
    """The cache's folder `kind/key`. If it isn't whole, `fill` is first given an empty one.

    However many runs ask at once, one builds it. A cache that can't take it raises an `OSError`.
    """
    folder = cached(kind, key)
    if is_whole(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        held = lock.acquire(QUIET_WAIT_SECONDS)
    except Timeout:
        note(f"waiting for another run, which is writing {folder}")
        held = lock.acquire()
    with held:
        if not is_whole(folder):
            for leftover in (folder, *folder.parent.glob(f".partial-*-{key}")):
                shutil.rmtree(leftover, ignore_errors=True)
            with atomic(folder) as partial:
                partial.mkdir()
                fill(partial)
    keep_within_limit()
    return folder


def go_without(error: OSError) -> None:
    """Warn, once, that the cache can't be written."""
    _warn_once(cache_root(), error.strerror or str(error))


@functools.cache
def _warn_once(root: Path, cause: str) -> None:
    warn(
        f"can't write to the cache {root}: {cause}. Going on without it, which is slower. "
        "`fsl cache prune` frees space, and FSL_CACHE names another folder."
    )


def scratch_folder() -> Path:
    """In place of the cache's, for as long as this process lasts."""
    folder = Path(tempfile.mkdtemp(prefix="fsl-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def limit() -> int:
    """In bytes, from `FSL_CACHE_GB`."""
    given = os.environ.get("FSL_CACHE_GB") or str(USUAL_LIMIT_GB)
    if not given.replace(".", "", 1).isdecimal():
        raise UserError(f"FSL_CACHE_GB is {given}, but it should be a number, such as 20.")
    return int(float(given) * 1e9)


def entries() -> list[Entry]:
    """Least recently used first."""
    found = []
    for path in (path for kind in KINDS for path in (cache_root() / kind).glob("*")):
        with contextlib.suppress(OSError):  # another run may just have pruned it
            if path.suffix != ".lock":
                files = [each.lstat() for each in (path, *path.rglob("*")) if not each.is_dir()]
                size = sum(min(f.st_size, 512 * getattr(f, "st_blocks", f.st_size)) for f in files)
                found.append(Entry(path, size, path.stat().st_mtime))
    return sorted(found, key=lambda entry: entry.used)


def prune(most: int, spared: frozenset[Path] = frozenset()) -> int:
    """Delete the least recently used until `most` bytes are left. Returns the bytes freed."""
    every, freed = entries(), 0
    excess = sum(entry.size for entry in every) - most
    for entry in (each for each in every if each.path not in spared):
        if freed >= excess:
            break
        key = entry.path.name.rpartition("-")[2]  # a partial one is held under its final name
        with contextlib.suppress(OSError), FileLock(entry.path.with_name(f"{key}.lock"), timeout=0):
            shutil.rmtree(entry.path) if entry.path.is_dir() else entry.path.unlink()
            freed += entry.size
    return freed


def keep_within_limit() -> None:
    if freed := prune(limit(), frozenset(_in_use)):
        note(f"pruned {freed / 1e6:,.0f} MB of the cache, to keep it within FSL_CACHE_GB")
