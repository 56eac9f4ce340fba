"""Saying why a data file can't be read."""

import contextlib
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from fsl_core.data.io.opening import start_of
from fsl_core.errors import UserError

DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)
"""The exceptions that a damaged archive raises."""
DAMAGED = "it is damaged or cut short. Get it again"
WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|html|head|body)", re.I
)


def impostor(path: Path) -> str | None:
    """Say what a failed download has left in place of a data file.

    Args:
        path: The file, which needn't exist.

    Returns:
        A sentence if it is a web page, a Git LFS pointer or empty, and else None.
    """
    if WEB_PAGE.match(start := start_of(path)):
        return "this is a web page, not the data. Download it again, in a browser."
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the data. Run `git lfs pull`."
    if path.is_file() and path.stat().st_size == 0:
        return "the file is empty."
    return None


def unreadable(path: Path, error: object) -> UserError:
    """Make the error to raise for a file that can't be read.

    Args:
        path: The file.
        error: An exception or a text. It is the cause given, unless `impostor` knows a better one.

    Returns:
        An error that names the file and the cause.

    Example:
        >>> from pathlib import Path
        >>> print(unreadable(Path("labels.csv"), "it has no header"))
        can't read labels.csv: it has no header.
    """
    cause = impostor(path) or f"{str(getattr(error, 'strerror', None) or error).rstrip('.')}."
    return UserError(f"can't read {path}: {cause}")


@contextlib.contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turn whatever goes wrong in a block that parses a file into a `UserError` that names it.

    Args:
        path: The file.
        damage: Exceptions besides `DAMAGE` that mean that it is damaged, and say little more.
    """
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # parsers raise many kinds
        raise unreadable(path, DAMAGED if isinstance(error, DAMAGE + damage) else error) from error
