"""Finding the file that a manifest means, though it was written on another computer."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from fsl_core.data import IMAGE_SUFFIXES, subfolders

UPLOADED = re.compile(r"^(/data/upload/\d+/)[0-9a-f]{8}-")
LOCAL = "/data/local-files/?d="
"""Label Studio's two kinds of address."""


class Finder:
    def __init__(self, manifest: Path, folders: Sequence[Path]) -> None:
        self.manifest, self.folders = manifest, list(folders)
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str) -> Path | None:
        """In any case, with or without its extension, and by the end of an absolute path."""
        for folder in self.folders:
            if os.path.isfile(path := folder / name):  # noqa: PTH113, as it never raises
                return path
        name = "/" + unquote(name.removeprefix(LOCAL)) if name.startswith(LOCAL) else name
        for written in map(PureWindowsPath, dict.fromkeys([name, UPLOADED.sub(r"\1", name)])):
            # The start of another computer's absolute path means nothing here.
            for start in range(1, len(written.parts)) if written.anchor else [0]:
                for folder in self.folders:
                    if found := self._in_any_case(folder, written.parts[start:]):
                        return found
        return None

    def look_beside(self, names: Sequence[str]) -> bool:
        """Whether any of `names` is found, if need be in one more folder beside the manifest."""
        if any(map(self.find, names)):
            return True
        beside = subfolders(self.manifest.parent)
        have = [each for each in beside if any(map(Finder(self.manifest, [each]).find, names))]
        stem = self.manifest.stem.lower()
        alike = [each for each in have if each.name.lower().startswith(stem)]
        training = [each for each in have if "train" in each.name.lower()]
        chosen = next((group for group in (have, alike, training) if len(group) == 1), [])
        self.folders += chosen
        return bool(chosen)

    def _in_any_case(self, path: Path, parts: Sequence[str]) -> Path | None:
        for part in parts:
            exact = os.path.lexists(path / part)
            matches = [path / part] if exact else self._listing(path).get(_folded(part), [])
            if len(matches) != 1:
                return None
            path = matches[0]
        return path if os.path.isfile(path) else None  # noqa: PTH113

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for path in folder.glob("*"):
                names = [path.name, *[path.stem] * (path.suffix.lower() in IMAGE_SUFFIXES)]
                for name in names:
                    listing.setdefault(_folded(name), []).append(path)
        return self._listings[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
