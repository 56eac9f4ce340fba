"""The one reader of a user's labelled images, whatever their layout."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fsl_core import UserError, note, warn
from fsl_core.data import ClassNames, Listing, is_archive, unpacked, unwrapped, warn_of_pages
from fsl_plugins.datasets import layouts
from fsl_plugins.datasets.cub import cub_folder, read_cub
from fsl_plugins.datasets.manifest import MANIFEST_SUFFIXES, ClassFiles, NoEntries, read_manifest

DECORATION = re.compile(r"^seg_|[ _-]?(set|data|dataset|images|imgs|list|labels)$")
"""As in `training_set`."""

Parts = dict[str, tuple[ClassFiles, Path]]
"""By split: the files of each class, and where they are. Data with no split has one part."""


@dataclass(frozen=True)
class Reader:
    listing: Listing
    columns: Mapping[str, str | None]
    images: Path | None

    def read(self, root: Path) -> Parts:
        if is_archive(root):
            root = unwrapped(unpacked(root)) if self._is_first else unpacked(root)
        parts = self._manifest(root) if root.is_file() else self._folder(root)
        warn_of_pages(
            path for files, _ in parts.values() for each in files.values() for path in each
        )
        if self._is_first or root.is_file():
            return parts
        names = ClassNames()
        return {
            split: (layouts.pooled({n: {names.spelling(n): files[n]} for n in files}), origin)
            for split, (files, origin) in parts.items()
        }

    @property
    def _is_first(self) -> bool:
        return self.listing.rules == 1

    def _manifest(self, path: Path, *folders: Path) -> Parts:
        found = read_manifest(path, [*filter(None, [self.images]), *folders], self.columns)
        return {name: (files, path) for name, files in found.items()}

    def _folder(self, root: Path) -> Parts:
        """Split folders, manifests beside their images, a wrapper of any of these, or classes."""
        inside = self.listing.subfolders(root)
        splits = self._by_split(inside)
        if not self._is_first and cub_folder(root) == root:
            return {name: (files, root) for name, files in read_cub(root).items()}
        if self._are_splits(splits, inside):
            if unused := [each.name for each in inside if each not in splits.values()]:
                note(f"{root} also has {', '.join(unused[:5])}, which is no split and isn't used.")
            return self._split_folders(splits)
        if parts := self._manifests(root, splits, only_folders=len(splits) >= len(inside) - 1):
            return parts
        if len(splits) == len(inside) > 1 and not self._is_first:
            raise UserError(
                f"{inside[0]} is named as a split, but has no class folders and no list of labels. "
                "Put each class's images in a folder of its name, or give a CSV file."
            )
        if len(inside) == 1 and self._is_wrapper(inside[0]):
            note(f"reading {inside[0]}, the only folder there")
            return self._folder(inside[0])
        return {"": (layouts.classes_in(root, self.listing), root)}

    def _by_split(self, paths: list[Path]) -> dict[str, Path]:
        plain = layouts.by_split(paths)
        if self._is_first:
            return plain
        rest = [path for path in paths if path not in plain.values()]
        found = {
            path.with_name(DECORATION.sub("", path.stem.lower()) or "_"): path for path in rest
        }
        return {name: found[path] for name, path in layouts.by_split(list(found)).items()} | plain

    def _are_splits(self, splits: dict[str, Path], inside: list[Path]) -> bool:
        """A class may be called `train` too."""
        if self._is_first:
            return "train" in splits and bool(self.listing.subfolders(splits["train"]))
        filled = [f for f in splits.values() if self.listing.subfolders(f) or _tables(f)]
        within = sum(len(self.listing.subfolders(folder)) for folder in filled)
        return bool(filled) and (len(splits) > 1 or within >= len(inside) - 1)

    def _split_folders(self, splits: dict[str, Path]) -> Parts:
        parts = {}
        for name, folder in splits.items():
            inside = self.listing.subfolders(folder)
            if self._is_first:
                parts[name] = layouts.classes_in(folder, self.listing), folder
            elif len(inside) <= 1 and (listed := self._manifests(folder, {}, only_folders=True)):
                parts[name] = _pooled(listed), folder
            elif inside:
                folder = inside[0] if [each.name for each in inside] == [folder.name] else folder
                parts[name] = layouts.classes_in(folder, self.listing), folder
            else:
                warn(f"{folder} has no class folders, so it isn't used.")
        return parts

    def _manifests(self, root: Path, splits: dict[str, Path], only_folders: bool) -> Parts:
        """One for each split or, if the folders there can't be classes, one for all."""
        tables = _tables(root)
        by_split = self._by_split(tables) or self._by_split(sorted(root.glob("*.txt")))
        parts = {}
        for name, path in by_split.items() if "train" in by_split else ():
            try:
                parts[name] = _pooled(self._manifest(path, root, splits.get(name, root))), path
            except NoEntries:
                if path.suffix != ".txt":
                    warn(f"{path} lists no labelled images, so it isn't used.")
        if "train" in parts:
            return parts
        if len(tables) != 1 or not (only_folders or self.images or any(self.columns.values())):
            return {}
        try:
            return self._manifest(tables[0])
        except NoEntries:
            if not self.listing.subfolders(root):
                raise
            return {}

    def _is_wrapper(self, folder: Path) -> bool:
        """A lone class's folder may have subfolders too, but then has images of its own."""
        inner, loose = self.listing.subfolders(folder), self.listing.loose_images(folder)
        if self._is_first:
            return bool(inner) and not folder.is_symlink()
        return len(inner) > len(loose) or bool(_tables(folder))


def _tables(folder: Path) -> list[Path]:
    """Without the example of an answer that competitions add."""
    found = [p for p in sorted(folder.glob("[!.]*")) if p.suffix.lower() in MANIFEST_SUFFIXES]
    return [path for path in found if "submission" not in path.name.lower()]


def _pooled(parts: Parts) -> ClassFiles:
    return layouts.pooled({name: files for name, (files, _) in parts.items()})
