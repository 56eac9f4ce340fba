"""Torch data sets and arrays, for work in a notebook."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image

from fsl_core import Dataset, ImageSource, Split, Splits, UserError, digest
from fsl_core.data import Pixels
from fsl_plugins.datasets import layouts
from fsl_plugins.datasets.class_split import split_classes

PARTS = {*layouts.SPLITS, "seen_val", "seen_test"}
LARGEST_KEPT = 224
"""Larger images, and those of mixed sizes, get the usual input size by default."""

Examples = tuple[list[np.ndarray], list[Any]]
"""Images [H,W,C], and their labels."""


class Arrays(ImageSource):
    def __init__(self, images: list[Pixels], part: str) -> None:
        self.images, self.part = images, part
        self._key = digest([digest(list(image.shape), image.tobytes()) for image in images])

    def __len__(self) -> int:
        return len(self.images)

    def key(self) -> str:
        return self._key

    def name(self, row: int) -> str:
        return f"{self.part}[{row}]"

    def raw(self) -> Iterator[Pixels]:
        return iter(self.images)


class InMemory(Dataset):
    """A torch data set, `(images, labels)`, or a mapping of splits to those, given in Python."""

    name = "in_memory"
    parts: ClassVar[dict[str, Split]] = {}
    preprocess: ClassVar[dict[str, Any]] = {}

    @classmethod
    def wrapping(cls, value: object) -> type[Self] | None:
        is_split = isinstance(value, Mapping) and value and value.keys() <= PARTS
        given: Any = value if is_split else {"all": value}
        if not all(map(_is_data, given.values())):
            return None
        read = {id(data): data for data in given.values()}  # one object may be several splits
        examples = {key: _examples(data) for key, data in read.items()}
        every = [image for images, _ in examples.values() for image in images]
        low, span = _value_range(every)
        parts = {}
        for part, data in given.items():
            images, labels = examples[id(data)]
            source = Arrays([_pixels(image, low, span) for image in images], part)
            parts[part] = Split.of(source, labels, f"the given data ({part})")
        identity = [[n, s.source.key(), s.labels.tolist(), s.classes] for n, s in parts.items()]
        # The backbone sees the values that it would have had from the data set itself.
        preprocess = _shape(every) | {"mean": (-low / span).tolist(), "std": (1 / span).tolist()}
        members = {"name": f"in_memory_{digest(identity)[:8]}", "parts": parts}
        return type(cls.__name__, (cls,), members | {"preprocess": preprocess})

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        return {"preprocess": cls.preprocess}

    def read(self) -> Splits:
        if whole := self.parts.get("all"):
            counts = dict(zip(whole.classes, whole.counts.tolist(), strict=True))
            least = 1 + sum(self.options.holdout or (1, 1))
            names = split_classes(counts, least, 0, Path("the given data"))
            train, val, test = (whole.with_classes(sorted(names[n])) for n in layouts.SPLITS)
            return Splits(train, val if val.classes else None, test, made_here=True)
        if not {"train", "test"} <= self.parts.keys():
            raise UserError(
                "give the data itself in Python: whole, or with a train and a test split."
            )
        return layouts.assemble(self.parts)

    def unchecked(self) -> dict[str, Split]:
        return self.parts


def _is_data(value: object) -> bool:
    if isinstance(value, tuple):
        return len(value) == 2
    if isinstance(value, list):  # not one that a recipe's file has by mistake
        return bool(value) and isinstance(value[0], tuple)
    return not isinstance(value, str | Mapping) and (
        isinstance(value, torch.utils.data.Dataset) or hasattr(value, "__getitem__")
    )


def _examples(data: Any) -> Examples:
    if isinstance(data, tuple):
        if len(data[0]) != len(data[1]):
            raise UserError(f"there are {len(data[0])} images for {len(data[1])} labels.")
        items: Any = zip(*data, strict=True)
    elif isinstance(data, torch.utils.data.IterableDataset):
        items = iter(data)
    else:
        items = (data[row] for row in range(len(data)))
    images, labels = [], []
    for item in items:
        if not isinstance(item, tuple | list) or len(item) < 2:
            raise UserError(f"each item must be (image, label), not a {type(item).__name__}.")
        images.append(_array(item[0]))
        labels.append(item[1].item() if hasattr(item[1], "item") else item[1])
    if not images:
        raise UserError("the given data has no images.")
    if len({type(label) for label in labels}) > 1:
        raise UserError("the labels must be all numbers or all names.")
    return images, labels


def _array(image: Any) -> np.ndarray:
    """[H,W,1 or 3]"""
    if isinstance(image, Image.Image):
        image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    array = image.detach().cpu().numpy() if torch.is_tensor(image) else np.asarray(image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim == 3 and array.shape[2] not in (1, 3):
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in (1, 3) or array.dtype.kind not in "biuf":
        raise UserError(
            f"an image is {array.dtype} {list(np.shape(image))}. It must be a PIL image, or "
            "numbers [H,W], [H,W,C] or [C,H,W] with 1 or 3 channels."
        )
    return array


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


def _pixels(image: np.ndarray, low: np.ndarray, span: np.ndarray) -> Pixels:
    if image.dtype != np.uint8:
        image = (255 * (image - low) / span).round().astype(np.uint8)
    return np.ascontiguousarray(image)


def _shape(images: list[np.ndarray]) -> dict[str, Any]:
    sides = {side for image in images for side in image.shape[:2]}
    size = {"size": min(sides)} if len(sides) == 1 and 8 <= min(sides) <= LARGEST_KEPT else {}
    return size | {"channels": max(image.shape[2] for image in images)}
