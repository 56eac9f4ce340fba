"""Labelled images that have not been decoded yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fsl_core.data.io.sources import Files, ImageSource, Rotated

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Split:
    """Some rows of a source, each with the index of its class."""

    source: ImageSource
    rows: Indices
    labels: Indices
    classes: tuple[str, ...]
    origin: str
    """Where the images are, for messages."""

    @classmethod
    def of(cls, source: ImageSource, names: Sequence[Any], origin: object) -> Self:
        """All of `source`, given each image's class name or number. Classes are sorted."""
        classes = sorted(set(names))
        index = {name: label for label, name in enumerate(classes)}
        labels = np.array([index[name] for name in names], np.int64)
        return cls(source, np.arange(len(labels)), labels, tuple(map(str, classes)), str(origin))

    @classmethod
    def of_files(
        cls, files: Mapping[str, Sequence[Path]], origin: object, sort: bool = True
    ) -> Self:
        """Image files by class name. Classes are sorted, and an empty one is kept."""
        classes = tuple(sorted(files))
        groups = (sorted(files[name], key=str) if sort else files[name] for name in classes)
        paths = [path for group in groups for path in group]
        labels = np.repeat(np.arange(len(classes)), [len(files[name]) for name in classes])
        return cls(Files(paths), np.arange(len(paths)), labels, classes, str(origin))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> Indices:
        """Images in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    def take(self, which: NDArray[Any]) -> Self:
        """Some images, by mask or index, with the same classes."""
        return replace(self, rows=self.rows[which], labels=self.labels[which])

    def with_classes(self, classes: Sequence[str]) -> Self:
        """The images of `classes` alone, labelled in that order."""
        index = {name: label for label, name in enumerate(classes)}
        labels = np.array([index.get(name, -1) for name in self.classes], np.int64)[self.labels]
        return replace(self, labels=labels, classes=tuple(classes)).take(labels >= 0)

    def rotated(self) -> Self:
        """Each class as four: turned by 0, 90, 180 and 270 degrees."""
        turns = np.arange(4)
        return replace(
            self,
            source=Rotated(self.source),
            rows=(4 * self.rows[:, None] + turns).ravel(),
            labels=(4 * self.labels[:, None] + turns).ravel(),
            classes=tuple(f"{name}/rot{90 * turn:03d}" for name in self.classes for turn in turns),
        )


def rank_in_class(labels: Indices) -> Indices:
    """For each image, how many of its class come before it."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    ranks = np.empty_like(labels)
    ranks[order] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks
