"""Layouts that several data sets come in."""

import csv
from pathlib import Path

from fsl_core import Split, Splits, UserError
from fsl_core.data.folders import class_folders

SPLITS = ("train", "val", "test")


def has_split_folders(root: Path) -> bool:
    return (root / "train").is_dir() and (root / "test").is_dir()


def read_split_folders(root: Path) -> Splits:
    """`{train,val,test}/<class>/`, where `val` may be missing."""

    def read(name: str) -> Split:
        return Split.of_files(class_folders(root / name), root / name)

    return Splits(read("train"), read("val") if (root / "val").is_dir() else None, read("test"))


def read_manifest(path: Path, images: Path) -> Split:
    """A CSV of `filename,label`, with a header."""
    files: dict[str, list[Path]] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        for line, row in list(enumerate(csv.reader(file), 1))[1:]:
            if len(row) == 1:
                raise UserError(f"{path}, line {line}: a row needs a file name and a label.")
            if row:
                files.setdefault(row[1].strip(), []).append(images / row[0].strip())
    return Split.of_files(files, path)


def missing(title: str, root: Path, layouts: str, source: str) -> UserError:
    return UserError(
        f"{title} is not in {root}. {source} Put it there as {layouts}. "
        "For another place, set FSL_DATA to the folder above it, or dataset.root to its own."
    )
