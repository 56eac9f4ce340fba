"""Files that are never seen half written, versioned JSON, and the cache folder."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fsl_core.errors import UserError


def cache_root() -> Path:
    """`FSL_CACHE`, which defaults to the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "fsl"
    return Path(os.environ.get("FSL_CACHE") or default).expanduser()


def cache_folder(name: str) -> Path:
    """The cache's folder `name`, which is made if need be."""
    (folder := cache_root() / name).mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path. The file or folder written there becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        if partial.is_dir() and path.is_dir():  # Windows won't replace even an empty folder
            path.rmdir()
        partial.replace(path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def refuse_existing(path: Path) -> None:
    """Refuse a path that is taken, or can't be written. An empty folder is fine."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise UserError(f"{path} already exists. Choose a new name, or remove it.")
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if not parent.is_dir():
        raise UserError(f"can't make {path}: {parent} is a file.")
    if not os.access(parent, os.W_OK):
        raise UserError(f"can't make {path}: you may not write in {parent}.")


def is_leftover(path: Path) -> bool:
    """Whether it is a lock, or what `atomic` was writing when its process was killed."""
    return path.name.startswith((".lock", ".partial"))


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, "utf-8", "backslashreplace")  # a file's name may be no text


def write_json(path: Path, content: dict[str, Any], version: int) -> None:
    """Write a JSON file that is never seen half written.

    Args:
        path: The file. Its folder is made if need be.
        content: Plain values by name.
        version: The number of the file's format, which goes first, as `format`.
    """
    write_text(path, json.dumps({"format": version, **content}, indent=2) + "\n")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote.

    Args:
        path: The file.
        version: The newest format that the caller knows. A later one raises a `UserError`.

    Returns:
        The content, with its `format`.
    """
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        found = int(content["format"])
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(f"{path} is damaged, or wasn't written by fsl.") from error
    check_format(path, found, version)
    return content


def check_format(path: Path, found: object, newest: int) -> None:
    """Refuse a file in a format that this release doesn't know."""
    if not (isinstance(found, int) and 1 <= found <= newest):
        raise UserError(
            f"{path} has format {found}, and this release reads up to {newest}. Upgrade fsl."
        )


def digest(*parts: Any) -> str:
    """Hash some values, the same way in every process and release.

    Args:
        parts: Bytes, and values that JSON can hold.

    Returns:
        16 hexadecimal digits.

    Example:
        >>> digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
        True
    """
    sha = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        sha.update(len(data).to_bytes(8, "little"))
        sha.update(data)
    return sha.hexdigest()[:16]
