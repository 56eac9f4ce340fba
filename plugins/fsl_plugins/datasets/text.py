"""Text files, however they were saved."""

from pathlib import Path

from charset_normalizer import from_bytes

from fsl_core import warn
from fsl_core.data import impostor, unreadable

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""The first that fits is right: by their letters alone, rare names look like mistakes."""


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or, with a warning, the Western encoding in which Excel saves."""
    try:
        if cause := impostor(path):
            raise ValueError(cause)
        readings = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1e9)
        found = min(readings, key=lambda each: ENCODINGS.index(each.encoding), default=None)
        if found is None or "\0" in str(found):
            raise ValueError("it isn't a text file. Save it as text or CSV, in UTF-8")
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    if found.encoding == "cp1252" and not str(found).isascii():
        warn(f"{path} isn't UTF-8, so it is read as Windows-1252.")
    return str(found)
