"""What classes are called in plain words, for the methods that read their names."""

import codecs
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fsl_core.data.class_names import ClassNames
from fsl_core.errors import CONTROLS, UserError

WORDNET_ID = re.compile(r"n\d{8}")
PREFIX = re.compile(r"^(n\d{8}[ _-]|\d{3}\.)(?=[^\W\d_])")
"""A code in front of a name, as in `n02085620-Chihuahua` or `017.Cardinal`."""
WORD_BREAK = re.compile(r"[\s_/-]+|(?<=[a-z]{2})(?=[A-Z][a-z])")
LINE_FORMS = "Give each class a line: `name`, or `name: description`."


def make_readable(name: str) -> str:
    """Turn a class's name into words: ImageNet's ids by WordNet, and `Red-Beet` into `Red Beet`."""
    if WORDNET_ID.fullmatch(name):
        with suppress(KeyError):
            return str(_load_wordnet().label_name_to_description(name)).partition(",")[0]
    return WORD_BREAK.sub(" ", PREFIX.sub("", name)).strip() or name


def read_names_file(path: Path) -> dict[str, str]:
    """Read lines of `name` or `name: description`. A class with no description gets ""."""
    found: dict[str, str] = {}
    spellings, problems = ClassNames(), []
    for number, line in enumerate(_read_text(path).splitlines(), 1):
        if not (line := line.replace("\t", " ").strip()):
            continue
        # A colon before a space comes first, so that a name may have one too.
        parts = (
            line.split(": ", 1) if ": " in line else re.split(r"(?<!\d):|:(?!\d)", line, maxsplit=1)
        )
        name, description = spellings.spelling(parts[0].strip()), "".join(parts[1:]).strip()
        if not name or CONTROLS.search(line):
            cause = "has a control character" if name else "has no name"
            problems.append(f"{path}, line {number} {cause}. {LINE_FORMS}")
        elif description and found.get(name, "") not in ("", description):
            problems.append(f'{path}, line {number} describes "{name}" again. Keep one of the two.')
        else:
            found[name] = description or found.get(name, "")
    if problems or not found:
        raise UserError(*problems or [f"{path} has no names. {LINE_FORMS}"])
    return found


def _read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if "\0" not in (text := content.decode("utf-16" if is_utf16 else "utf-8-sig")):
            return text
    except OSError as error:
        raise UserError(f"can't read the file of names {path}: {error.strerror}.") from error
    except UnicodeError:
        pass
    raise UserError(f"{path} isn't text in UTF-8. Save it as that. {LINE_FORMS}")


@cache
def _load_wordnet() -> Any:
    from timm.data import ImageNetInfo

    return ImageNetInfo()
