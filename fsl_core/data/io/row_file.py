"""A file of rows of numbers that fills in any order, from any number of processes."""

import contextlib
import errno
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsl_core.data.io.cache import go_without, keep_within_limit

CHECKSUM_BYTES = 4
SPARE_BYTES = 2 << 30
"""Left free on the disk, so that a cache never costs a checkpoint."""


@dataclass(frozen=True)
class Records:
    """Each row has a checksum, so one that is unwritten, torn or damaged is just missing."""

    path: Path
    width: int
    dtype: type[np.floating] = np.float16

    def read(self, rows: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Values [n,width], and which of the n were found."""
        values, found = np.empty((len(rows), self.width), self.dtype), np.zeros(len(rows), bool)
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            for place, row in enumerate(rows.tolist()):
                file.seek(self._offset(row))
                value = values[place]
                checksum, count = file.read(CHECKSUM_BYTES), file.readinto(value.data)
                found[place] = count == value.nbytes and checksum == _checksum(value)
        return values, found

    def write(self, rows: NDArray[np.int64], values: NDArray[Any]) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.path.parent).free < SPARE_BYTES + values.nbytes:
                raise OSError(errno.ENOSPC, "its disk is nearly full")
            if not self.path.exists():
                keep_within_limit()
                self.path.touch()
            with self.path.open("r+b") as file:
                for row, value in zip(rows.tolist(), values, strict=True):
                    file.seek(self._offset(row))
                    file.write(_checksum(value) + value.tobytes())
        except OSError as error:
            go_without(error)

    def _offset(self, row: int) -> int:
        return row * (CHECKSUM_BYTES + np.dtype(self.dtype).itemsize * self.width)


def _checksum(value: NDArray[Any]) -> bytes:
    return zlib.crc32(value.data).to_bytes(CHECKSUM_BYTES, "little")
