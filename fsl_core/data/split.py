"""Labelled images that have not been decoded yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fsl_core.data.io.sources import Files, ImageSource, Rotated
from fsl_core.errors import counted

Indices = NDArray[np.int64]
"""An array of places or labels."""
MAX_CLASSES_NAMED = 8


@dataclass(frozen=True, eq=False)
class Split:
    """Labelled images that have not been decoded yet: some rows of a source, with their classes.

    Example:
        >>> from pathlib import Path
        >>> files = {"dog": [Path("1.jpg")], "cat": [Path("2.jpg"), Path("3.jpg")]}
        >>> split = Split.of_files(files, "pets")
        >>> split.classes, split.labels.tolist()
        (('cat', 'dog'), [0, 0, 1])
        >>> len(split.with_classes(["dog"]))
        1
    """

    source: ImageSource
    """What reads the images. Splits that share one are decoded together."""
    rows: Indices
    """[M]: each image's place in `source`."""
    labels: Indices
    """[M]: each image's place in `classes`."""
    classes: tuple[str, ...]
    """The classes' names."""
    origin: str
    """Where the images are, for messages."""

    @classmethod
    def of(cls, source: ImageSource, names: Sequence[Any], origin: object) -> Self:
        """Make a split of all the images of a source.

        Args:
            source: The images.
            names: Each image's class, as a name or a number.
            origin: Where they are, for messages.

        Returns:
            The split, with its classes sorted.
        """
        classes = sorted(set(names))
        index = {name: label for label, name in enumerate(classes)}
        labels = np.array([index[name] for name in names], np.int64)
        return cls(source, np.arange(len(labels)), labels, tuple(map(str, classes)), str(origin))

    @classmethod
    def of_files(
        cls,
        files: Mapping[str, Sequence[Path]],
        origin: object,
        sort: bool = True,
        groups: Mapping[Path, str] | None = None,
    ) -> Self:
        """Make a split of image files.

        Args:
            files: The files of each class, by its name.
            origin: Where they are, for messages.
            sort: Whether to sort each class's files. The last are those that are held out.
            groups: The name of a file's group, where it has one. No later split divides a group.

        Returns:
            The split, with its classes sorted. One with no files is kept.
        """
        classes = tuple(sorted(files))
        members = (sorted(files[name], key=str) if sort else files[name] for name in classes)
        paths = [path for own in members for path in own]
        labels = np.repeat(np.arange(len(classes)), [len(files[name]) for name in classes])
        return cls(Files(paths, groups), np.arange(len(paths)), labels, classes, str(origin))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> Indices:
        """How many images each class has."""
        return np.bincount(self.labels, minlength=len(self.classes))

    def take(self, which: NDArray[Any]) -> Self:
        """Choose some of the images.

        Args:
            which: A mask [M], or their places in this split.

        Returns:
            A split of those images, with the same classes.
        """
        return replace(self, rows=self.rows[which], labels=self.labels[which])

    def with_classes(self, classes: Sequence[str]) -> Self:
        """Choose some of the classes.

        Args:
            classes: Their names.

        Returns:
            A split of their images, labelled in the order of `classes`.
        """
        index = {name: label for label, name in enumerate(classes)}
        labels = np.array([index.get(name, -1) for name in self.classes], np.int64)[self.labels]
        return replace(self, labels=labels, classes=tuple(classes)).take(labels >= 0)

    def without_empty_classes(self) -> Self:
        """Leave out the classes that have no image.

        Returns:
            The same images, with the other classes labelled from 0.
        """
        return self.with_classes(list(compress(self.classes, self.counts)))

    def rotated(self) -> Self:
        """Make four classes of each, by turning its images by 0, 90, 180 and 270 degrees.

        Returns:
            A split whose classes are called `<name>/rot000` to `<name>/rot270`.
        """
        turns = np.arange(4)
        return replace(
            self,
            source=Rotated(self.source),
            rows=(4 * self.rows[:, None] + turns).ravel(),
            labels=(4 * self.labels[:, None] + turns).ravel(),
            classes=tuple(f"{name}/rot{90 * turn:03d}" for name in self.classes for turn in turns),
        )


def rank_in_class(labels: Indices) -> Indices:
    """Number the images within each class.

    Args:
        labels: [M] the images' classes.

    Returns:
        [M]: for each image, how many of its class come before it.

    Example:
        >>> import numpy as np
        >>> rank_in_class(np.array([0, 1, 0, 0, 1])).tolist()
        [0, 0, 1, 2, 1]
    """
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    ranks = np.empty_like(labels)
    ranks[order] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


def small_classes(split: Split, needed: int, advice: str) -> list[str]:
    """Describe the classes that have too few images.

    Args:
        split: The images.
        needed: How many each class needs.
        advice: What the user should do, which ends each problem.

    Returns:
        The problems for a `UserError`: one for each of the first few classes, and one for the rest.
    """
    counts = split.counts
    small = np.flatnonzero(counts < needed)
    problems = [
        f'class "{split.classes[label]}" in {split.origin} has '
        f"{counted(counts[label], 'image')}; {advice}"
        for label in small[:MAX_CLASSES_NAMED]
    ]
    if (more := len(small) - MAX_CLASSES_NAMED) > 0:
        problems.append(f"the same goes for {counted(more, 'more class')} in {split.origin}.")
    return problems
