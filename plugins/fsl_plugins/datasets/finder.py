"""Finding the file that a manifest means, though it was written on another computer."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import ClassVar
from urllib.parse import unquote

from fsl_core import UserError
from fsl_core.data import IMAGE_SUFFIXES, subfolders

UPLOADED = re.compile(r"^(/data/upload/\d+/)[0-9a-f]{8}-")
LOCAL = "/data/local-files/?d="
"""Label Studio's two kinds of address."""


class Finder:
    """Finds a manifest's files in `folders`, beside it, in `images/` there, or further below."""

    depth: ClassVar[int] = 3
    """How many levels of folders are searched for files that the manifest gives no folder for."""

    def __init__(self, manifest: Path, folders: Sequence[Path] = ()) -> None:
        self.manifest = manifest
        self.folders = [*folders, manifest.parent, manifest.parent / "images"]
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._below: dict[str, set[Path]] = {}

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
        parts = [_folded(part) for part in PureWindowsPath(name).parts] if self._below else []
        matches = [
            path
            for path in (self._below.get(parts[-1], ()) if parts else ())
            if [_folded(part) for part in path.parts[-len(parts) : -1]] == parts[:-1]
        ]
        return matches[0] if len(matches) == 1 else None

    def look_beside(self, names: Sequence[str]) -> bool:
        """Whether any of `names` is found, if need be in other folders beside the manifest."""
        if any(map(self.find, names)):
            return True
        beside = subfolders(self.manifest.parent)
        have = [each for each in beside if any(map(self._within(each).find, names))]
        stem = self.manifest.stem.lower()
        alike = [each for each in have if each.name.lower().startswith(stem)]
        training = [each for each in have if "train" in each.name.lower()]
        chosen = next((group for group in (have, alike, training) if len(group) == 1), [])
        self.folders += chosen
        # Where folders repeat a name, a missing file must not be taken from the wrong one.
        if not (self._below or (chosen and len(have) > 1)):
            self._list_below()
        return any(map(self.find, names))

    def _within(self, folder: Path) -> "Finder":
        finder = Finder(self.manifest)
        finder.folders = [folder]
        return finder

    def _list_below(self) -> None:
        folders = list(filter(Path.is_dir, self.folders))
        for _ in range(self.depth):
            with contextlib.suppress(UserError):  # a folder that we may not read
                folders = list(dict.fromkeys(sub for each in folders for sub in subfolders(each)))
            for folder in folders:
                for name, paths in self._listing(folder).items():
                    images = {p for p in paths if p.suffix.lower() in IMAGE_SUFFIXES}
                    self._below.setdefault(name, set()).update(images)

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
                is_image = path.suffix.lower() in IMAGE_SUFFIXES
                for name in (path.name, path.stem) if is_image else (path.name,):
                    listing.setdefault(_folded(name), []).append(path)
        return self._listings[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
