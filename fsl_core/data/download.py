"""Fetching a published file: resumed after a break, and kept only if its checksum is right."""

import hashlib
import os
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from filelock import FileLock

from fsl_core.console import note, progress
from fsl_core.data.cache import go_without, scratch_folder
from fsl_core.data.damage import is_web_page
from fsl_core.errors import UserError
from fsl_core.files import cache_folder

TIMEOUT_SECONDS = 20
BLOCK = 1 << 16


@dataclass(frozen=True)
class Download:
    """A published file, and the checksum that it must have."""

    url: str
    md5: str

    def to(self, path: Path) -> Path:
        """`path`, fetched if it is absent. Where its folder is read-only, a copy in the cache."""
        if path.exists():
            return path
        try:
            cache = cache_folder("downloads")
            (cache / f"{self.md5}.lock").touch()
        except OSError as error:
            go_without(error)
            cache = scratch_folder()
        target = path if _can_write(path.parent) else cache / f"{self.md5}-{path.name}"
        with FileLock(cache / f"{self.md5}.lock"):
            try:
                if not target.exists():
                    self._fetch(target)
            except (OSError, HTTPException) as error:
                cause = getattr(error, "reason", None) or error
                raise UserError(
                    f"can't download {self.url}: {cause}. Try again, or get the file another way "
                    f"and put it in {path.parent} as {path.name}."
                ) from error
        return target

    def _fetch(self, target: Path) -> None:
        if os.environ.get("FSL_OFFLINE", "0") not in ("", "0"):
            raise OSError("FSL_OFFLINE is set")
        note(f"downloading {self.url}")
        part = target.with_name(f"{target.name}.part")
        resumed = _size(part) > 0
        self._complete(part)
        if resumed and _md5(part) != self.md5:  # the earlier part may be the damaged one
            part.unlink()
            self._complete(part)
        if _md5(part) != self.md5:
            cause = "it is a web page, not the data" if is_web_page(part) else "wrong checksum"
            part.unlink()
            raise OSError(cause)
        part.replace(target)

    def _complete(self, part: Path) -> None:
        """Reconnect after each break, for as long as the file grows."""
        while True:
            before = _size(part)
            try:
                return self._append(part)
            except (OSError, HTTPException) as error:
                if getattr(error, "code", None) == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    return None
                if isinstance(error, HTTPError) or _size(part) <= before:
                    raise

    def _append(self, part: Path) -> None:
        request = Request(self.url, headers={"Range": f"bytes={_size(part)}-"})
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            start = _size(part) if response.status == HTTPStatus.PARTIAL_CONTENT else 0
            total = start + int(response.headers.get("Content-Length", 0))
            part.parent.mkdir(parents=True, exist_ok=True)
            with (
                part.open("ab" if start else "wb") as file,
                progress(f"{part.stem} (KiB)", total >> 10, start >> 10) as advance,
            ):
                while block := response.read(BLOCK):
                    advance(file.write(block) >> 10)
        if _size(part) < total:
            raise OSError("the connection broke")


def _can_write(folder: Path) -> bool:
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
