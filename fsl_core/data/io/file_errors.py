"""Saying why a data file can't be read."""

import re
from pathlib import Path

from fsl_core.errors import UserError

WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|html|head|body)", re.I
)


def is_web_page(path: Path) -> bool:
    return bool(WEB_PAGE.match(start_of(path)))


def impostor(path: Path) -> str | None:
    """What a failed download has left in place of the data, if that is what `path` is."""
    if is_web_page(path):
        return "this is a web page, not the data. Download it again, in a browser."
    if start_of(path).startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the data. Run `git lfs pull`."
    if path.is_file() and path.stat().st_size == 0:
        return "the file is empty."
    return None


def unreadable(path: Path, error: object) -> UserError:
    """The error to raise for a file that failed to open, with its likely cause."""
    cause = impostor(path) or f"{str(getattr(error, 'strerror', None) or error).rstrip('.')}."
    return UserError(f"can't read {path}: {cause}")


def start_of(path: Path) -> bytes:
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            return b""
        with path.open("rb") as file:
            return file.read(1024)
    except OSError:
        return b""
