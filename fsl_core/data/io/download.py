"""Fetching a published file: resumed after a break, and kept only if its checksum is right."""

import functools
import hashlib
import os
import ssl
import time
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import certifi

from fsl_core.console import note, progress
from fsl_core.data.io.cache import cached, go_without, scratch_folder
from fsl_core.data.io.file_errors import WEB_PAGE
from fsl_core.data.io.opening import start_of
from fsl_core.errors import UserError
from fsl_core.files import cache_folder
from fsl_core.locks import take_turn

TIMEOUT_SECONDS = 20
BLOCK = 1 << 16
RETRY_SECONDS, MAX_RETRY_SECONDS = (1, 2, 4), 60
"""The waits before asking a busy server again, and the most that its Retry-After may make one."""
BUSY = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Download:
    """A published file, and the checksum that it must have.

    Args:
        url: Where it is published.
        md5: Its MD5 sum, in hexadecimal digits.
    """

    url: str
    md5: str

    def to(self, path: Path) -> Path:
        """Fetch the file, unless it is there already.

        Args:
            path: Where the file belongs.

        Returns:
            `path`, or a copy in the cache if its folder is read-only.
        """
        if path.exists():
            return path
        name = f"{self.md5}-{path.name}"
        try:
            cache = cache_folder("downloads")
            (cache / f"{self.md5}.lock").touch()
        except OSError as error:
            go_without(error)
            cache = scratch_folder()
        target = path
        if not _can_write(path.parent):
            target = cache / name
            for entry in (name, f"{name}.part"):
                cached("downloads", entry)
        with take_turn(cache / f"{self.md5}.lock", f"downloading {path.name}"):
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
            is_page = WEB_PAGE.match(start_of(part))
            part.unlink()
            raise OSError("it is a web page, not the data" if is_page else "wrong checksum")
        part.replace(target)

    def _complete(self, part: Path) -> None:
        """Reconnect after each break while the file grows, and a few times to a busy server."""
        waits = list(RETRY_SECONDS)
        while True:
            before = _size(part)
            try:
                return self._append(part)
            except HTTPError as error:
                error.close()
                if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    return None
                if error.code not in BUSY or not waits:
                    raise
                wait, asked = waits.pop(0), error.headers.get("Retry-After", "")
                wait = min(int(asked), MAX_RETRY_SECONDS) if asked.isdecimal() else wait
                note(f"the server answered {error.code}. Trying again in {wait} s")
                time.sleep(wait)
            except (OSError, HTTPException):
                if _size(part) <= before:
                    raise

    def _append(self, part: Path) -> None:
        request = Request(self.url, headers={"Range": f"bytes={_size(part)}-"})
        with urlopen(request, timeout=TIMEOUT_SECONDS, context=_certificates()) as response:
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


@functools.cache
def _certificates() -> ssl.SSLContext:
    """The system's and certifi's, since python.org's build for macOS comes with none."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _can_write(folder: Path) -> bool:
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
