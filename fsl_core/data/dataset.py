"""The data set interface, and the five splits that a run uses."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from fsl_core.components.component import Component
from fsl_core.components.options import FilePath
from fsl_core.data.split import Split, rank_in_class
from fsl_core.errors import UserError, counted

MOST_CLASSES_NAMED = 8


@dataclass(frozen=True)
class Splits:
    """`train` has the seen classes, `val` and `test` unseen ones.

    `seen_val` and `seen_test` have further images of the seen classes, with the labels of `train`.
    """

    train: Split
    val: Split | None
    test: Split
    seen_val: Split | None = None
    seen_test: Split | None = None
    seen_source: str = "none"
    """Where `seen_test` comes from, for the results."""
    caveats: tuple[str, ...] = ()
    """What readers of the results must be told about this copy of the data."""
    made_here: bool = False
    """Whether the classes were split by fsl, so that the results must list them."""
    test_shots: Split | None = None
    """Images of the test classes that sessions learn from, where the data keeps those apart."""
    held_out: tuple[str, ...] = ()
    """Those of `seen_val` and `seen_test` that were taken out of `train`."""
    unvetted: bool = False
    """A user's own images: a run looks for copies, keeps them together, and warns of blanks."""
    scores_copies: bool = False
    """Whether those copies stay in the figures. If not, each new picture is tested once."""

    def named(self) -> dict[str, Split]:
        """The splits that exist."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Split)}

    def class_names(self) -> dict[str, list[str]]:
        """The classes of `train`, `val` and `test`."""
        parts = {"train": self.train, "val": self.val, "test": self.test}
        return {name: list(split.classes) if split else [] for name, split in parts.items()}


class Dataset(Component, ABC):
    """Named splits of labelled images."""

    kind = "dataset"
    folder: ClassVar[str] = ""
    """Its folder in `FSL_DATA`."""
    reads_any_path: ClassVar[bool] = False
    """Whether `fsl data` uses it for a folder or file that is no known data set."""
    own_photos: ClassVar[bool] = False
    """Whether it holds whatever a user gives it, and so has no published preprocessing."""
    from_imagenet: ClassVar[bool] = False
    """Whether weights pretrained on ImageNet have seen its unseen classes."""
    known_elsewhere: ClassVar[str] = ""
    """Which other training has seen its unseen classes: a warning for any loaded weights."""
    caveat: ClassVar[str] = ""
    """What readers of its results must be told."""

    class Options(Component.Options):
        root: FilePath | None = None
        """The data's folder. By default it is in `FSL_DATA`, which defaults to `data`."""
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = None
        """Images of each seen class kept for validation and for testing. Null: a tenth each."""
        limit: PositiveInt | None = None
        """For quick trials, the most images to use of each class in each split."""

    options: Options

    @abstractmethod
    def read(self) -> Splits:
        """List the images without decoding them. Raise a `UserError` if the data is missing."""

    @property
    def root(self) -> Path:
        data = Path(os.environ.get("FSL_DATA") or "data").expanduser().resolve()
        return self.options.root or data / self.folder

    def splits(self) -> Splits:
        """What `read` gives, with seen-class images held out where it has no extra ones."""
        splits = self.read()
        _refuse_empty(splits)
        splits = _hold_out(splits, self.options.holdout)
        if limit := self.options.limit:
            for name, split in splits.named().items():
                kept = split.take(rank_in_class(split.labels) < limit)
                splits = replace(splits, **{name: kept})  # type: ignore[arg-type]
        return splits

    def unchecked(self) -> dict[str, Split]:
        """All that can be listed, for an audit of data that `splits` refuses."""
        return self.read().named()


def small_classes(split: Split, needed: int, advice: str) -> list[str]:
    """A problem for each class with fewer than `needed` images, ending in `advice`."""
    counts = split.counts
    small = np.flatnonzero(counts < needed)
    problems = [
        f'class "{split.classes[label]}" in {split.origin} has '
        f"{counted(counts[label], 'image')}; {advice}"
        for label in small[:MOST_CLASSES_NAMED]
    ]
    if (more := len(small) - MOST_CLASSES_NAMED) > 0:
        problems.append(f"the same goes for {counted(more, 'more class')} in {split.origin}.")
    return problems


def _refuse_empty(splits: Splits) -> None:
    problems = []
    for split in (splits.train, splits.val, splits.test):
        if split is not None:
            problems += small_classes(split, 1, "add some, or remove the class.")
            problems += [] if split.classes else [f"there are no classes in {split.origin}."]
    if problems:
        raise UserError(*problems)


def _hold_out(splits: Splits, holdout: tuple[int, int] | None) -> Splits:
    """Keep the last images of each seen class out of training, validation before test.

    None are taken for a purpose that the data has extra images for.
    """
    train = splits.train
    sizes = train.counts[train.labels]
    least_val, least_test = holdout or (1, 1)
    least_val, least_test = (
        0 if splits.seen_val else least_val,
        0 if splits.seen_test else least_test,
    )
    if not (least := least_val + least_test):
        return splits
    advice = (
        f"a seen class needs {least + 1}, as {least} are held out of training. "
        "Add images, or lower dataset.holdout."
    )
    if problems := small_classes(train, least + 1, advice):
        raise UserError(*problems)
    scale = 1 if holdout else np.maximum(sizes // 10, 1)
    from_end = sizes - rank_in_class(train.labels)
    in_test, held = from_end <= least_test * scale, from_end <= least * scale
    if least_test:
        amount = f"{least_val} + {least_test} images" if holdout else "a tenth + a tenth"
        source = f"held out of training: {amount} of each class"
        splits = replace(splits, seen_test=train.take(in_test), seen_source=source)
    if least_val:
        splits = replace(splits, seen_val=train.take(held & ~in_test))
    taken = ("seen_val",) * bool(least_val) + ("seen_test",) * bool(least_test)
    return replace(splits, train=train.take(~held), held_out=taken)
