"""Folders in the cache that are built once, however many runs ask at the same time."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from fsl_core.console import note
from fsl_core.files import atomic, cache_folder

QUIET_WAIT_SECONDS = 2


def built_once(
    kind: str,
    key: str,
    fill: Callable[[Path], None],
    is_whole: Callable[[Path], bool] = Path.exists,
) -> Path:
    """The cache's folder `kind/key`. If it isn't whole, `fill` is first given an empty one."""
    folder = cache_folder(kind) / key
    if is_whole(folder):
        return folder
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
    return folder
