"""Testing on the unseen classes of another data set, without what it shares with training."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from fsl_core.data.dataset import Splits
from fsl_core.data.images import Images
from fsl_core.data.quality.screening import Screening
from fsl_core.errors import UserError, counted

UNSEEN = ("test", "val")
NUMBERED = re.compile(r"((train|val|test)[/ ])?\d+")
"""Such a name says nothing of a class, since each data set numbers its own."""
ADVICE = "Choose another evaluate.dataset, or set evaluate.keep_shared=true to test on all of it."


def with_unseen_of(own: Splits, other: Splits, keep_shared: bool, same_origin: bool) -> Splits:
    """Put another data set's unseen classes in place of a run's own.

    Args:
        own: The splits that the run trains on.
        other: The other data set's.
        keep_shared: Whether to keep the classes and images that `own` trains on.
        same_origin: Whether the two are different cuts of one set of classes, such as ImageNet's.

    Returns:
        The splits to test on. Their `screen` leaves out what only the pixels show to be shared.
    """
    unseen = {name: getattr(other, name) for name in (*UNSEEN, "test_shots")}
    splits = replace(own, **unseen, caveats=own.caveats + other.caveats, screen=None)
    splits = replace(splits, readable_names={**own.readable_names, **other.readable_names})
    if keep_shared:
        return splits
    numbered = [s for s in (own.train, other.test) if all(map(NUMBERED.fullmatch, s.classes))]
    if same_origin and numbered:
        raise UserError(
            f"both data sets are cut from ImageNet, but {numbered[0].origin} only numbers its "
            "classes, so those that are trained on can't be left out. Cut it from ImageNet "
            f"itself, with its option ilsvrc. {ADVICE}"
        )

    def screen(splits: Splits, data: Mapping[str, Images]) -> Splits:
        screening = Screening(splits, data) if own.screen or other.screen else None
        splits = _without_classes(splits, _find_copied_classes(data))
        if screening:
            return screening.drop(screening.report_blanks(splits), UNSEEN, bool(other.screen))
        return splits

    trained = {_fold(name) for name in own.train.classes if not NUMBERED.fullmatch(name)}
    names = other.test.classes + (other.val.classes if other.val else ())
    splits = _without_classes(splits, [name for name in names if _fold(name) in trained])
    return replace(splits, screen=screen)


def _find_copied_classes(data: Mapping[str, Images]) -> list[str]:
    """The unseen classes that are mostly training images, and so are seen under another name."""
    copied = []
    for images in (data[name] for name in UNSEEN if name in data):
        is_copy = np.isin(images.hashes, data["train"].hashes)
        copies = np.bincount(images.labels[is_copy], minlength=len(images.classes))
        copied += [images.classes[label] for label in np.flatnonzero(2 * copies > images.counts)]
    return copied


def _without_classes(splits: Splits, shared: Collection[str]) -> Splits:
    for name, split in splits.named().items():
        if name not in (*UNSEEN, "test_shots") or not (lost := set(shared) & set(split.classes)):
            continue
        kept = split.with_classes([each for each in split.classes if each not in lost])
        said = f'{counted(len(lost), "class")} of {len(split.classes)}, such as "{min(lost)}"'
        if name == "test" and len(kept.classes) < 2:
            raise UserError(
                f"{split.origin} has too few unseen classes: {said}, are trained on. {ADVICE}"
            )
        splits = replace(splits, **{name: kept if len(kept.classes) > 1 else None})  # type: ignore[arg-type]
        if name in UNSEEN:
            splits = splits.with_caveat(
                f"Left out of the other data set's {name} split, as training has them: {said}."
            )
    return splits


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name
