"""Finding image files among everything else that people keep in folders."""

import os
from pathlib import Path

from fsl_core.data.io.formats import is_image, keep_images
from fsl_core.errors import UserError

SYSTEM_FOLDERS = {
    *("@eadir", "@__thumb", "@recycle", "@recently-snapshot", "@transcode", "#recycle"),
    *("#snapshot", "$recycle.bin", "recycler", "system volume information", "lost+found"),
    *("__macosx", "__pycache__", "_vti_cnf", "network trash folder", "temporary items"),
}
"""Where network drives and operating systems keep thumbnails and deleted files."""


def subfolders(folder: Path) -> list[Path]:
    """List the visible folders in a folder, without those of the system and links that lead up.

    Args:
        folder: The folder.

    Returns:
        Their paths, sorted.
    """
    found = [Path(entry) for entry in _visible(folder) if entry.is_dir()]
    return [path for path in found if not _leads_up(path, [folder])]


def image_files(folder: Path) -> list[Path]:
    """List the images in a folder and below it, and warn of those in formats that aren't read.

    Args:
        folder: The folder.

    Returns:
        Their paths, sorted.
    """
    return keep_images(folder, {"": _files(folder, [])})[""]


def loose_images(folder: Path) -> list[Path]:
    """List the images in a folder itself, and not in its subfolders.

    Args:
        folder: The folder.

    Returns:
        Their paths, sorted.
    """
    paths = (Path(entry) for entry in _visible(folder) if not entry.is_dir())
    return list(filter(is_image, paths))


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """List images that are laid out as `<class>/<image>`.

    Args:
        folder: The folder that has a subfolder for each class.

    Returns:
        By each subfolder's name, the sorted paths of the images in it and below it.

    Example:
        >>> from pathlib import Path
        >>> Path("pets/cat").mkdir(parents=True)
        >>> Path("pets/cat/1.jpg").touch()
        >>> [path.name for path in class_folders(Path("pets"))["cat"]]
        ['1.jpg']
    """
    return keep_images(folder, {path.name: _files(path, [folder]) for path in subfolders(folder)})


def unwrapped(folder: Path) -> Path:
    """Step into folders that hold nothing but one other folder, as unpacking often leaves them.

    Args:
        folder: The folder to start from, which needn't exist.

    Returns:
        The first folder on the way down that holds something else.
    """
    entries = _visible(folder) if folder.is_dir() else []
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return unwrapped(Path(entries[0]))
    return folder


def _files(folder: Path, above: list[Path]) -> list[Path]:
    files, chain = [], [*above, folder]
    for entry in _visible(folder):
        path = folder / entry.name
        if not entry.is_dir():
            files.append(path)
        elif not _leads_up(path, chain):
            files += _files(path, chain)
    return files


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            kept = [e for e in entries if e.name[0] != "." and e.name.lower() not in SYSTEM_FOLDERS]
    except OSError as error:
        raise UserError(f"can't read the folder {folder}: {error.strerror}.") from error
    return sorted((entry for entry in kept if not _is_loop(entry)), key=lambda entry: entry.name)


def _is_loop(entry: os.DirEntry[str]) -> bool:
    try:
        entry.is_dir()
    except OSError:
        return True
    return False


def _leads_up(path: Path, chain: list[Path]) -> bool:
    """Whether `path` links to a folder of `chain`, or to one that holds it."""
    return path.is_symlink() and any(f.resolve().is_relative_to(path.resolve()) for f in chain)
