"""One spelling for each class, however file systems and people wrote its name."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from fsl_core.console import warn
from fsl_core.errors import UserError


class ClassNames:
    """Gives each class one spelling, though Unicode has several for some letters.

    Names that look the same are one class. Those that nearly do are two, with a warning.

    Args:
        known: Names whose spelling is kept.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._spellings = {unicodedata.normalize("NFC", name): name for name in known}
        self._alike = {_folded(name): name for name in self._spellings.values()}

    def spelling(self, name: str) -> str:
        """Spell a class's name as it was first met.

        Args:
            name: The name, from a folder or a table.

        Returns:
            The first name so far that looks the same, or else this one.
        """
        name = _decoded(name)
        composed = unicodedata.normalize("NFC", name)
        if composed not in self._spellings:
            self._spellings[composed] = name
            if (twin := self._alike.setdefault(_folded(name), name)) != name:
                warn(f'"{twin}" and "{name}" are read as two classes. If they are one, rename one.')
        return self._spellings[composed]


def check_legible(names: Iterable[str], origin: Path, regional: Collection[str] = ()) -> None:
    """Refuse class folders whose names aren't in UTF-8, unless they read as Western words.

    Args:
        names: The classes' names.
        origin: Their folder or archive.
        regional: Names that the archive has in a regional encoding.
    """
    for name in sorted(_decoded(n) for n in names if n in regional or _decoded(n) != n):
        odd = [character for character in name if not character.isascii()]
        plain = sum(character.isascii() and character.isalpha() for character in name)
        if len(odd) >= plain or not all(each.isalpha() for each in odd):
            raise UserError(
                f"the names in {origin} aren't in UTF-8 but in a regional encoding, such as GBK or "
                f'Shift-JIS, so a class would get the garbled name "{name}". Unpack the data on '
                "the computer that packed it, or with `unzip -O ENCODING`, or rename the folders."
            )
        warn(f"a folder's name in {origin} isn't in UTF-8, and is read as \"{name}\".")


def _decoded(name: str) -> str:
    """Python keeps bytes that aren't UTF-8 as surrogates, which no file can store."""
    if any("\udc80" <= character <= "\udcff" for character in name):
        return os.fsencode(name).decode("latin-1")
    return name


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
