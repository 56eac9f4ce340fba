"""Images that come as one large array."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from fsl_core import ImageSource, UserError
from fsl_core.data.decode import Pixels
from fsl_core.data.sources import file_stamp
from fsl_core.files import digest


class NpzImages(ImageSource):
    """A uint8 array [n,H,W,3] in an .npz file, streamed, since it may be larger than memory."""

    def __init__(self, path: Path, member: str, bgr: bool = False) -> None:
        self.path, self.member, self.bgr = path, member, bgr
        with self._open() as (_, shape):
            self.shape = shape

    def __len__(self) -> int:
        return self.shape[0]

    def key(self) -> str:
        return digest(file_stamp(self.path), self.member, self.bgr)

    def name(self, row: int) -> str:
        return f"{self.path}[{row}]"

    def raw(self) -> Iterator[Pixels]:
        with self._open() as (file, shape):
            for _ in range(shape[0]):
                image = np.frombuffer(file.read(math.prod(shape[1:])), np.uint8).reshape(shape[1:])
                yield image[..., ::-1] if self.bgr else image

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], tuple[int, ...]]]:
        try:
            with zipfile.ZipFile(self.path) as archive, archive.open(f"{self.member}.npy") as file:
                np.lib.format.read_magic(file)
                shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
                if len(shape) != 4 or shape[3] != 3 or fortran_order or dtype != np.uint8:
                    raise ValueError(f"it holds {dtype} {list(shape)}, not uint8 [n, H, W, 3]")
                yield file, shape
        except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise UserError(f"can't read `{self.member}` in {self.path}: {error}") from error
