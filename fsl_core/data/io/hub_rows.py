"""The splits, columns and rows of a data set of Hugging Face's `datasets` library."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fsl_core.console import note, warn
from fsl_core.errors import UserError, counted

IMAGE_KEYS = ("image", "img", "pixel_values")
LABEL_KEYS = ("label", "labels", "fine_label", "target")
OTHER_LABEL_KEYS = ("class", "category", "class_name", "label_name", "cls")
GROUP_KEYS = ("group", "group_id")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    **{name: name for name in ("seen_val", "seen_test")},
}
"""Each split's usual name, by the names that it is given."""
WHOLE = "all"
"""The one part of data that has no splits."""
NAMING = (
    "Name it with --{0}-column or dataset.{0}_column. For an object in Python, call it "
    '"{1}" with `rename_column`.'
)


class Row(NamedTuple):
    """A labelled image of a data set."""

    place: int
    image: Any
    """A PIL image or, if it isn't decoded, its file's bytes or path."""
    file: str
    """The name of that file, if it is known."""
    label: Any
    """Its class's name, or its number if the column has no names."""
    group: str


def holds_images(data: object) -> bool:
    """Whether `data` is such a data set, with a column of images that it gives as they are."""
    features = getattr(data, "features", None)
    if not (hasattr(data, "cast_column") and isinstance(features, Mapping)):
        return False
    is_plain = getattr(data, "format", {}).get("type") is None  # and not tensors, or transformed
    return is_plain and any(map(_is_image, features.values()))


def keep_usable_splits(splits: Any, label_column: str | None = None) -> Any:
    """Give the splits of a `DatasetDict` their usual names, and drop others and unlabelled ones.

    Args:
        splits: Anything. All but a mapping of Hugging Face image data sets is returned as it is.
        label_column: The column of labels, if it isn't clear.

    Returns:
        The data sets by `train`, `val` and `test`, or a lone one by `all`.
    """
    if not (isinstance(splits, Mapping) and splits and all(map(holds_images, splits.values()))):
        return splits
    if len(splits) == 1:
        return {WHOLE: next(iter(splits.values()))}
    kept: dict[str, Any] = {}
    widest = max((data.features for data in splits.values()), key=len)
    column = _find_label_column(widest, label_column)
    for name, data in splits.items():
        usual = SPLIT_NAMES.get(str(name).lower())
        if usual is None or usual in kept:
            note(f'the split "{name}" isn\'t used: only one each of train, val and test is.')
            continue
        rows = data.select_columns([column]) if column in data.features else ()
        if any(_read_label(row[column], data.features[column], column) is not None for row in rows):
            kept[usual] = data
        else:
            warn(f'the split "{name}" has no labels, so it isn\'t used.')
    if not kept:
        raise UserError(
            f"the data has no labelled train, val or test split, but {', '.join(splits)}. "
            "Give the one that you mean, or rename them."
        )
    return kept


def read_rows(
    data: Any, decode: bool, image_column: str | None = None, label_column: str | None = None
) -> Iterator[Row]:
    """Yield the rows that have a label, and warn of the others. Columns are found if not named."""
    features = data.features
    image = _find_image_column(features, image_column)
    label = _find_label_column(features, label_column)
    group = next((key for key in GROUP_KEYS if key in features and key != label), None)
    data = data.select_columns(list(dict.fromkeys(filter(None, (image, label, group)))))
    place, unlabelled = -1, 0
    for place, row in enumerate(data if decode else _undecoded(data, image)):
        if (name := _read_label(row[label], features[label], label)) is None:
            unlabelled += 1
            continue
        member = row[group] if group else None
        yield Row(
            place, *_read_image(row[image], place), name, "" if member is None else str(member)
        )
    if unlabelled == place + 1:
        raise UserError(f'the data has {counted(unlabelled, "row")}, and no label in "{label}".')
    if unlabelled:
        warn(f'left out {counted(unlabelled, "image")} with no label in "{label}".')


def read_images(data: Any) -> Iterator[Any]:
    """Yield every row's image, labelled or not, as its file's bytes or path."""
    column = _find_image_column(data.features, None)
    for place, row in enumerate(_undecoded(data.select_columns([column]), column)):
        yield _read_image(row[column], place)[0]


def _undecoded(data: Any, column: str) -> Any:
    """So that the files take little memory, and are decoded by the same rules as any others."""
    feature = data.features[column]
    is_decoded = getattr(feature, "decode", False)
    return data.cast_column(column, type(feature)(decode=False)) if is_decoded else data


def _is_image(feature: Any) -> bool:
    """Without the library's metadata, a Parquet file has plain bytes, or {bytes, path}."""
    plain = feature.get("bytes") if isinstance(feature, Mapping) else feature
    return type(feature).__name__ == "Image" or "binary" in str(getattr(plain, "dtype", ""))


def _find_image_column(features: Mapping[str, Any], given: str | None) -> str:
    images = [name for name, feature in features.items() if _is_image(feature)]
    usual = [name for name in images if name.lower() in IMAGE_KEYS]
    found = [name for name in images if name == given] if given else usual[:1] or images
    if len(found) != 1:
        problem = f'"{given}" has no images' if given else "it isn't clear which has the images"
        raise UserError(_explain(features, problem, NAMING.format("path", "image")))
    return found[0]


def _find_label_column(features: Mapping[str, Any], given: str | None) -> str:
    others = [name for name, feature in features.items() if not _is_image(feature)]
    keys = (*LABEL_KEYS, *OTHER_LABEL_KEYS)
    usual = [name for key in keys for name in others if name.lower() == key]
    typed = [name for name in others if type(features[name]).__name__ == "ClassLabel"]
    found = [name for name in others if name == given] if given else usual[:1] or typed
    if len(found) != 1:
        problem = f'"{given}" has no labels' if given else "it isn't clear which has the labels"
        raise UserError(_explain(features, problem, NAMING.format("label", "label")))
    return found[0]


def _explain(features: Mapping[str, Any], problem: str, advice: str) -> str:
    return f"the data's columns are {', '.join(features)}, and {problem}. {advice}"


def _read_image(cell: Any, place: int) -> tuple[Any, str]:
    file = ""
    if isinstance(cell, Mapping):
        file = cell.get("path") or ""
        cell = cell.get("bytes") or (Path(file) if file else None)
    if cell is None:
        raise UserError(f"row {place} of the data has no image. Leave it out, as with `filter`.")
    return cell, file


def _read_label(cell: Any, feature: Any, column: str) -> Any:
    """Return a class's name or number, or None for a row that has no label."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if cell is None or cell != cell or cell == "":  # NaN
        return None
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if not isinstance(cell, str | int):
        raise UserError(
            f'the column "{column}" has {cell!r:.40}, but an image has one class: a name or a '
            "whole number. Choose another column, or make one."
        )
    if not (isinstance(cell, int) and (names := getattr(feature, "names", None))):
        return cell
    if cell >= len(names):
        raise UserError(f'the column "{column}" has {cell}, but names {len(names)} classes.')
    return names[cell] if cell >= 0 else None
