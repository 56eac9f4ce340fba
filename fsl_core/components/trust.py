"""Which plugin files this user has agreed to run.

A model or a run that someone sent may hold any code. A file is trusted once it has been run here,
by the user's own recipe or with `--trust-code`, and for as long as it and its imports are the same.
"""

import atexit
import functools
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from platformdirs import user_data_path

from fsl_core.components.sources import source_files
from fsl_core.console import warn
from fsl_core.errors import UserError


def remember(sources: dict[str, bytes]) -> None:
    """Trust a plugin's files from now on, as `read_sources` gave them."""
    marker = _find_marker(sources)
    try:
        if not marker.exists():
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    except OSError as error:
        warn(f"can't write {marker.parent}: {error.strerror}. This run will need --trust-code.")


def copy_if_trusted(
    files: Sequence[Path], trust_code: bool, migrate: Callable[[bytes], bytes]
) -> list[Path]:
    """Check the plugin files of a stored folder, and copy them to where they can be imported.

    Only what was checked is copied, so nothing else in that folder, such as bytecode, can run.

    Args:
        files: The plugin files that a model or a run names.
        trust_code: Accept those that this user has never run.
        migrate: Brings a stored file's source up to date.

    Returns:
        The copy of each.
    """
    if missing := [file for file in files if not file.is_file()]:
        raise UserError(f"the plugin {missing[0]} doesn't exist.")
    sources = {file: read_sources(file) for file in files}
    strangers = [file for file in files if not _find_marker(sources[file]).exists()]
    if strangers and not trust_code:
        names = dict.fromkeys(str(f.parent / name) for f in strangers for name in sources[f])
        raise UserError(
            f"this needs to run Python code that you haven't run before: {', '.join(names)}. "
            "It could do anything that you can. Read it, and if you trust it, open its folder "
            "once with --trust-code, or trust_code=True."
        )
    homes: dict[Path, dict[str, bytes]] = {}
    for file, contents in sources.items():
        homes.setdefault(file.parent, {}).update({n: migrate(each) for n, each in contents.items()})
        remember(contents)
    return [_copy(frozenset(homes[file.parent].items())) / file.name for file in files]


def read_sources(file: Path) -> dict[str, bytes]:
    """Read a plugin file and those that it imports, by their paths from its folder."""
    return {f.relative_to(file.parent).as_posix(): f.read_bytes() for f in source_files(file)}


def _find_marker(sources: dict[str, bytes]) -> Path:
    """It is outside the cache, which may be shared with others, and is pruned."""
    hashes = [[name, hashlib.sha256(content).hexdigest()] for name, content in sources.items()]
    name = hashlib.sha256(json.dumps(hashes).encode()).hexdigest()
    return user_data_path("fsl", appauthor=False) / "trusted" / name


@functools.cache
def _copy(sources: frozenset[tuple[str, bytes]]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="fsl-plugins-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, content in sources:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
