"""Torch data sets and arrays, for work in a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image

from fsl_core import Dataset, ImageSource, Split, Splits, UserError, digest
from fsl_plugins.datasets import layouts
from fsl_plugins.datasets.class_split import split_classes

PARTS = {*layouts.SPLITS, "seen_val", "seen_test"}
ALIASES = {"validation": "val", "valid": "val"}
IMAGE_KEYS, LABEL_KEYS = ("image", "img", "pixel_values"), ("label", "labels", "fine_label")
MAX_SIZE_KEPT = 224
"""Larger images, and those of mixed sizes, get the usual input size by default."""
RESPLIT = (
    "The given splits share classes, so their images were pooled and split by class. "
    "dataset.resplit=false keeps them as given."
)

Picture = np.ndarray | Image.Image
"""Values [H,W,1 or 3], or a deep or transparent PIL image, which is decoded as a file would be."""


class Arrays(ImageSource):
    """Images in memory, each with the name of its place in the given data."""

    def __init__(self, images: list[Picture], names: list[str]) -> None:
        self.images, self.names = images, names
        arrays = map(np.asarray, images)
        self._key = digest([digest(list(array.shape), array.tobytes()) for array in arrays])

    def __len__(self) -> int:
        return len(self.images)

    def key(self) -> str:
        return self._key

    def name(self, row: int) -> str:
        return self.names[row]

    def raw(self) -> Iterator[Picture]:
        return iter(self.images)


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
            given = {ALIASES.get(part) or part: data for part, data in value.items()}
            if not given or not given.keys() <= PARTS:
                return None
        if not all(map(_is_data, given.values())):
            return None
        read = {id(data): data for data in given.values()}  # one object may be several splits
        examples = {key: _read_examples(data) for key, data in read.items()}
        every = [image for images, _ in examples.values() for image in images]
        low, span = _value_range([image for image in every if isinstance(image, np.ndarray)])
        parts = {}
        for part, data in given.items():
            images, labels = examples[id(data)]
            places = [f"{part}[{row}]" for row in range(len(images))]
            source = Arrays([_to_bytes(image, low, span) for image in images], places)
            parts[part] = Split.of(source, labels, f"the given data ({part})")
        identity = [[n, s.source.key(), s.labels.tolist(), s.classes] for n, s in parts.items()]
        # The backbone sees the values that it would have had from the data set itself.
        scale = {"mean": (-low / span).tolist(), "std": (1 / span).tolist()}
        members = {
            "name": f"in_memory_{digest(identity)[:8]}",
            "parts": parts,
            "class_names": {part: _class_names(data) for part, data in given.items()},
            "preprocess": _shape(every) | _deep_range(every) | scale,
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
        return replace(splits, unvetted=self.options.find_copies)

    def unchecked(self) -> dict[str, Split]:
        return self.parts

    def _split_by_class(self, whole: Split) -> Splits:
        counts = dict(zip(whole.classes, whole.counts.tolist(), strict=True))
        least = 1 + sum(self.options.holdout or (1, 1))
        names = split_classes(counts, least, 0, Path("the given data"))
        train, val, test = (whole.with_classes(sorted(names[n])) for n in layouts.SPLITS)
        return Splits(train, val if val.classes else None, test, made_here=True)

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
        images: list[Picture] = []
        places, labels = [], []
        for part in {split.source.key(): part for part, split in self.parts.items()}.values():
            split, classes = self.parts[part], self._classes(part)
            assert isinstance(split.source, Arrays)
            images += split.source.images
            places += split.source.names
            labels += [classes[label] for label in split.labels]
        return Split.of(Arrays(images, places), labels, "the given data")


def _is_data(value: object) -> bool:
    if isinstance(value, tuple):
        return len(value) == 2
    if isinstance(value, list):  # not one that a recipe's file has by mistake
        first = value[0] if value else None
        return isinstance(first, tuple) or (
            isinstance(first, Mapping) and any(key in first for key in IMAGE_KEYS)
        )
    return not isinstance(value, str | Mapping) and (
        isinstance(value, torch.utils.data.Dataset) or hasattr(value, "__getitem__")
    )


def _class_names(data: Any) -> dict[str, str]:
    """Of a data set that has `classes`, as torchvision's do."""
    return {str(label): str(name) for label, name in enumerate(getattr(data, "classes", ()))}


