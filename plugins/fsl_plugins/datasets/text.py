"""Text files in Unicode."""

from pathlib import Path

from charset_normalizer import from_bytes

from fsl_core import UserError
from fsl_core.data import impostor, reading


class NotUnicode(UserError):
    """The file is in a regional encoding, and its bytes don't say which."""


def read_text(path: Path) -> str:
    """Read a file in UTF-8, or in UTF-16 with a byte order mark.

    Other encodings are refused: a few class names are too little text to tell them apart by.
    """
    with reading(path):
        if cause := impostor(path):
            raise ValueError(cause)
        content = path.read_bytes()
        found = from_bytes(content, cp_isolation=["utf_8", "utf_16"], threshold=1e9).best()
        if b"\0" in content if found is None else "\0" in str(found):
            raise ValueError("it isn't a text file. Save it as text or CSV, in UTF-8")
    if found is None:
        raise NotUnicode(
            f"can't read {path}: its encoding isn't UTF-8 but a regional one, such as "
            "Windows-1252, Windows-1251, GBK or Shift-JIS, so its names would be garbled. "
            'Save it again as UTF-8: in Excel, as "CSV UTF-8" or as a workbook.'
        )
    return str(found)
