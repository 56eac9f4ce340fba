"""The data set interface, and the five splits that a run uses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from fsl_core.components.component import Component
from fsl_core.components.options import FilePath, data_folder
from fsl_core.data.class_names import ClassNames
from fsl_core.data.images import Images
from fsl_core.data.readable_names import read_names_file
from fsl_core.data.split import Split, rank_in_class, small_classes
from fsl_core.errors import UserError


@dataclass(frozen=True)
class Splits:
    """The images of a data set, by what a run uses them for.

    Example:
        >>> splits = check("quickstart").splits
        >>> {name: len(split.classes) for name, split in splits.named().items()}
        {'train': 65, 'val': 16, 'test': 20, 'seen_val': 65, 'seen_test': 65}
    """

    train: Split
    """The seen classes, which are trained on. With `test_shots` there may be none."""
    val: Split | None
    """Unseen classes by which weights are selected and scores calibrated."""
    test: Split
    """Other unseen classes, for the results."""
    seen_val: Split | None = None
    """Further images of the seen classes, with the labels of `train`, to go with `val`."""
    seen_test: Split | None = None
    """Further images of the seen classes, with the labels of `train`, to go with `test`."""
    seen_source: str = "none"
    """Where `seen_test` comes from, for the results."""
    caveats: tuple[str, ...] = ()
    """What readers of the results must be told about this copy of the data."""
    split_by_fsl: bool = False
    """Whether the classes were split by fsl, so that the results must list them."""
    test_shots: Split | None = None
    """Images of the test classes that sessions learn from, where the data keeps those apart."""
    held_out: tuple[str, ...] = ()
    """Those of `seen_val` and `seen_test` that were taken out of `train`."""
    screen: Callable[["Splits", Mapping[str, Images]], "Splits"] | None = None
    """Revises the splits once they are decoded. For a user's own images it is `drop_copies`."""
    readable_names: Mapping[str, str] = field(default_factory=dict)
    """What classes with coded names are called in plain words. ImageNet's ids are known already."""

    def named(self) -> dict[str, Split]:
        """List the splits that exist.

        Returns:
            Each by the name of its field.
        """
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Split)}

    def with_caveat(self, caveat: str) -> "Splits":
        """Add a caveat.

        Args:
            caveat: A sentence for readers of the results. It names no path and no photo.

        Returns:
            The same splits, with it after their other caveats.
        """
        return replace(self, caveats=(*self.caveats, caveat))

    def class_names(self) -> dict[str, list[str]]:
        """List the classes.

        Returns:
            The names of the classes of `train`, `val` and `test`, by those keys.
        """
        parts = {"train": self.train, "val": self.val, "test": self.test}
        return {name: list(split.classes) if split else [] for name, split in parts.items()}


class Dataset(Component, ABC):
    """A plugin that lists labelled images, and splits them into seen and unseen classes.

    A subclass gives a `name` and implements `read`.

    Example:
        >>> import numpy as np
        >>> from fsl_core.data import ImageList
        >>> class Noise(Dataset):
        ...     name = "noise"
        ...     def read(self):
        ...         images = np.random.default_rng(0).integers(256, size=(40, 8, 8), dtype=np.uint8)
        ...         every = Split.of(ImageList(images), list("abcd") * 10, "noise")
        ...         return Splits(every.with_classes("ab"), None, every.with_classes("cd"))
        >>> Noise(Noise.Options()).splits().train.counts.tolist()  # two of ten are held out
        [8, 8]
    """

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
        names_file: FilePath | None = Field(default=None, exclude_if=lambda path: path is None)
        """Lines of `class: readable name`, for the methods that read names."""

    options: Options

    @abstractmethod
    def read(self) -> Splits:
        """List the images without decoding them. Raise a `UserError` if the data is missing.

        Returns:
            The splits. `seen_val` and `seen_test` are for data that has extra seen-class images.
        """

    @property
    def root(self) -> Path:
        """The data's folder: the option `root`, or else `folder` in `FSL_DATA`."""
        return self.options.root or data_folder() / self.folder

    def splits(self) -> Splits:
        """Read and check the data, and apply the options `holdout`, `limit` and `names_file`.

        Returns:
            What `read` gives, with seen-class images held out where it has no extra ones.
        """
        splits = self.read()
        _refuse_empty(splits)
        splits = _hold_out(splits, self.options.holdout)
        if limit := self.options.limit:
            for name, split in splits.named().items():
                kept = split.take(rank_in_class(split.labels) < limit)
                splits = replace(splits, **{name: kept})  # type: ignore[arg-type]
        return _add_names(splits, self.options.names_file) if self.options.names_file else splits

    def unchecked(self) -> dict[str, Split]:
        """List the images as they are given, even if `splits` would refuse them.

        Returns:
            The parts by name, for `fsl data audit` and `fsl fit`.
        """
        return self.read().named()


def _add_names(splits: Splits, path: Path) -> Splits:
    classes = {name for split in splits.named().values() for name in split.classes}
    spellings = ClassNames(classes)
    given = {spellings.spelling(name): text for name, text in read_names_file(path).items() if text}
    if not classes & given.keys():
        raise UserError(
            f"dataset.names_file: {path} describes none of the data's classes. Give it lines such "
            f"as `{min(classes)}: its name in words`."
        )
    return replace(splits, readable_names={**splits.readable_names, **given})


def _refuse_empty(splits: Splits) -> None:
    """Only data that keeps its shots apart may have no seen class."""
    problems, needs_seen = [], splits.train.classes or not splits.test_shots
    for split in (splits.train if needs_seen else None, splits.val, splits.test):
        if split is not None:
            problems += small_classes(split, 1, "add some, or remove the class.")
            if not split.classes:
                problems.append(f"there are no classes in {split.origin}.")
    if problems:
        raise UserError(*problems)


def _hold_out(splits: Splits, holdout: tuple[int, int] | None) -> Splits:
    """Keep the last images of each seen class out of training, validation before test.

    None are taken for a purpose that the data has extra images for.
    """
    train = splits.train
    sizes = train.counts[train.labels]
    least_val = 0 if splits.seen_val else (holdout or (1, 1))[0]
    least_test = 0 if splits.seen_test else (holdout or (1, 1))[1]
    if not (train.classes and (least := least_val + least_test)):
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
    taken = tuple(name for name, n in (("seen_val", least_val), ("seen_test", least_test)) if n)
    return replace(splits, train=train.take(~held), held_out=taken)