def _read_examples(data: Any) -> tuple[list[Picture], list[Any]]:
    if isinstance(data, tuple):
        if len(data[0]) != len(data[1]):
            raise UserError(f"there are {len(data[0])} images for {len(data[1])} labels.")
        items: Any = zip(*data, strict=True)
    elif isinstance(data, torch.utils.data.IterableDataset):
        items = iter(data)
    else:
        items = (data[row] for row in range(len(data)))
    images, labels = [], []
    features = getattr(data, "features", None)
    for item in items:
        if isinstance(item, Mapping):
            item = _unpack_row(item, features if isinstance(features, Mapping) else {})
        if not isinstance(item, tuple | list) or len(item) < 2:
            raise UserError(
                "each item must be (image, label), or a mapping with those keys, not a "
                f"{type(item).__name__}."
            )
        images.append(_to_picture(item[0]))
        labels.append(_to_label(item[1]))
    if not images:
        raise UserError("the given data has no images.")
    if len({type(label) for label in labels}) > 1:
        raise UserError("the labels must be all numbers or all names.")
    return images, labels


def _unpack_row(row: Mapping[str, Any], features: Mapping[str, Any]) -> tuple[Any, Any]:
    """A row's image and label. A Hugging Face data set's `features` name its numbered classes."""
    image, label = (next((k for k in keys if k in row), "") for keys in (IMAGE_KEYS, LABEL_KEYS))
    if not (image and label):
        raise UserError(
            f"each item needs the keys image and label, but has {', '.join(map(str, row))}. "
            "Rename those two."
        )
    if not (names := getattr(features.get(label), "names", None)):
        return row[image], row[label]
    if row[label] is None or row[label] < 0:
        raise UserError("the given data has images with no label. Leave them, or their split, out.")
    return row[image], names[int(row[label])]


def _to_label(label: Any) -> Any:
    if label is None or np.prod(np.shape(label)) != 1 or isinstance(label, list | Mapping):
        raise UserError(f"a label is {label}. Each image needs one number or name.")
    return label.item() if hasattr(label, "item") else label


def _to_picture(image: Any) -> Picture:
    if isinstance(image, Image.Image):
        if _is_deep(image):
            return image.copy()
        if image.has_transparency_data:
            image = rgba = image.convert("RGBA")
            if rgba.getchannel("A").getextrema() != (255, 255):
                return rgba
        image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    array = image.detach().cpu().numpy() if torch.is_tensor(image) else np.asarray(image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim == 3 and array.shape[2] not in (1, 3):
        is_last = array.shape[2] == 4 and array.shape[0] not in (1, 3)
        array = array if is_last else array.transpose(1, 2, 0)
    if array.shape[2:] == (4,) and array.dtype == np.uint8:
        return _to_picture(Image.fromarray(array))
    if array.ndim != 3 or array.shape[2] not in (1, 3) or array.dtype.kind not in "biuf":
        raise UserError(
            f"an image is {array.dtype} {list(np.shape(image))}. It must be a PIL image, or "
            "numbers [H,W], [H,W,C] or [C,H,W] with 1 or 3 channels, or 4 if they are uint8."
        )
    return array


def _is_deep(image: Picture) -> bool:
    return isinstance(image, Image.Image) and image.mode.startswith(("I", "F"))


def _deep_range(images: Sequence[Picture]) -> dict[str, Any]:
    """The `value_range` of the PIL images that have more than 8 bits, if there are any."""
    deep = (np.asarray(image) for image in images if _is_deep(image))
    ends = [float(end(values)) for values in deep for end in (np.nanmin, np.nanmax)]
    return {"value_range": [min(ends), max(ends)]} if len(set(ends)) > 1 else {}


def _value_range(images: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """What becomes black, and how far above it white is: [1], or [C] for normalised images."""
    if not (numbers := [image for image in images if image.dtype != np.uint8]):
        return np.zeros(1), np.ones(1)
    low = np.min(np.broadcast_arrays(*(image.min((0, 1)) for image in numbers)), 0).astype(float)
    high = np.max(np.broadcast_arrays(*(image.max((0, 1)) for image in numbers)), 0).astype(float)
    if not np.isfinite([low, high]).all():
        raise UserError("the given images have values that are NaN or infinite.")
    if low.min() >= 0 and high.max() <= 1:
        return np.zeros(1), np.ones(1)
    return low, np.where(high > low, high - low, 1)


def _to_bytes(image: Picture, low: np.ndarray, span: np.ndarray) -> Picture:
    if isinstance(image, Image.Image):
        return image
    if image.dtype != np.uint8:
        image = (255 * (image - low) / span).round().astype(np.uint8)
    return np.ascontiguousarray(image)


def _shape(images: Sequence[Picture]) -> dict[str, Any]:
    shapes = {np.atleast_3d(np.asarray(image)).shape for image in images}
    sides = {side for shape in shapes for side in shape[:2]}
    size = {"size": min(sides)} if len(sides) == 1 and 8 <= min(sides) <= MAX_SIZE_KEPT else {}
    return size | {"channels": 3 if any(shape[2] >= 3 for shape in shapes) else 1}
