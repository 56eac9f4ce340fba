"""How fsl 0.1 listed a user's images, as changes to today's reader."""

import os
import re
from pathlib import Path
from typing import Any

from fsl_core.console import warn
from fsl_core.errors import UserError

FIRST_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
}


def freeze_reader(today: Any, rules: int) -> type:
    """Return the subclass of today's reader that lists as cc7bddd (1) or 490db7b (2) did."""

    class Second(today):  # type: ignore[misc]
        """Takes every folder's name and label as it stands, whatever tables lie beside them."""

        headers = {column: today.headers[column] for column in ("path", "label", "split")}
        finder = type("Finder", (today.finder,), {"depth": 0})

        @staticmethod
        def read_text(path: Path) -> str:
            try:
                return str(today.read_text(path))
            except UserError as error:
                if type(error) is UserError:  # its subclass is for a regional encoding
                    raise
            warn(f"{path} isn't UTF-8, so it is read as Windows-1252.")
            return path.read_bytes().decode("cp1252", "replace")

        def are_splits(self, splits: dict[str, Path], inside: list[Path]) -> Any:
            return self.hold_classes(splits, inside, list(splits.values()))

        def relabel(self, parts: Any, above: Any) -> None:
            return None

        def screen(self, parts: Any, root: Path) -> Any:
            return parts

    class First(Second):
        """Knows fewer formats, system folders and names of splits, and respells no class."""

        decoration = re.compile("^$")

        @staticmethod
        def unpack(archive: Path) -> Path:
            folder: Path = today.unpack(archive)
            while len(inside := _visible(folder)) == 1 and inside[0].is_dir():
                folder = inside[0]
            return folder

        def read_folder(self, root: Path, above: Any = ()) -> Any:
            inside = _subfolders(root)
            splits = self.by_split(inside)
            if "train" in splits and _subfolders(splits["train"]):
                return {name: (_classes(folder), folder) for name, folder in splits.items()}
            if parts := self.read_manifests(root, splits, len(splits) >= len(inside) - 1):
                return parts
            if len(inside) == 1 and _subfolders(inside[0]) and not inside[0].is_symlink():
                return self.read_folder(inside[0])
            return {"": (_classes(root), root)}

        def respell(self, parts: Any) -> Any:
            return parts

    return First if rules == 1 else Second


def _visible(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*")) if path.name.lower() != "__macosx"]


def _subfolders(folder: Path) -> list[Path]:
    return list(filter(os.path.isdir, _visible(folder)))


def _classes(folder: Path) -> dict[str, list[Path]]:
    return {each.name: _images([each]) for each in _subfolders(folder)}


def _images(chain: list[Path]) -> list[Path]:
    """Those in the last folder of `chain` and below it, but not through a link that leads up."""
    images = []
    for path in _visible(chain[-1]):
        if not os.path.isdir(path):  # noqa: PTH112, as it never raises
            images += [path] if path.suffix.lower() in FIRST_SUFFIXES else []
        elif not any(each.resolve().is_relative_to(path.resolve()) for each in chain):
            images += _images([*chain, path])
    return images
