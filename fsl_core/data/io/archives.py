"""Unpacking zip and tar files into the cache. Only plain files are written, and only there."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from fsl_core.console import note
from fsl_core.data.io.cache import NO_ROOM, built_once, go_without, scratch_folder
from fsl_core.data.io.file_errors import DAMAGE, DAMAGED, unreadable
from fsl_core.data.io.sources import file_stamp
from fsl_core.errors import UserError
from fsl_core.files import digest

UNPACKED_FORMAT = 1
SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tm")
"""The last is a Teachable Machine project, which is a zip file."""
MAX_FILES = 5_000_000
MAX_EXPANSION, ALWAYS_ALLOWED_BYTES = 100, 1 << 30
UTF8_FLAG = 0x800


def is_archive(path: Path) -> bool:
    """Tell a zip or tar file by its suffix.

    Args:
        path: Any path.

    Returns:
        Whether it is a file that `unpacked` takes.
    """
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


def unpacked(archive: Path) -> Path:
    """Unpack a zip or tar file into the cache, unless it is there already.

    Args:
        archive: The file. One with links, or with paths that lead out of it, is refused.

    Returns:
        The folder with its files.
    """
    key = digest(UNPACKED_FORMAT, file_stamp(archive))
    try:
        return built_once("archives", key, lambda folder: _unpack(archive, folder))
    except OSError as error:
        go_without(error)
    _unpack(archive, folder := scratch_folder())
    return folder


def regional_names(archive: Path) -> set[str]:
    """List the names of files and folders that a zip file has in an encoding that it doesn't give.

    Windows writes them in its region's encoding, and they are unpacked as if it were the Western.

    Args:
        archive: Any path.

    Returns:
        The names as they are unpacked. There are none unless it is a zip file.
    """
    if not (is_archive(archive) and zipfile.is_zipfile(archive)):
        return set()
    with zipfile.ZipFile(archive) as file:
        unflagged = [each for each in file.infolist() if not each.flag_bits & UTF8_FLAG]
    names = [each.filename for each in unflagged if _zip_name(each) == each.orig_filename]
    return {part for name in names for part in PureWindowsPath(name).parts if not part.isascii()}


def check_expansion(archive: Path, size: int, files: int = 1) -> None:
    """Refuse an archive that would unpack to far more bytes, or files, than images do.

    Args:
        archive: The file.
        size: The bytes that it unpacks to.
        files: How many files it holds.
    """
    limit = max(MAX_EXPANSION * archive.stat().st_size, ALWAYS_ALLOWED_BYTES)
    if size > limit or files > MAX_FILES:
        raise UserError(
            f"{archive} expands to over {MAX_EXPANSION} times its size, or to over "
            f"{MAX_FILES:,} files, which no set of images does. "
            "If you trust it, unpack it yourself."
        )


def _unpack(archive: Path, folder: Path) -> None:
    note(f"unpacking {archive}")
    members = _zip_members if zipfile.is_zipfile(archive) else _tar_members
    try:
        for name, content in members(archive):
            path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
            if path.anchor or ".." in path.parts:
                raise UserError(f"{archive} is refused: {name} would be outside its folder.")
            target = folder.joinpath(*path.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(content, file)
    except DAMAGE as error:
        raise unreadable(archive, DAMAGED) from error
    except (OSError, RuntimeError) as error:  # the latter is for passwords and rare compressions
        if getattr(error, "errno", None) in NO_ROOM:
            raise
        raise UserError(f"can't unpack {archive} into {folder.parent}: {error}") from error


def _zip_members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(archive) as file:
        members = [member for member in file.infolist() if member.filename[-1:] not in "/\\"]
        check_expansion(archive, sum(member.file_size for member in members), len(members))
        for member in members:
            with file.open(member) as content:
                yield _zip_name(member), content


def _zip_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without the flag that says so."""
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def _tar_members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    size = 0
    with tarfile.open(archive) as file:
        for count, member in enumerate(file, 1):
            size += member.size
            check_expansion(archive, size, count)
            if member.isfile() and (content := file.extractfile(member)):
                yield member.name, content
            elif not member.isdir():
                raise UserError(
                    f"{archive} is refused: {member.name} is a link or a device. "
                    "If you trust it, unpack it yourself."
                )
