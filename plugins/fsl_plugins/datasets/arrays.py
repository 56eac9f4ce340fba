"""Images that come many to a file: as one large array, or as a list of PNG buffers."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from fsl_core import ImageSource, Split, Splits, UserError, digest
from fsl_core.data import MOST_PIXELS, Pixels, check_expansion, file_stamp, reading, unreadable
from fsl_plugins.datasets.pickles import pickled_pngs, read_pickle


class Packed(ImageSource):
    """`count` images in one file."""

    def __init__(self, path: Path, count: int) -> None:
        self.path, self.count = path, count

    def __len__(self) -> int:
        return self.count

    def key(self) -> str:
        return digest(type(self).__name__, file_stamp(self.path))

    def name(self, row: int) -> str:
        return f"{self.path}[{row}]"

    def labelled(self, labels: Sequence[Any], origin: Path) -> Split:
        """With a class name or number for each image, from the file `origin`."""
        if len(labels) != len(self):
            raise UserError(f"{origin} has {len(labels)} labels for {len(self)} images.")
        return Split.of(self, np.asarray(labels).ravel().tolist(), self.path)


class PickledArray(Packed):
    """RGB uint8 [n,H,W,3] under `member` of a pickled mapping. It is read again when needed."""

    def __init__(self, path: Path, content: dict[str, Any], member: str) -> None:
        array = np.asarray(content[member])
        _check_shape(path, array.shape, array.dtype)
        super().__init__(path, len(array))
        self.member = member

    def raw(self) -> Iterator[Pixels]:
        yield from np.asarray(read_pickle(self.path)[self.member])


class PickledPngs(Packed):
    """A pickled list of PNG buffers. `count` is checked as they are read, to save a pass."""

    def raw(self) -> Iterator[bytes]:
        found = 0
        for found, png in enumerate(pickled_pngs(self.path), 1):
            if found <= self.count:
                yield png
        if found != self.count:
            raise UserError(f"{self.path} has {found} images for {self.count} labels.")


class BgrNpz(Packed):
    """BGR uint8 [n,H,W,3] as `images` in an .npz file, streamed, since it may exceed memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as (_, shape):
            super().__init__(path, shape[0])

    def raw(self) -> Iterator[Pixels]:
        with self._open() as (file, shape):
            for _ in range(shape[0]):
                image = np.frombuffer(file.read(math.prod(shape[1:])), np.uint8).reshape(shape[1:])
                yield np.dstack([image[..., channel] for channel in (2, 1, 0)])

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], tuple[int, ...]]]:
        with reading(self.path), zipfile.ZipFile(self.path) as npz, npz.open("images.npy") as file:
            np.lib.format.read_magic(file)
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
            _check_shape(self.path, shape, dtype)
            if fortran_order:
                raise ValueError("its array is in Fortran order. Save it in C order")
            check_expansion(self.path, math.prod(shape))
            yield file, shape


def numbered_apart(train: Split, val: Split, test: Split) -> Splits:
    """Where each split numbers its classes from 0, the split's name goes before the number."""
    parts = {"train": train, "val": val, "test": test}
    if all("0" in split.classes for split in parts.values()):
        train, val, test = (
            replace(split, classes=tuple(f"{name}/{number}" for number in split.classes))
            for name, split in parts.items()
        )
    return Splits(train, val, test)


def _check_shape(path: Path, shape: tuple[int, ...], dtype: Any) -> None:
    if len(shape) != 4 or shape[3] != 3 or dtype != np.uint8:
        raise unreadable(path, f"it holds {dtype} {list(shape)}, not uint8 [n, H, W, 3]")
    if shape[1] * shape[2] > MOST_PIXELS:
        raise unreadable(path, f"its images have over {MOST_PIXELS // 10**6} million pixels")
