"""Decoded, labelled images, ready to be gathered on the device."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsl_core.console import progress
from fsl_core.data.io.pixels import Pixels
from fsl_core.data.io.store import Store, open_store
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.readable_names import make_readable
from fsl_core.data.split import Indices, Split, rank_in_class
from fsl_core.errors import UserError
from fsl_core.files import digest
from fsl_core.runtime import Runtime

UPLOAD_CHUNK, BATCH_PIXELS = 4096, 1 << 21
GPU_SHARE = 0.4
"""Images stay on a GPU if they take at most this part of its free memory."""


@dataclass(frozen=True, eq=False)
class Images:
    """Decoded, labelled images, which are read from the cache when they are needed."""

    stores: Sequence[Store]
    """The arrays that hold the pixels."""
    rows: Indices
    """[M]: each image's place, counted through the stores as if they were one."""
    labels: Indices
    """[M]: each image's place in `classes`."""
    classes: tuple[str, ...]
    """The classes' names."""
    runtime: Runtime
    """The device that `gather` puts them on."""
    parts: tuple["Images", ...] = ()
    """What it was joined from, whose features are cached apart."""
    readable: Mapping[str, str] = field(default_factory=dict)
    """The readable names that the data set gave, by class."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> Indices:
        """How many images each class has."""
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def names(self) -> tuple[str, ...]:
        """The classes' names in plain words, for the methods that read them."""
        return tuple(self.readable.get(name) or make_readable(name) for name in self.classes)

    def take(self, index: Indices) -> "Images":
        """Choose some of the images.

        Args:
            index: Their places.

        Returns:
            Those images, with the same classes.
        """
        return replace(self, rows=self.rows[index], labels=self.labels[index], parts=())

    def first(self, per_class: int | None) -> "Images":
        """Choose the first images of each class.

        Args:
            per_class: The most to keep of each, or None for all.

        Returns:
            Those images, with the same classes.
        """
        kept = rank_in_class(self.labels) < (per_class or len(self))
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def joined(self, other: "Images", same_classes: bool = False) -> "Images":
        """Join two sets of images.

        Args:
            other: The images that come after these.
            same_classes: Whether they have these images' classes. If not, theirs are appended.

        Returns:
            All the images.
        """
        first_row = sum(len(store.pixels) for store in self.stores)
        rows = np.concatenate([self.rows, other.rows + first_row])
        classes = self.classes if same_classes else self.classes + other.classes
        labels = np.concatenate([self.labels, other.labels + len(classes) - len(other.classes)])
        stores = [*self.stores, *other.stores]
        readable = {**self.readable, **other.readable}
        return Images(stores, rows, labels, classes, self.runtime, (self, other), readable)

    def read(self, index: Indices) -> Pixels:
        """Read some images' pixels into the host's memory.

        Args:
            index: [n] their places.

        Returns:
            uint8 [n,side,side,C]
        """
        rows = self.rows[index]
        pixels = np.empty((len(rows), *self.stores[0].pixels.shape[1:]), np.uint8)
        for store in self.stores:
            inside = (rows >= 0) & (rows < len(store.pixels))
            pixels[inside] = store.pixels[rows[inside]]
            rows = rows - len(store.pixels)
        return pixels

    def gather(self, index: Indices) -> Tensor:
        """Put some images' pixels on the device.

        Args:
            index: [n] their places.

        Returns:
            uint8 [n,side,side,C]
        """
        if self._resident is None:
            return self.runtime.tensor(self.read(index))
        return self._resident[self.runtime.tensor(index)]

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """[M]: a hash of each image's pixels."""
        return np.concatenate([store.hashes for store in self.stores])[self.rows]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all the pixels and labels, which doesn't depend on where the files are."""
        return digest(self.hashes.tobytes(), self.labels.tobytes())

    @cached_property
    def _resident(self) -> Tensor | None:
        image, device = self.stores[0].pixels[0], self.runtime.device
        if not self.runtime.on_cuda:
            return None
        if len(self) * image.size > GPU_SHARE * torch.cuda.mem_get_info(device)[0]:
            return None
        pixels = torch.empty((len(self), *image.shape), dtype=torch.uint8, device=device)
        for start in range(0, len(self), UPLOAD_CHUNK):
            index = np.arange(start, min(start + UPLOAD_CHUNK, len(self)))
            pixels[start : start + UPLOAD_CHUNK] = torch.from_numpy(self.read(index))
        return pixels


def decode_splits(
    splits: Mapping[str, Split], preprocess: Preprocess, runtime: Runtime
) -> dict[str, Images]:
    """Splits of one source share a store. Unreadable images of all are reported together."""
    stores = {}
    problems: list[str] = []
    for key, source in {id(split.source): split.source for split in splits.values()}.items():
        try:
            stores[key] = open_store(source, preprocess)
        except UserError as error:
            problems += error.problems
    if problems:
        raise UserError(*problems)
    return {
        name: Images([stores[id(split.source)]], split.rows, split.labels, split.classes, runtime)
        for name, split in splits.items()
    }


def batches(data: Mapping[str, Images], work: str) -> Iterator[Pixels]:
    """All the images of all splits, in order, with a progress bar for that `work`."""
    with progress(work, sum(map(len, data.values()))) as advance:
        for images in data.values():
            size = max(BATCH_PIXELS // images.stores[0].pixels.shape[1] ** 2, 1)
            for start in range(0, len(images), size):
                yield (pixels := images.read(np.arange(start, min(start + size, len(images)))))
                advance(len(pixels))
