"""One spelling for each class, however file systems and people wrote its name."""

import os
import unicodedata
from collections.abc import Iterable

from fsl_core.console import warn


class ClassNames:
    """Names that look the same are one class. Those that nearly do are two, with a warning."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._spellings = {unicodedata.normalize("NFC", name): name for name in known}
        self._alike = {_folded(name): name for name in self._spellings.values()}

    def spelling(self, name: str) -> str:
        """The first that was met."""
        if any("\udc80" <= character <= "\udcff" for character in name):
            name = os.fsencode(name).decode("latin-1")  # an old system's bytes, which aren't UTF-8
        composed = unicodedata.normalize("NFC", name)
        if composed not in self._spellings:
            self._spellings[composed] = name
            if (twin := self._alike.setdefault(_folded(name), name)) != name:
                warn(f'"{twin}" and "{name}" are read as two classes. If they are one, rename one.')
        return self._spellings[composed]


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
