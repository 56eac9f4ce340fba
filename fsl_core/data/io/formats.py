"""Which files are images that can be read."""

import importlib.util
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from fsl_core.console import note, warn
from fsl_core.data.io.dicom import is_dicom
from fsl_core.data.io.opening import start_of
from fsl_core.errors import counted

DICOM_SUFFIXES = {".dcm", ".dicom"}
IMAGE_SUFFIXES = {
    *DICOM_SUFFIXES,
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp", ".j2k", ".jp2", ".jpf", ".jpx"),
}
"""The suffixes of the image files that are read, in lower case."""
UNREAD_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".raw", ".rw2"),
    *(".czi", ".fits", ".gz", ".lif", ".mha", ".nd2", ".ndpi", ".nii", ".npy", ".nrrd", ".svs"),
    *(".eps", ".exr", ".hdr", ".ico", ".jxl", ".pbm", ".pdf", ".pnm", ".psd", ".svg", ".tga"),
    *(".avi", ".mkv", ".mov", ".mp4", ".webm"),
}
PAGED_SUFFIXES = {".gif", ".tif", ".tiff", ".webp"} | DICOM_SUFFIXES


def warn_of_pages(files: Iterable[Path]) -> None:
    """Warn of files with several pages or frames, since only the first is read.

    Args:
        files: Image files of any format.
    """
    counts = {path: _pages(path) for path in files if path.suffix.lower() in PAGED_SUFFIXES}
    if paged := [path for path, count in counts.items() if count > 1]:
        warn(
            f"only the first page or frame is read of {counted(len(paged), 'file')}, such as "
            f"{paged[0]}, which has {counts[paged[0]]}. Save each page that matters as a file."
        )


def keep_images(folder: Path, files: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """Keep each group's images, and warn of the other files in `folder` that look like images."""
    images: dict[str, list[Path]] = {name: [] for name in files}
    unread: list[Path] = []
    reports: list[Path] = []
    for name, paths in files.items():
        for path in paths:
            if is_image(path):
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


def is_image(path: Path) -> bool:
    """Whether a file is an image that can be read, going by its name or its DICOM header."""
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
    is_unnamed = not suffix[1:].strip("0123456789")
    return suffix in DICOM_SUFFIXES or (is_unnamed and is_dicom(start_of(path)))


def _reads_dicom() -> bool:
    return importlib.util.find_spec("pydicom") is not None
