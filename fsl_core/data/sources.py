"""Where a data set's images come from. A source is read in order, once, to fill a store."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fsl_core.data.decode import Pixels, RawImage, decode
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError
from fsl_core.files import digest

CHUNK = 256


class ImageSource(ABC):
    """A sequence of images that have not been decoded yet."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def key(self) -> str:
        """A value that is quick to find, and changes whenever an image does."""

    @abstractmethod
    def name(self, row: int) -> str:
        """What a message calls one image."""

    @abstractmethod
    def raw(self) -> Iterator[RawImage]:
        """Every image, in order."""

    def decoded(self, preprocess: Preprocess) -> Iterator[Pixels]:
        """Every image, in chunks [n,side,side,C]. Unreadable ones are reported together."""
        problems: list[str] = []

        def attempt(item: tuple[int, RawImage]) -> Pixels | None:
            try:
                return decode(item[1], preprocess, self.name(item[0]))
            except UserError as error:
                problems.append(str(error))
                return None

        items = enumerate(self.raw())
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            while chunk := list(itertools.islice(items, CHUNK)):
                images = [image for image in pool.map(attempt, chunk) if image is not None]
                if not problems:
                    yield np.stack(images)
        if problems:
            raise UserError(*sorted(problems))


class Files(ImageSource):
    """One image a file."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def key(self) -> str:
        return digest([file_stamp(path) for path in self.paths])

    def name(self, row: int) -> str:
        return str(self.paths[row])

    def raw(self) -> Iterator[RawImage]:
        return iter(self.paths)


class Rotated(ImageSource):
    """Each image of another source in its four rotations: row 4i + r is image i, turned r times."""

    def __init__(self, source: ImageSource) -> None:
        self.source = source

    def __len__(self) -> int:
        return 4 * len(self.source)

    def key(self) -> str:
        return digest("rotated", self.source.key())

    def name(self, row: int) -> str:
        return f"{self.source.name(row // 4)} turned by {row % 4 * 90}°"

    def raw(self) -> Iterator[RawImage]:
        return self.source.raw()

    def decoded(self, preprocess: Preprocess) -> Iterator[Pixels]:
        for chunk in self.source.decoded(preprocess):
            turned = np.stack([np.rot90(chunk, turns, (1, 2)) for turns in range(4)], 1)
            yield turned.reshape(-1, *chunk.shape[1:])


def file_stamp(path: Path) -> list[Any]:
    """What changes when a file does. The inode's change time catches a restored modified time."""
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}.") from error
    return [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
