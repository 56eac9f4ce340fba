"""Finding image files among everything else that people keep in folders."""

import importlib.util
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from fsl_core.console import note, warn
from fsl_core.data.io.bit_depth import is_dicom
from fsl_core.data.io.decode import HEIC_SUFFIXES
from fsl_core.data.io.file_errors import start_of
from fsl_core.errors import UserError, counted

DICOM_SUFFIXES = {".dcm", ".dicom"}
IMAGE_SUFFIXES = {
    *HEIC_SUFFIXES,
    *DICOM_SUFFIXES,
    *(".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp", ".j2k", ".jp2", ".jpf", ".jpx"),
}
UNREAD_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".raw", ".rw2"),
    *(".czi", ".fits", ".gz", ".lif", ".mha", ".nd2", ".ndpi", ".nii", ".npy", ".nrrd", ".svs"),
    *(".eps", ".exr", ".hdr", ".ico", ".jxl", ".pbm", ".pdf", ".pnm", ".psd", ".svg", ".tga"),
    *(".avi", ".mkv", ".mov", ".mp4", ".webm"),
}
PAGED_SUFFIXES = {".gif", ".tif", ".tiff", ".webp"} | DICOM_SUFFIXES
SYSTEM_FOLDERS = {
    *("@eadir", "@__thumb", "@recycle", "@recently-snapshot", "@transcode", "#recycle"),
    *("#snapshot", "$recycle.bin", "recycler", "system volume information", "lost+found"),
    *("__macosx", "__pycache__", "_vti_cnf", "network trash folder", "temporary items"),
}
"""Where network drives and operating systems keep thumbnails and deleted files."""


def subfolders(folder: Path) -> list[Path]:
    """List the visible folders in `folder`, sorted."""
    found = [Path(entry) for entry in _visible(folder) if _is_folder(entry)]
    return [path for path in found if not _leads_up(path, [folder])]


def image_files(folder: Path) -> list[Path]:
    """List the images in `folder` and below it, sorted. A warning names those that aren't read."""
    return _keep_images(folder, {"": _files(folder, [])})[""]


def loose_images(folder: Path) -> list[Path]:
    """List the images in `folder` itself, sorted."""
    paths = (Path(entry) for entry in _visible(folder) if not _is_folder(entry))
    return list(filter(_is_image, paths))


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """List the images of each folder in `folder`, by its name."""
    return _keep_images(folder, {path.name: _files(path, [folder]) for path in subfolders(folder)})


def unwrapped(folder: Path) -> Path:
    """`folder`, or the folder inside it if it holds nothing else, as unpacking often leaves it."""
    entries = _visible(folder) if folder.is_dir() else []
    if len(entries) == 1 and _is_folder(entries[0]) and not entries[0].is_symlink():
        return unwrapped(Path(entries[0]))
    return folder


def warn_of_pages(files: Iterable[Path]) -> None:
    """Warn of files with several pages or frames, since only the first is read."""
    counts = {path: _pages(path) for path in files if path.suffix.lower() in PAGED_SUFFIXES}
    if paged := [path for path, count in counts.items() if count > 1]:
        warn(
            f"only the first page or frame is read of {counted(len(paged), 'file')}, such as "
            f"{paged[0]}, which has {counts[paged[0]]}. Save each page that matters as a file."
        )


def _files(folder: Path, above: list[Path]) -> list[Path]:
    files, chain = [], [*above, folder]
    for entry in _visible(folder):
        path = folder / entry.name
        if not _is_folder(entry):
            files += [] if _is_loop(entry) else [path]
        elif not _leads_up(path, chain):
            files += _files(path, chain)
    return files


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            kept = [e for e in entries if e.name[0] != "." and e.name.lower() not in SYSTEM_FOLDERS]
    except OSError as error:
        raise UserError(f"can't read the folder {folder}: {error.strerror}.") from error
    return sorted(kept, key=lambda entry: entry.name)


def _keep_images(folder: Path, files: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """Each group's images, with a word on the other files that look like images."""
    images: dict[str, list[Path]] = {name: [] for name in files}
    unread: list[Path] = []
    reports: list[Path] = []
    for name, paths in files.items():
        for path in paths:
            if _is_image(path):
                images[name].append(path)
            elif _is_dicom(path):
                (reports if _reads_dicom() else unread).append(path)
            elif path.suffix.lower() in UNREAD_SUFFIXES:
                unread.append(path)
    if reports:
        note(
            f"left out {counted(len(reports), 'DICOM file')} with no pixels in {folder}, such as "
            f"{reports[0].relative_to(folder)}"
        )
    if unread:
        kinds = Counter(path.suffix.lower() or "DICOM" for path in unread)
        extra = ", or install the `dicom` extra" if any(map(_is_dicom, unread)) else ""
        warn(
            f"{folder} has {counted(len(unread), 'file')} that can't be read "
            f"({', '.join(f'{count} {kind}' for kind, count in kinds.items())}), such as "
            f"{unread[0].relative_to(folder)}. Convert them to PNG{extra}."
        )
    return images


def _is_image(path: Path) -> bool:
    if _is_dicom(path):
        return _reads_dicom() and _has_pixels(path)
    return path.suffix.lower() in IMAGE_SUFFIXES


def _has_pixels(path: Path) -> bool:
    """False for the reports, plans and indexes that scanners put among their images."""
    from pydicom import dcmread

    try:
        header = dcmread(path, stop_before_pixels=True, force=True)
        kind = header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
        return "Rows" in header or "Image" in kind.name
    except Exception:  # decoding will say what is wrong with it
        return True


def _pages(path: Path) -> int:
    try:
        if _is_dicom(path):
            from pydicom import dcmread

            return int(dcmread(path, stop_before_pixels=True).get("NumberOfFrames", 1))
        if path.suffix.lower().startswith(".tif"):
            from tifffile import TiffFile

            with TiffFile(path) as file:
                return sum(not page.is_reduced for page in file.pages)  # type: ignore[union-attr]
        with Image.open(path) as image:
            return int(getattr(image, "n_frames", 1))
    except Exception:  # decoding will say what is wrong with it
        return 1


def _is_dicom(path: Path) -> bool:
    """Scanners often give their files no extension, or a number."""
    suffix = path.suffix.lower()
    return suffix in DICOM_SUFFIXES or (
        not suffix[1:].strip("0123456789") and is_dicom(start_of(path))
    )


def _reads_dicom() -> bool:
    return importlib.util.find_spec("pydicom") is not None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return not _is_loop(entry) and entry.is_dir()


def _is_loop(entry: os.DirEntry[str]) -> bool:
    try:
        entry.is_dir()
    except OSError:
        return True
    return False


def _leads_up(path: Path, chain: list[Path]) -> bool:
    """Whether `path` links to a folder of `chain`, or to one that holds it."""
    return path.is_symlink() and any(f.resolve().is_relative_to(path.resolve()) for f in chain)
