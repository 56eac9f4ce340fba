"""Torch data sets and arrays, for work in a notebook."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

from fsl_core import Dataset, Split, Splits, UserError, digest
from fsl_core.data import ImageList, drop_copies, keep_usable_splits, read_examples
from fsl_plugins.datasets import layouts
from fsl_plugins.datasets.class_split import deal, split_classes
from fsl_plugins.datasets.pictures import Picture, find_preprocess, find_range, to_bytes, to_picture

PARTS = {*layouts.SPLITS, "seen_val", "seen_test"}
ALIASES = {"validation": "val", "valid": "val"}
IMAGE_KEYS = ("image", "img", "pixel_values")
RESPLIT = (
    "The given splits share classes, so their images were pooled and split by class. "
    "dataset.resplit=false keeps them as given."
)


class InMemory(Dataset):
    """A torch or Hugging Face data set, `(images, labels)`, or a mapping of splits to those."""

    name = "in_memory"
    own_photos: ClassVar[bool] = True
    parts: ClassVar[dict[str, Split]] = {}
    class_names: ClassVar[dict[str, dict[str, str]]] = {}
    """For each part whose data set has `classes`, the name that each numeric label stands for."""
    preprocess: ClassVar[dict[str, Any]] = {}

    class Options(Dataset.Options):
        resplit: bool | None = None
        """Pool the given splits and split by class. Null: if they share classes with `train`."""
        find_copies: bool = True
        """Look for copies of training images, and keep them out of the figures."""

    options: Options

    @classmethod
    def wrapping(cls, value: object) -> type[Self] | None:
        given: dict[str, Any] = {"all": value}
        if isinstance(value, Mapping):
            usable = value if value.keys() == {"test"} else keep_usable_splits(value)
            given = {ALIASES.get(part) or part: data for part, data in usable.items()}
            if usable is value and not (given and given.keys() <= PARTS):
                return None
            if usable is not value and "test" not in given:  # the Hub's often has no labels
                if given.keys() >= {"train", "val"}:
                    given["test"] = given.pop("val")
                else:
                    given = {"all": given.get("train") or next(iter(given.values()))}
        if not all(map(_is_data, given.values())):
            return None
        read = {id(data): data for data in given.values()}  # one object may be several splits
        examples = {key: _read_pictures(data) for key, data in read.items()}
        every = [image for images, _, _ in examples.values() for image in images]
        low, span = find_range(every)
        parts, class_names = {}, {}
        for part, data in given.items():
            images, labels, class_names[part] = examples[id(data)]
            places = [f"{part}[{row}]" for row in range(len(images))]
            source = ImageList([to_bytes(image, low, span) for image in images], places)
            parts[part] = Split.of(source, labels, f"the given data ({part})")
        identity = [[n, s.source.key(), s.labels.tolist(), s.classes] for n, s in parts.items()]
        # The backbone sees the values that it would have had from the data set itself.
        scale = {"mean": (-low / span).tolist(), "std": (1 / span).tolist()}
        members = {
            "name": f"in_memory_{digest(identity)[:8]}",
            "parts": parts,
            "class_names": class_names,
            "preprocess": find_preprocess(every) | scale,
        }
        return type(cls.__name__, (cls,), members)

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        return {"preprocess": cls.preprocess}

    def read(self) -> Splits:
        if whole := self.parts.get("all"):
            splits = self._split_by_class(whole)
        elif not {"train", "test"} <= self.parts.keys():
            raise UserError(
                "give the data itself in Python: whole, or with a train and a test split."
            )
        elif self._needs_resplit():
            caveats = () if self.options.resplit else (RESPLIT,)
            splits = replace(self._split_by_class(self._pool()), caveats=caveats)
        else:
            splits = layouts.assemble(self.parts)
        return replace(splits, screen=drop_copies if self.options.find_copies else None)

    def unchecked(self) -> dict[str, Split]:
        return self.parts

    def _split_by_class(self, whole: Split) -> Splits:
        counts = dict(zip(whole.classes, whole.counts.tolist(), strict=True))
        least = 1 + sum(self.options.holdout or (1, 1))
        return deal(whole, split_classes(counts, least, 0, Path("the given data")))

    def _classes(self, part: str) -> list[str]:
        """By name where the data set has names, since each may number its own classes from 0."""
        names = self.class_names[part] if all(self.class_names.values()) else {}
        return [names.get(label, label) for label in self.parts[part].classes]

    def _needs_resplit(self) -> bool:
        if self.options.resplit is not None:
            return self.options.resplit
        seen = set(self._classes("train"))
        unseen = {part: set(self._classes(part)) for part in ("val", "test") if part in self.parts}
        sharing = [part for part, classes in unseen.items() if classes & seen]
        if sharing and unseen["test"] != seen and all(map(str.isdecimal, seen)):
            raise UserError(
                f"the given train and {sharing[-1]} splits share some of their labels' numbers. If "
                "those are the same classes, set dataset.resplit=true. If each split numbers its "
                "own classes, set dataset.resplit=false, or give names as labels."
            )
        return bool(sharing)

    def _pool(self) -> Split:
        """All the images as one split. Data that was given as several splits counts once."""
        images, places, labels = [], [], []  # type: ignore[var-annotated]
        for part in {split.source.key(): part for part, split in self.parts.items()}.values():
            split, classes = self.parts[part], self._classes(part)
            images += split.source.raw()
            places += map(split.source.name, split.rows)
            labels += [classes[label] for label in split.labels]
        return Split.of(ImageList(images, places), labels, "the given data")


def _is_data(value: object) -> bool:
    if isinstance(value, tuple):
        return len(value) == 2
    if isinstance(value, list):  # not one that a recipe's file has by mistake
        first = value[0] if value else None
        has_image = isinstance(first, Mapping) and any(key in first for key in IMAGE_KEYS)
        return has_image or isinstance(first, tuple)
    return not isinstance(value, str | Mapping) and hasattr(value, "__getitem__")


def _read_pictures(data: Any) -> tuple[list[Picture], list[Any], dict[str, str]]:
    """The images, their labels, and the name that each numeric label stands for, if it has one."""
    images, labels, classes = read_examples(data)
    if not images:
        raise UserError("the given data has no images.")
    if len({type(label) for label in labels}) > 1:
        raise UserError("the labels must be all numbers or all names.")
    names = {str(label): str(name) for label, name in enumerate(() if classes is None else classes)}
    return list(map(to_picture, images)), labels, names
