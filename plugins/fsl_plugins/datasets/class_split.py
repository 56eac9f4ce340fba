"""Splitting classes that come with no split. The run's seed has no part in it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fsl_core import Results, Split, Splits, UserError, counted, digest, read_json, write_json
from fsl_plugins.datasets.layouts import SPLITS

SPLIT_FORMAT = 1
MIN_CLASSES, USUAL_WAYS = 2, 5

ClassSplit = dict[str, list[str]]


def split_classes(
    counts: Mapping[str, int], seen_images: int, seed: int, origin: Path
) -> ClassSplit:
    """About 3 : 1 : 1. Classes with under `seen_images` are the tail, and are never seen."""
    total = len(counts)
    if total < 2 * MIN_CLASSES:
        raise UserError(
            f"{origin} has {counted(total, 'class')}; splitting them into seen and unseen ones "
            f"needs {2 * MIN_CLASSES}. Each class is a folder of images, or a label in a CSV."
        )
    names = sorted(counts, key=lambda name: (counts[name] >= seen_images, digest(seed, name)))
    tail = sum(count < seen_images for count in counts.values())
    if total - tail < MIN_CLASSES:
        raise UserError(
            f"{origin} has {counted(total - tail, 'class')} with the {seen_images} images that a "
            f"seen class needs, and training needs {MIN_CLASSES}. Add images, or lower "
            "dataset.holdout or dataset.seen_images."
        )
    val = max(total // 5, MIN_CLASSES) if total >= 3 * MIN_CLASSES else 0
    test = max(total // 5, MIN_CLASSES, min(USUAL_WAYS, (total - val) // 2))
    spare = max(tail - val - test, 0)
    val += spare // 2 if val else 0
    unseen = max(val + test, tail)
    return {"train": names[unseen:], "val": names[:val], "test": names[val:unseen]}


def deal(whole: Split, classes: ClassSplit) -> Splits:
    """Deal images out by class. All share one source, so that another split needs no new store."""
    train, val, test = (whole.with_classes(sorted(classes[name])) for name in SPLITS)
    return Splits(train, val if val.classes else None, test, split_by_fsl=True)


def without_known_classes(splits: Splits) -> Splits:
    """Take training classes out of `val` and `test`, and test classes out of `val`.

    Args:
        splits: A user's own splits.

    Returns:
        Splits whose classes differ, with a caveat for each change. A `val` with too few goes.
    """
    known, caveats = set(splits.train.classes), list(splits.caveats)
    kept = {}
    for name, others in {"test": "training", "val": "training or test"}.items():
        split = splits.named().get(name)
        if split is None or not (shared := known & set(split.classes)):
            kept[name] = split
        else:
            rest = [label for label in split.classes if label not in shared]
            kept[name] = split.with_classes(rest) if len(rest) >= MIN_CLASSES else None
            left = counted(len(shared), "class") if kept[name] else "all classes"
            caveats.append(
                f"Left out of the {name} split: {left}, as it shares {len(shared)} with the "
                f'{others} split, such as "{min(shared)}".'
            )
        known |= set(splits.test.classes)
    if kept["test"] is None:
        raise UserError(
            f"{splits.test.origin} has under {MIN_CLASSES} classes that aren't trained on. "
            "Give the data whole, with no splits, and it is split by class."
        )
    return replace(splits, val=kept["val"], test=kept["test"], caveats=tuple(caveats))


def save_split(path: Path, split: ClassSplit) -> None:
    try:
        write_json(path, {name: sorted(classes) for name, classes in split.items()}, SPLIT_FORMAT)
    except OSError as error:
        raise UserError(f"can't write dataset.split_file, {path}: {error.strerror}.") from error


def load_split(path: Path, classes: set[str], origin: Path) -> ClassSplit:
    """From what `save_split` wrote, or from a run's results.json."""
    content = read_json(path, max(SPLIT_FORMAT, Results.FORMAT))
    try:
        content = content["provenance"]["data"]["class_split"] if "metrics" in content else content
        split = {name: [str(label) for label in [*content[name]]] for name in SPLITS}
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} has no lists of train, val and test classes.") from error
    listed = {name for names in split.values() for name in names}
    problems = [f'{path} lists "{name}", which is not in {origin}.' for name in listed - classes]
    problems += [
        f'class "{name}" is not in {path}. Add it there, or delete the file for a new split.'
        for name in classes - listed
    ]
    if problems:
        raise UserError(*sorted(problems))
    return split
