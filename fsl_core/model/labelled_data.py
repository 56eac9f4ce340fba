"""Labelled images as PyTorch and Hugging Face hold them, sorted by class."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from torch.utils.data import Dataset, IterableDataset, Subset

from fsl_core.data.io.pictures import Picture
from fsl_core.errors import UserError

FORMS = (
    "Give a folder, an archive or a CSV file; a mapping of classes to images; `(images, labels)`; "
    'or a data set whose items are `(image, label)` or `{"image": ..., "label": ...}`.'
)
IMAGE_KEYS = ("image", "img", "pixel_values")
LABEL_KEYS = ("label", "labels", "fine_label", "target")


def is_labelled(data: object) -> bool:
    """Whether `data` is a data set or `(images, labels)`, and not one class's images."""
    if isinstance(data, tuple):
        return len(data) == 2 and _are_labels(data[1])
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], tuple | Mapping)
    return isinstance(data, Dataset) or hasattr(data, "column_names")


def group_by_class(data: Any) -> dict[str, list[Picture]]:
    """Read a data set or `(images, labels)`.

    Args:
        data: Any of the last forms in `FORMS`.

    Returns:
        The images of each class. Numbered classes get their names if the data set has them.
    """
    names, images = _class_names(data), defaultdict(list)
    for row, item in enumerate(_items(data)):
        image, label = _split_item(item)
        if hasattr(label, "tolist"):
            label = label.tolist()
        if not isinstance(label, str | int | float) or label != label:  # NaN
            raise UserError(f"the label of item {row} is {label!r:.40}, not one name or number.")
        if names and isinstance(label, int):
            if not 0 <= label < len(names):
                raise UserError(f"the label of item {row} is {label}, which names no class.")
            label = names[label]
        images[str(label)].append(image)
    return images


def _are_labels(values: Any) -> bool:
    is_sequence = hasattr(values, "__len__") and not isinstance(values, str | bytes)
    return is_sequence and getattr(values, "ndim", 1) == 1


def _items(data: Any) -> Iterable[Any]:
    if isinstance(data, tuple) and is_labelled(data):
        images, labels = data
        if len(images) != len(labels):
            raise UserError(f"there are {len(images)} images for {len(labels)} labels.")
        return zip(images, labels, strict=True)
    if type(data).__name__ == "ImageFolder" and not (data.transform or data.target_transform):
        return list(data.samples)  # paths, so that the decoded photos needn't all fit in memory
    if isinstance(data, Dataset) and not isinstance(data, IterableDataset):
        return (data[row] for row in range(len(data)))  # type: ignore[arg-type]
    if isinstance(data, Iterable):
        return data
    raise UserError(f"the photos are a {type(data).__name__}. {FORMS}")


def _split_item(item: Any) -> tuple[Any, Any]:
    if isinstance(item, tuple | list) and len(item) >= 2:
        return item[0], item[1]
    if not isinstance(item, Mapping):
        raise UserError(f"an item of the photos is a {type(item).__name__}, with no label. {FORMS}")
    image, label = (_first_key(item, keys) for keys in (IMAGE_KEYS, LABEL_KEYS))
    if not (image and label):
        raise UserError(f"an item of the photos has the keys {', '.join(map(str, item))}. {FORMS}")
    return item[image], item[label]


def _first_key(mapping: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    return next((key for key in keys if key in mapping), None)


def _class_names(data: Any) -> list[str]:
    """torchvision's `classes`, or the names of a Hugging Face `ClassLabel`. Empty if none."""
    while isinstance(data, Subset):
        data = data.dataset
    columns = getattr(data, "features", None)
    if isinstance(columns, Mapping) and (label := _first_key(columns, LABEL_KEYS)):
        return list(getattr(columns[label], "names", ()))
    if getattr(data, "target_transform", None):  # its labels no longer count its classes
        return []
    names = getattr(data, "classes", None)
    return list(names) if isinstance(names, list | tuple) else []
