"""Labelled images as PyTorch and Hugging Face hold them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset, Subset

from fsl_core.data.io.hub_rows import IMAGE_KEYS, LABEL_KEYS, holds_images, read_rows
from fsl_core.errors import UserError

FORMS = (
    "Give `(images, labels)`, or a data set whose items are `(image, label)` or "
    '`{"image": ..., "label": ...}`.'
)


class LabelledImages(NamedTuple):
    """The items of a data set."""

    images: list[Any]
    labels: list[Any]
    """Numbers or names. A Hugging Face `ClassLabel` gives names."""
    classes: Any
    """The names that numbers stand for, where the data set has `classes` as torchvision's do."""


def read_examples(data: Any) -> LabelledImages:
    """Read all the items of a labelled data set.

    Args:
        data: `(images, labels)`, or a torch or Hugging Face data set, or any iterable, whose items
            are `(image, label)` or mappings with those keys.

    Returns:
        The `images` as they are given, their `labels`, and the data set's `classes` or None.

    Example:
        >>> read_examples([{"image": "1.jpg", "label": "cat"}]).labels
        ['cat']
    """
    if holds_images(data):
        return _read_hub_rows(data, decode=True)
    items = [_split_item(item) for item in _list_items(data)]
    labels = [_plain_label(label, row) for row, (_, label) in enumerate(items)]
    while isinstance(data, Subset):
        data = data.dataset
    columns, classes = getattr(data, "features", None), getattr(data, "classes", None)
    if isinstance(columns, Mapping) and (key := _first_key(columns, LABEL_KEYS)):
        labels = _name_labels(labels, getattr(columns[key], "names", None))
    if getattr(data, "target_transform", None):  # its labels no longer count its classes
        classes = None
    return LabelledImages([image for image, _ in items], labels, classes)


def group_by_class(data: Any) -> dict[str, list[Any]]:
    """Read what `read_examples` takes into the images of each class, by its name if it has one."""
    if type(data).__name__ == "ImageFolder" and not (data.transform or data.target_transform):
        # Its paths, so that the decoded photos needn't all fit in memory.
        found = read_examples(data.samples)._replace(classes=data.classes)
    else:
        found = _read_hub_rows(data, decode=False) if holds_images(data) else read_examples(data)
    groups: dict[str, list[Any]] = {}
    for image, name in zip(found.images, _name_labels(found.labels, found.classes), strict=True):
        groups.setdefault(str(name), []).append(image)
    return groups


def is_labelled(data: object) -> bool:
    """Whether `data` is a data set or `(images, labels)`, and not one class's images."""
    if isinstance(data, tuple):
        labels = data[1] if len(data) == 2 else None
        is_sequence = hasattr(labels, "__len__") and not isinstance(labels, str | bytes)
        return is_sequence and getattr(labels, "ndim", 1) == 1
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], tuple | Mapping)
    return isinstance(data, Dataset) or hasattr(data, "column_names")


def _read_hub_rows(data: Any, decode: bool) -> LabelledImages:
    rows = list(read_rows(data, decode))
    return LabelledImages([row.image for row in rows], [row.label for row in rows], None)


def _list_items(data: Any) -> Iterable[Any]:
    if isinstance(data, tuple) and len(data) == 2 and hasattr(data[1], "__len__"):
        if len(data[0]) != len(data[1]):
            raise UserError(f"there are {len(data[0])} images for {len(data[1])} labels.")
        return zip(*data, strict=True)
    if isinstance(data, Iterable):
        return data
    if hasattr(data, "__getitem__"):
        return (data[row] for row in range(len(data)))
    raise UserError(f"the photos are a {type(data).__name__}. {FORMS}")


def _split_item(item: Any) -> tuple[Any, Any]:
    if isinstance(item, tuple | list) and len(item) >= 2:
        return item[0], item[1]
    if not isinstance(item, Mapping):
        raise UserError(
            f"an item is a {type(item).__name__}, with no label. It must be (image, label), or a "
            "mapping with those keys."
        )
    image, label = (_first_key(item, keys) for keys in (IMAGE_KEYS, LABEL_KEYS))
    if not (image and label):
        raise UserError(f"an item has the keys {', '.join(map(str, item))}. {FORMS}")
    return item[image], item[label]


def _first_key(mapping: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    return next((key for key in keys if key in mapping), None)


def _plain_label(label: Any, row: int) -> Any:
    if hasattr(label, "item") and np.prod(label.shape) == 1:
        label = label.item()
    if not isinstance(label, str | int | float) or label != label:  # NaN
        raise UserError(f"the label of item {row} is {label!r:.40}, not one name or number.")
    return label


def _name_labels(labels: list[Any], names: Any) -> list[Any]:
    if not (isinstance(names, list | tuple) and names):
        return labels
    for row, label in enumerate(labels):
        if isinstance(label, int) and not 0 <= label < len(names):
            raise UserError(
                f"the label of item {row} is {label}, which names no class. "
                "Leave out the images that have no label."
            )
    return [names[label] if isinstance(label, int) else label for label in labels]
