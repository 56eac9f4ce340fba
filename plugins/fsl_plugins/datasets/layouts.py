"""Layouts that several data sets come in."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fsl_core import Split, Splits, UserError, counted, warn
from fsl_core.data import class_folders, loose_images, subfolders
from fsl_plugins.datasets.finder import Finder
from fsl_plugins.datasets.manifest import SPLIT_NAMES, ClassFiles, read_manifest

SPLITS = ("train", "val", "test")


def split_folders(root: Path) -> dict[str, Path]:
    """The folders in `root` that are named as splits, by the split's usual name."""
    return by_split(subfolders(root) if root.is_dir() else [])


def by_split(paths: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        split = SPLIT_NAMES.get(path.stem.lower())
        if split and found.setdefault(split, path) != path:
            raise UserError(f"{found[split]} and {path} both name the {split} split. Move one.")
    return found


def classes_in(folder: Path) -> ClassFiles:
    """List the images of each class folder, and warn of those that seem misplaced."""
    warn_of_strays(folder, files := class_folders(folder))
    return files


def warn_of_strays(folder: Path, files: ClassFiles) -> None:
    """Warn of images in `folder` that are outside its classes, or in their subfolders."""
    below = {name: {str(path.parent) for path in paths} for name, paths in files.items()}
    if nested := [name for name, folders in below.items() if len(folders) > 1]:
        warn(
            f"subfolders are merged in {counted(len(nested), 'class')} of {folder}: "
            f'{max(below[nested[0]])} is read as "{nested[0]}". If they are classes, move them up.'
        )
    if files and (loose := loose_images(folder)):
        warn(
            f"{folder} has {counted(len(loose), 'image')} outside any class folder, "
            f"such as {loose[0].name}. Those aren't used."
        )


def listed_in(manifest: Path, *folders: Path) -> ClassFiles:
    """The files of a manifest that is one split, whatever its split column says."""
    return pooled(read_manifest(manifest, Finder(manifest, folders)))


def pooled(splits: Mapping[str, ClassFiles]) -> ClassFiles:
    files: ClassFiles = {}
    for split in splits.values():
        for name, paths in split.items():
            files.setdefault(name, []).extend(paths)
    return files


def read_split_folders(root: Path) -> Splits:
    """`{train,val,test}/<class>/`, where `val` is optional, as are `seen_val` and `seen_test`."""
    return assemble({n: Split.of_files(classes_in(f), f) for n, f in split_folders(root).items()})


def assemble(parts: Mapping[str, Split]) -> Splits:
    splits = Splits(parts["train"], parts.get("val"), parts["test"])
    return with_extra_seen(splits, parts.get("seen_val"), parts.get("seen_test"))


def by_sessions(train: Split, test: Split, base: int, val_classes: int = 0) -> Splits:
    """Class-incremental data, from training and test images of the same classes."""
    classes, kept = train.classes, base - val_classes
    if not 2 <= kept <= base < len(classes):
        raise UserError(
            f"{train.origin} has {counted(len(classes), 'class')}, and can't give {base} base "
            f"ones, {val_classes} of them for validation, and some to add."
        )
    if strangers := set(test.classes) - set(classes):
        raise UserError(f'"{min(strangers)}" is in {test.origin}, but has no training images.')
    return Splits(
        train.with_classes(classes[:kept]),
        train.with_classes(classes[kept:base]) if val_classes else None,
        test.with_classes(classes[base:]),
        seen_test=test.with_classes(classes[:kept]),
        seen_source="the data's own test images",
        test_shots=train.with_classes(classes[base:]),
    )


def with_extra_seen(splits: Splits, val: Split | None, test: Split | None) -> Splits:
    """Add further images of the seen classes, in place of images held out of training."""
    seen = splits.train.classes
    for extra in filter(None, (val, test)):
        if strangers := sorted(set(extra.classes) - set(seen)):
            raise UserError(
                f'{extra.origin} should have seen classes alone, but "{strangers[0]}" is not in '
                f"{splits.train.origin}."
            )
    if val:
        splits = replace(splits, seen_val=val.with_classes(seen))
    if test:
        source = f"extra images: {Path(test.origin).name}"
        splits = replace(splits, seen_test=test.with_classes(seen), seen_source=source)
    return splits
