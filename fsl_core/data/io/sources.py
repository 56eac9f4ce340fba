"""Where a data set's images come from. A source is read in order, once, to fill a store."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fsl_core.data.io.decode import decode
from fsl_core.data.io.opening import RawImage
from fsl_core.data.io.parallel import parallel_map, worker_count
from fsl_core.data.io.pixels import Pixels, is_ready
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError
from fsl_core.files import digest

CHUNK_IMAGES, CHUNK_BYTES = 256, 1 << 22
PROCESSES_FROM_IMAGES = 2000
"""Below this, threads are done before processes would have paid for their start."""


class ImageSource(ABC):
    """A sequence of images that have not been decoded yet.

    Subclass it for images that are packed in a format of their own. `Files` is for image files,
    and `ImageList` for images in memory.

    Example:
        >>> import numpy as np
        >>> class Greys(ImageSource):
        ...     def __len__(self): return 3
        ...     def key(self): return "greys-1"
        ...     def name(self, row): return f"grey {row}"
        ...     def raw(self): return (np.full((9, 9), v, np.uint8) for v in (0, 128, 255))
        >>> np.concatenate(list(Greys().decoded(Preprocess(size=8)))).shape
        (3, 8, 8, 3)
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def key(self) -> str:
        """Identify the images for the cache of decoded ones.

        Returns:
            A text that is quick to find, and changes whenever an image does.
        """

    @abstractmethod
    def name(self, row: int) -> str:
        """Name an image for a message.

        Args:
            row: Its place, from 0.

        Returns:
            Its path, or whatever else lets a user find it.
        """

    def group(self, row: int) -> str:
        """Name an image's group, such as a part or a patient, which no split may divide.

        Args:
            row: Its place, from 0.

        Returns:
            The group's name, or "" for an image that is in none, as by default.
        """
        return ""

    @abstractmethod
    def raw(self) -> Iterator[RawImage]:
        """Read every image, in order.

        Returns:
            For each, a path, a file's bytes, a PIL image, or an array [H,W] or [H,W,C].
        """

    def sample(self, rows: Sequence[int]) -> list[RawImage]:
        """Read a few images out of order, to see their sizes and their range of values.

        Args:
            rows: Their places.

        Returns:
            The images as `raw` gives them, or none if this source can only be read in order.
        """
        return []

    def decoded(self, preprocess: Preprocess) -> Iterator[Pixels]:
        """Decode every image, on all cores. Unreadable ones are reported in one `UserError`.

        Args:
            preprocess: The stored size, and how an image is read.

        Returns:
            The images in order, in uint8 chunks [n,side,side,C].
        """
        images = iter(self.raw())
        if (first := next(images, None)) is None:
            return
        workers = 1 if is_ready(first, preprocess) else worker_count()
        fitting = CHUNK_BYTES // (preprocess.side**2 * preprocess.channels)
        size = max(min(CHUNK_IMAGES, fitting, len(self) // workers), 1)
        named = ((raw, self.name(row)) for row, raw in enumerate(itertools.chain([first], images)))
        chunks = iter(lambda: list(itertools.islice(named, size)), [])
        work, many = partial(_decode_chunk, preprocess), len(self) >= PROCESSES_FROM_IMAGES
        problems: list[str] = []
        for pixels, failed in parallel_map(work, chunks, workers, processes=many):
            problems += failed
            if not problems:
                yield pixels
        if problems:
            raise UserError(*sorted(problems))


def _decode_chunk(
    preprocess: Preprocess, chunk: list[tuple[RawImage, str]]
) -> tuple[Pixels, list[str]]:
    pixels = np.empty((len(chunk), preprocess.side, preprocess.side, preprocess.channels), np.uint8)
    problems = []
    for row, (raw, name) in enumerate(chunk):
        try:
            pixels[row] = decode(raw, preprocess, name)
        except UserError as error:
            problems.append(str(error))
    return pixels, problems


class ImageList(ImageSource):
    """Images that a program holds.

    Args:
        images: Arrays, files' bytes, or PIL images with no palette. For paths, use `Files`.
        names: What messages call each image. By default they give its place.
    """

    def __init__(self, images: Sequence[RawImage], names: Sequence[str] = ()) -> None:
        self.images, self.names = images, names

    def __len__(self) -> int:
        return len(self.images)

    def key(self) -> str:
        """Return a hash of the images' values."""
        arrays = map(np.asarray, self.images)
        return digest([digest(list(array.shape), array.tobytes()) for array in arrays])

    def name(self, row: int) -> str:
        """Return the given name of the image at `row`, or else its place."""
        return self.names[row] if self.names else f"image {row}"

    def raw(self) -> Iterator[RawImage]:
        """Return the images as they were given, in order."""
        return iter(self.images)

    def sample(self, rows: Sequence[int]) -> list[RawImage]:
        """Return the images at `rows`, as they were given."""
        return [self.images[row] for row in rows]


class Files(ImageList):
    """A source with one image in each file.

    Args:
        paths: The files.
        groups: The name of a file's group, where it has one.
    """

    def __init__(self, paths: Sequence[Path], groups: Mapping[Path, str] | None = None) -> None:
        super().__init__(paths)
        self.paths, self.groups = paths, groups or {}

    def key(self) -> str:
        """Return a hash of the files' paths, sizes and times."""
        return digest([file_stamp(path) for path in self.paths])

    def name(self, row: int) -> str:
        """Return the path of the image at `row`."""
        return str(self.paths[row])

    def group(self, row: int) -> str:
        """Return the group of the image at `row`, or ""."""
        return self.groups.get(self.paths[row], "") if self.groups else ""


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
    """Describe a file's state without reading it, for a source's `key`.

    Args:
        path: The file.

    Returns:
        Its path, size and times. The inode's change time catches a restored modified time.
    """
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}.") from error
    return [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
