"""The one reader of a user's labelled images, whatever their layout."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from fsl_core import UserError, counted, note, warn
from fsl_core.data import (
    ClassNames,
    check_legible,
    class_folders,
    is_archive,
    is_hub_data,
    loose_images,
    regional_names,
    subfolders,
    unpack_hub_data,
    unpacked,
    warn_of_pages,
)
from fsl_plugins.datasets import beside, labels, layouts
from fsl_plugins.datasets.cub import cub_folder, read_cub
from fsl_plugins.datasets.finder import Finder
from fsl_plugins.datasets.manifest import (
    HEADERS,
    MANIFEST_SUFFIXES,
    ClassFiles,
    Headers,
    NoEntries,
    Parts,
    choose_headers,
    read_manifest,
)
from fsl_plugins.datasets.tables import TABLE_SUFFIXES
from fsl_plugins.datasets.text import NotUnicode, read_text

LIST_SUFFIXES = (*MANIFEST_SUFFIXES, *TABLE_SUFFIXES, ".txt")
SIDECAR_SUFFIXES = (".json", ".txt")
"""A class's folder may have one of these for each image."""
NO_CLASSES = {"images", "imgs", "data", "unknown"}
"""As a split's only folder, these hold unlabelled images."""
TEACHABLE_MARK = "-!-"
"""In a Teachable Machine project, it follows the class in a file's name."""


