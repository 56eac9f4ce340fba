"""Text files, however they were saved."""

import codecs
from pathlib import Path

from fsl_core import warn
from fsl_core.data import impostor, unreadable


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or, with a warning, the Western encoding in which Excel saves."""
    try:
        content = path.read_bytes()
        if cause := impostor(path):
            raise ValueError(cause)
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return content.decode("utf-16")
        if b"\0" in content:
            raise ValueError("it isn't a text file. Save it as text or CSV, in UTF-8")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError:
            warn(f"{path} isn't UTF-8, so it is read as Windows-1252.")
            return content.decode("cp1252")
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
