"""Keeping the copies in a user's own data out of its figures."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from fsl_core.console import warn
from fsl_core.data.dataset import Splits
from fsl_core.data.images import Images, batches
from fsl_core.data.quality.copies import Copies, find_repeats, with_copies_together
from fsl_core.data.quality.duplicates import signatures
from fsl_core.data.quality.survey import blank_warnings, is_blank
from fsl_core.data.split import Indices
from fsl_core.errors import UserError, counted

LEARNT, TESTED = ("train", "test_shots"), ("test", "seen_test", "val", "seen_val")
"""A picture that is in several splits counts for the first of these."""


def vet(splits: Splits, data: Mapping[str, Images]) -> Splits:
    """Without copies in the figures, and with caveats for all that was found.

    Caveats are shared with the results, so only the warnings name photos.
    """
    looks = [(signatures(each), is_blank(each)) for each in batches(data, "comparing images")]
    hashes, parts = np.concatenate([each.hashes for each in data.values()]), splits.named()
    thumbnails = torch.cat([each for each, _ in looks])
    copies = Copies.among(hashes, thumbnails)
    images = [(split.source, row) for split in parts.values() for row in split.rows.tolist()]
    empty = np.flatnonzero(np.concatenate([each for _, each in looks]))
    blanks = [images[index][0].name(images[index][1]) for index in empty]
    for text in blank_warnings(blanks, "preprocess.background", "preprocess.value_range"):
        warn(text)
    for text in copies.warnings(list(parts.values())):
        warn(text)
    if blanks:
        splits = _noted(
            splits, f"There is next to nothing to see in {counted(len(blanks), 'image')}."
        )
    if not copies.count:
        return splits
    places = {(id(source), row): place for place, (source, row) in enumerate(images)}

    def locate(splits: Splits) -> dict[str, Indices]:
        return {
            name: np.array([places[id(split.source), row] for row in split.rows.tolist()], np.int64)
            for name, split in splits.named().items()
        }

    amount = f"{counted(copies.count, 'image')} of {len(images)}"
    splits = _noted(splits, f"The data has copies or near duplicates: {amount}.")
    if splits.held_out:
        groups = {name: copies.groups[index] for name, index in locate(splits).items()}
        splits, stuck = with_copies_together(splits, groups)
        if stuck and splits.scores_copies:
            splits = _noted(
                splits,
                f"In {counted(stuck, 'seen class')} too few pictures differ to keep copies of "
                "training images out of those held out, so seen-class figures are too high.",
            )
    if splits.scores_copies:
        return splits
    index = locate(splits)
    names = [name for name in (*LEARNT, *TESTED) if name in index]
    order = np.concatenate([index[name] for name in names])
    known = sum(len(index[name]) for name in names if name in LEARNT)
    repeats = find_repeats(copies.groups[order], hashes[order], thumbnails[order], known)
    ends = np.cumsum([len(index[name]) for name in names])[:-1]
    return _without(splits, dict(zip(names, np.split(repeats, ends), strict=True)))


def _without(splits: Splits, repeats: Mapping[str, NDArray[np.bool_]]) -> Splits:
    """Without the images that `repeats` marks in each split."""
    counts = []
    for name in (name for name, marked in repeats.items() if marked.any()):
        whole = splits.named()[name]
        kept = whole.take(~repeats[name])
        if not len(kept):
            raise UserError(
                f"every {name} image of {kept.origin} is a copy or near copy of an image that is "
                "trained or tested on, so no figure on them would be true. Add pictures that "
                "differ: `fsl data audit` lists the copies."
            )
        if name in ("val", "test") and not splits.test_shots:
            kept = kept.with_classes(
                [n for n, c in zip(kept.classes, kept.counts, strict=True) if c]
            )
        kept = replace(kept, origin=f"{kept.origin} (without its copies)")
        splits = replace(splits, **{name: kept})  # type: ignore[arg-type]
        counts.append(f"{counted(int(repeats[name].sum()), 'image')} of {name}")
        if lost := int(np.count_nonzero(whole.counts) - np.count_nonzero(kept.counts)):
            counts[-1] += f" (leaving none in {counted(lost, 'class')})"
    if not counts:
        return splits
    return _noted(
        splits,
        "Left out of the figures, as copies or near copies of training images or of other tested "
        f"ones: {', '.join(counts)}.",
    )


def _noted(splits: Splits, caveat: str) -> Splits:
    return replace(splits, caveats=(*splits.caveats, caveat))
