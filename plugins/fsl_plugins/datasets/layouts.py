"""Layouts that several data sets come in."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from fsl_core import Split, Splits, UserError, counted, warn
from fsl_core.data import SPLIT_NAMES, class_folders, loose_images, subfolders
from fsl_plugins.datasets.manifest import ClassFiles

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


def pooled(splits: Iterable[ClassFiles]) -> ClassFiles:
    """Join the files of the classes that have one name."""
    files: ClassFiles = {}
    for split in splits:
        for name, paths in split.items():
            files.setdefault(name, []).extend(paths)
    return files


def read_split_folders(root: Path) -> Splits:
    """`{train,val,test}/<class>/`, where `val` is optional, as are `seen_val` and `seen_test`."""
    parts = {}
    for name, folder in split_folders(root).items():
        warn_of_strays(folder, files := class_folders(folder))
        parts[name] = Split.of_files(files, folder)
    return assemble(parts)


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


def assemble(parts: Mapping[str, Split]) -> Splits:
    """Make `Splits` of named parts. Any `seen_val` and `seen_test` get the labels of `train`."""
    train, extra = parts["train"], {}
    for name in ("seen_val", "seen_test"):
        if split := parts.get(name):
            if strangers := set(split.classes) - set(train.classes):
                raise UserError(
                    f'{split.origin} should have seen classes alone, but "{min(strangers)}" is not '
                    f"in {train.origin}."
                )
            extra[name] = split.with_classes(train.classes)
    seen_val, seen_test = extra.get("seen_val"), extra.get("seen_test")
    source = f"extra images: {Path(seen_test.origin).name}" if seen_test else "none"
    return Splits(train, parts.get("val"), parts["test"], seen_val, seen_test, source)