@dataclass(frozen=True)
class Reader:
    """Lists the images of a folder, an archive, a manifest or Parquet files, by split and class.

    Args:
        columns: The names of a manifest's `path` and `label` columns, where the user gave them.
        images: The folder that a manifest's paths start from, if the user gave one.
    """

    columns: Mapping[str, str | None]
    images: Path | None
    groups: dict[Path, str] = field(default_factory=dict, init=False)
    """The group of each file that a manifest has put in one, as they are read."""

    decoration: ClassVar = re.compile(r"^seg_|[ _-]?(set|data|dataset|images|imgs|list|labels)$")
    """What a split's name may come with, as in `training_set`."""
    headers: ClassVar[Headers] = HEADERS
    finder: ClassVar = Finder
    read_text = staticmethod(read_text)
    unpack = staticmethod(unpacked)

    def read(self, root: Path) -> Parts:
        """List all that `root` holds. Data with no split has the one part ""."""
        source = self.unpack(root) if is_archive(root) else root
        if is_hub_data(source):
            return self.read_hub_data(source)
        parts = self.read_manifest(source) if source.is_file() else self.read_folder(source)
        parts = self.screen(parts, root)
        warn_of_pages(path for paths in _pooled(parts).values() for path in paths)
        return parts if source.is_file() else self.respell(parts)

    def read_hub_data(self, source: Path | str) -> Parts:
        """Read a Hugging Face data set, from its files or by its name."""
        parts: Parts = {}
        listed = unpack_hub_data(source, self.columns.get("path"), self.columns.get("label"))
        for split, rows in listed.items():
            files: ClassFiles = {}
            for path, label, group in rows:
                files.setdefault(label, []).append(path)
                self.groups.update({path: group} if group else {})
            parts[split] = files, Path(source)
        return self.respell(self.screen(parts, Path(source)))

    def read_manifest(self, path: Path, *folders: Path) -> Parts:
        """Read a manifest, whose images may be in `folders`."""
        finder = self.finder(path, [*filter(None, [self.images]), *folders])
        found = read_manifest(path, finder, self.columns, self.headers, self.read_text, self.groups)
        return {name: (files, path) for name, files in found.items()}

    def read_folder(self, root: Path, above: Sequence[Path] = ()) -> Parts:
        """Read split folders, manifests beside their images, a wrapper of these, or classes."""
        inside = subfolders(root)
        splits = self.by_split(inside)
        if cub_folder(root) == root:
            return {name: (files, root) for name, files in read_cub(root).items()}
        if self.are_splits(splits, inside):
            if unused := [each.name for each in inside if each not in splits.values()]:
                note(f"{root} also has {', '.join(unused[:5])}, which is no split and isn't used.")
            return self._read_splits(splits, [*above, root])
        if parts := self.read_manifests(root, splits, len(splits) >= len(inside) - 1):
            return parts
        if len(splits) == len(inside) > 1:
            if parts := self.read_classes(splits, [*above, root]):
                return parts
            raise UserError(
                f"{inside[0]} is named as a split, but has no class folders and no list of labels. "
                "Put each class's images in a folder of its name, or give a CSV file."
            )
        if len(inside) == 1 and self._is_wrapper(inside[0]):
            note(f"reading {inside[0]}, the only folder there")
            return self.read_folder(inside[0], [*above, root])
        parts = self.read_classes({"": root}, above)
        if not any(paths for files, _ in parts.values() for paths in files.values()):
            _explain_no_images(root)
        return parts

    def by_split(self, paths: list[Path]) -> dict[str, Path]:
        """Those of `paths` that are named as splits, by the split's usual name."""
        plain = layouts.by_split(paths)
        rest = [path for path in paths if path not in plain.values()]
        found = {p.with_name(self.decoration.sub("", p.stem.lower()) or "_"): p for p in rest}
        return {name: found[path] for name, path in layouts.by_split(list(found)).items()} | plain

    def are_splits(self, splits: dict[str, Path], inside: list[Path]) -> bool:
        """Whether the folders that are named as splits are splits. A class may be `train` too."""
        others = [folder for folder in inside if folder not in splits.values()]
        rivals = [folder for folder in others if loose_images(folder)] if splits else []
        nested = [f for f in splits.values() if not rivals or len(loose_images(f)) < 2]
        if not self.hold_classes(splits, inside, nested):
            return False
        if len(splits) == 1 and len(rivals) > 1:
            raise UserError(
                f"{nested[0]} may be a split with a folder for each class, or a class like "
                f"{rivals[0].name} and {rivals[1].name} beside it. If it is a split, give it as "
                "the data. If it is a class, move its images out of its subfolders."
            )
        return True

    def hold_classes(
        self, splits: dict[str, Path], inside: list[Path], candidates: list[Path]
    ) -> bool:
        """Whether `candidates`, which are among `splits`, have class folders or manifests."""
        filled = [f for f in candidates if subfolders(f) or self._find_manifests(f)]
        within = sum(len(subfolders(folder)) for folder in filled)
        return bool(filled) and (len(splits) > 1 or within >= len(inside) - 1)

    def read_manifests(self, root: Path, splits: dict[str, Path], only_folders: bool) -> Parts:
        """Read a manifest for each split or, if the folders can't be classes, one for all."""
        tables = self._find_manifests(root)
        by_split = self.by_split(tables) or self.by_split(self._find_tables(root, [".txt"]))
        parts = {}
        for name, path in by_split.items() if "train" in by_split else ():
            try:
                parts[name] = _pooled(self.read_manifest(path, root, splits.get(name, root))), path
            except NoEntries:
                if path.suffix != ".txt":
                    warn(f"{path} lists no labelled images, so it isn't used.")
        if "train" in parts:
            return parts
        is_meant = self.images or any(self.columns.values())
        if len(tables) != 1 or not (only_folders or is_meant):
            return {}
        try:
            return self.read_manifest(tables[0])
        except (NoEntries, NotUnicode) as error:
            if not subfolders(root) or (is_meant and isinstance(error, NotUnicode)):
                raise
            return {}  # `read_classes` refuses it if it lists their images

    def read_classes(self, homes: Mapping[str, Path], above: Sequence[Path]) -> Parts:
        """Read the class folders in each split's home, unless tables there or `above` differ."""
        parts = {name: (class_folders(home), home) for name, home in homes.items()}
        if relabelled := self.relabel(parts, above):
            return relabelled
        for name, (files, home) in list(parts.items()):
            if name and not files:
                warn(f"{home} has no class folders, so it isn't used.")
                del parts[name]
            else:
                layouts.warn_of_strays(home, files)
        return parts

    def relabel(self, parts: Parts, above: Sequence[Path]) -> Parts | None:
        """Label the images by tables or by their own names, if those say more than the folders."""
        tables = [path for folder in above for path in self._find_tables(folder, LIST_SUFFIXES)]
        in_classes = [suffix for suffix in LIST_SUFFIXES if suffix not in SIDECAR_SUFFIXES]
        everything: Parts = {}
        for split, (files, home) in parts.items():
            loose = loose_images(home)
            if loose and not files and all(TEACHABLE_MARK in path.name for path in loose):
                for path in loose:
                    files.setdefault(path.name.rpartition(TEACHABLE_MARK)[0], []).append(path)
                return parts
            everything[split] = files | {"": loose}, home
            tables += self._find_tables(home, LIST_SUFFIXES)
            for name, paths in files.items():
                tables += self._find_tables(home / name, in_classes if paths else LIST_SUFFIXES)

        def read(table: Path) -> Parts:
            """Splits may repeat a file's name, so a table's own split comes first."""
            own = [parts[split][1] for split in (*self.by_split([table]), "") if split in parts]
            return self.read_manifest(table, table.parent, *own)

        headers = choose_headers(self.headers, self.columns)
        return beside.relabel(everything, dict.fromkeys(tables), read, headers)

    def screen(self, parts: Parts, root: Path) -> Parts:
        """Leave out what is no class or no example of one, and refuse labels that would mislead."""
        names = {name for files, _ in parts.values() for name in files}
        check_legible(names, root, regional_names(root))
        unlabelled = labels.find_unlabelled(names)
        screened: Parts = {}
        for split, (files, origin) in parts.items():
            if origin.is_file() or not all((origin / name).is_dir() for name in files):
                labels.refuse_joined(files, origin)
            files = labels.merge_numbers(files, names)
            if split and len(parts) > 1 and len(files) == 1 and min(files).lower() in NO_CLASSES:
                warn(f"{origin} has no class folders, so it isn't used.")
                continue
            for name in sorted(files.keys() & unlabelled):
                warn(
                    f'left out "{name}" in {origin}, {counted(len(files.pop(name)), "image")}, as '
                    "that name means not yet labelled. If it is a class, give it another name."
                )
            if sum(map(bool, files.values())) > 1:
                files = {n: each for n, each in files.items() if each or not _is_notes(origin / n)}
            if files or not split:
                screened[split] = labels.without_masks(files, origin), origin
        return _spelt_as_in_training(screened)

    def respell(self, parts: Parts) -> Parts:
        """Give each class one spelling in all splits."""
        names = ClassNames()
        return {
            split: (layouts.pooled({names.spelling(n): files[n]} for n in files), origin)
            for split, (files, origin) in parts.items()
        }

    def _read_splits(self, splits: dict[str, Path], above: list[Path]) -> Parts:
        parts, homes = {}, {}
        for name, folder in splits.items():
            inside = subfolders(folder)
            if len(inside) <= 1 and (listed := self.read_manifests(folder, {}, only_folders=True)):
                parts[name] = _pooled(listed), folder
            elif [each.name for each in inside] == [folder.name]:
                homes[name], above = inside[0], [*above, folder]
            else:
                homes[name] = folder
        parts = self.read_classes(homes, above) | parts
        return {name: parts[name] for name in (*splits, *parts) if name in parts}

    def _is_wrapper(self, folder: Path) -> bool:
        """A lone class's folder may have subfolders too, but then has images of its own."""
        has_classes = len(subfolders(folder)) > len(loose_images(folder))
        return has_classes or bool(self._find_manifests(folder))

    def _find_manifests(self, folder: Path) -> list[Path]:
        return self._find_tables(folder, MANIFEST_SUFFIXES)

    def _find_tables(self, folder: Path, suffixes: Sequence[str]) -> list[Path]:
        """Without Office's lock files, and the example of an answer that competitions add."""
        if self.columns.get("label") == beside.NO_COLUMN:
            return []
        names = (name for name in os.listdir(folder) if name.lower().endswith(tuple(suffixes)))  # noqa: PTH208
        kept = [folder / n for n in names if n[0] not in ".~" and "submission" not in n.lower()]
        return sorted(filter(Path.is_file, kept))


