"""Finding image files among everything else that people keep in folders."""

import os
from pathlib import Path

from fsl_core.data.decode import HEIC_SUFFIXES
from fsl_core.errors import UserError

IMAGE_SUFFIXES = HEIC_SUFFIXES | {
    *(".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
}


def subfolders(folder: Path) -> list[Path]:
    """The visible folders in `folder`, sorted."""
    return [Path(entry) for entry in _visible(folder) if entry.is_dir()]


def image_files(folder: Path) -> list[Path]:
    """The images in `folder` and below it, sorted."""
    files = []
    for entry in _visible(folder):
        path = folder / entry.name
        if not entry.is_dir():
            files += [path] if path.suffix.lower() in IMAGE_SUFFIXES else []
        elif not (entry.is_symlink() and folder.resolve().is_relative_to(path.resolve())):
            files += image_files(path)
    return files


def loose_images(folder: Path) -> list[Path]:
    """The images in `folder` itself, sorted."""
    paths = (Path(entry) for entry in _visible(folder) if not entry.is_dir())
    return [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """The images of each folder in `folder`, by its name."""
    return {path.name: image_files(path) for path in subfolders(folder)}


def unwrapped(folder: Path) -> Path:
    """`folder`, or the folder inside it if it holds nothing else, as unpacking often leaves it."""
    entries = _visible(folder) if folder.is_dir() else []
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return unwrapped(Path(entries[0]))
    return folder


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            kept = [e for e in entries if not e.name.startswith(".") and e.name != "__MACOSX"]
    except OSError as error:
        raise UserError(f"can't read the folder {folder}: {error.strerror}.") from error
    return sorted(kept, key=lambda entry: entry.name)
