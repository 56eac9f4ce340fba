"""The cache: what is kept there, its size limit, and going on without it."""

import atexit
import contextlib
import errno
import functools
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsl_core.console import note, warn
from fsl_core.data.io import ledger
from fsl_core.errors import UserError
from fsl_core.files import atomic, cache_root
from fsl_core.locks import take_turn

KINDS = ("archives", "downloads", "features", "indexes", "photos", "stores", "trunks")
"""The cache's folders. A user's files may lie there too: only what the ledger has is deleted."""
USUAL_LIMIT_GB = 50
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
PARTIAL = re.compile(r"^\.partial-\d+-")
"""What `atomic` puts before an entry's name while it writes it."""
DISCARDED = ".pruned-by-fsl-"
"""An entry is renamed so before it is deleted, so that half of one is never found by its name."""

_in_use: set[Path] = set()


@dataclass(frozen=True)
class Entry:
    """A file or folder that fsl made in the cache, with its bytes and the time of its last use."""

    path: Path
    size: int
    used: float


def cached(kind: str, name: str) -> Path:
    """Take a cache entry into use, so that no other process prunes it while this one lives.

    Args:
        kind: One of `KINDS`.
        name: The entry's name, which has a hash of all that its content depends on.

    Returns:
        Where the entry is, or is to be written.
    """
    path = cache_root().absolute() / kind / name
    with contextlib.suppress(OSError):  # the cache may be read-only, or the entry not yet written
        if path not in _in_use or not ledger.record_path(path).exists():
            _in_use.add(path)
            ledger.lease(path)
            os.utime(path)
    return path


def built_once(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """Find a folder in the cache, or build it. However many runs ask at once, one builds it.

    Args:
        kind: One of `KINDS`.
        key: A hash of all that the folder's content depends on.
        fill: Writes the content into the empty folder that it is given.

    Returns:
        The folder. One that has lost any of what `fill` wrote is built again.

    Raises:
        OSError: The cache can't take it.
    """
    if _is_whole(folder := cached(kind, key)):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with take_turn(folder.with_suffix(".lock"), f"writing {folder}"):
        if not _is_whole(folder):
            for leftover in (folder, *folder.parent.glob(f".partial-*-{key}")):
                if leftover.exists():
                    _delete(_discard(leftover))
            with atomic(folder) as partial:
                partial.mkdir()
                fill(partial)
                ledger.record_path(folder).write_text(str(_measure(partial)))
    keep_within_limit()
    return folder


def cached_index(key: str, scan: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """Keep the index of a large data set in the cache, so that its files are scanned once.

    Args:
        key: A hash of all that the index depends on, such as each file's `file_stamp`.
        scan: Makes the index: an array, which may be structured but holds no Python objects.

    Returns:
        What `scan` returns, or once returned.
    """
    scan = functools.cache(scan)

    def fill(folder: Path) -> None:
        with (folder / "index.npy").open("wb") as file:
            np.save(file, scan(), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())

    try:
        return np.asarray(np.load(built_once("indexes", key, fill) / "index.npy"))
    except OSError as error:
        go_without(error)
        return scan()


def _is_whole(folder: Path) -> bool:
    try:
        return folder.is_dir() and _measure(folder) >= int(ledger.record_path(folder).read_text())
    except (OSError, ValueError):
        return False


def _measure(folder: Path) -> int:
    """Its files' bytes, and one for each file. Hidden ones don't count: file browsers add them."""
    files = (Path(home, name) for home, _, names in os.walk(folder) for name in names)
    return sum(1 + path.stat().st_size for path in files if path.name[0] != ".")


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
    """Make a folder that stands in for the cache, for as long as this process lasts."""
    folder = Path(tempfile.mkdtemp(prefix="fsl-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def limit() -> int:
    """Return the cache's limit in bytes, from `FSL_CACHE_GB`."""
    given = os.environ.get("FSL_CACHE_GB") or str(USUAL_LIMIT_GB)
    if not given.replace(".", "", 1).isdecimal():
        raise UserError(f"FSL_CACHE_GB is {given}, but it should be a number, such as 20.")
    return int(float(given) * 1e9)


def entries() -> list[Entry]:
    """List what fsl made in the cache, the least recently used first."""
    found = []
    for path in _own_paths(cache_root().absolute()):
        with contextlib.suppress(OSError):  # another run may just have pruned it
            files = [each.lstat() for each in (path, *path.rglob("*")) if not each.is_dir()]
            size = sum(min(f.st_size, 512 * getattr(f, "st_blocks", f.st_size)) for f in files)
            used = 0 if path.name.startswith(DISCARDED) else path.stat().st_mtime
            found.append(Entry(path, size, used))
    return sorted(found, key=lambda entry: entry.used)


def prune(max_bytes: int, spared: frozenset[Path] = frozenset()) -> int:
    """Delete the cache's least recently used entries, but none that another process is using.

    Args:
        max_bytes: How much may be left.
        spared: Further entries to keep.

    Returns:
        The bytes freed.
    """
    if not (every := entries()):
        return 0
    root, excess = cache_root().absolute(), sum(entry.size for entry in every) - max_bytes
    discarded, freed = [], 0
    with contextlib.suppress(OSError), ledger.lock(root):
        kept = spared | ledger.leased_by_others(root)
        for entry in every:
            is_due = freed < excess or entry.path.name.startswith(DISCARDED)
            if is_due and _final_path(entry.path) not in kept:
                with contextlib.suppress(OSError):
                    discarded.append(_discard(entry.path))
                    freed += entry.size
        for gone in ledger.recorded(root) - kept - set(map(_final_path, _own_paths(root))):
            ledger.record_path(gone).unlink()
    for path in discarded:  # this is slow, so other processes don't wait for it
        _delete(path)
    return freed


def keep_within_limit() -> None:
    """Prune the cache to `FSL_CACHE_GB`, sparing what any running process uses."""
    if freed := prune(limit(), frozenset(_in_use)):
        note(f"pruned {freed / 1e6:,.0f} MB of the cache, to keep it within FSL_CACHE_GB")


def _own_paths(root: Path) -> Iterator[Path]:
    recorded = ledger.recorded(root)
    for kind in KINDS:
        for path in (root / kind).glob("*"):
            if path.name.startswith(DISCARDED) or _final_path(path) in recorded:
                yield path


def _final_path(path: Path) -> Path:
    return path.parent / PARTIAL.sub("", path.name)


def _discard(path: Path) -> Path:
    return path.rename(path.with_name(f"{DISCARDED}{uuid.uuid4().hex}"))


def _delete(path: Path) -> None:
    """What can't be deleted now is left for the next prune."""
    with contextlib.suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