def _pooled(parts: Parts) -> ClassFiles:
    return layouts.pooled(files for files, _ in parts.values())


def _is_notes(folder: Path) -> bool:
    """Whether a folder has lists and nothing else, as `splits/` beside the classes does."""
    suffixes = {path.suffix.lower() for path in folder.rglob("[!.]*") if path.is_file()}
    return bool(suffixes) and suffixes <= set(LIST_SUFFIXES)


def _spelt_as_in_training(parts: Parts) -> Parts:
    """`test/Cat` is the class of `train/cat`, or a training class would pass for an unseen one."""
    trained = parts["train"][0] if "train" in parts else {}
    twins = {name.strip().casefold(): name for name in trained}
    for files, origin in parts.values():
        for name in sorted(files.keys() - trained.keys()):
            if (twin := twins.get(name.strip().casefold())) and twin not in files:
                note(f'"{name}" in {origin} is read as the training class "{twin}"')
                files[twin] = files.pop(name)
    return parts


def _explain_no_images(root: Path) -> None:
    """Raise if the images are there, but packed in a way that isn't read."""
    files = sorted([*root.glob("[!.]*"), *root.glob("*/[!.]*")])
    if archives := list(filter(is_archive, files)):
        raise UserError(
            f"{root} has no images, but {counted(len(archives), 'archive')}, such as "
            f"{archives[0].name}. If one holds all the data, give it instead. If there is one for "
            "each class or split, unpack each into a folder of its name."
        )
