"""Keeping the copies in a user's own data out of its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from fsl_core.console import warn
from fsl_core.data.dataset import Splits
from fsl_core.data.images import Images, batches
from fsl_core.data.quality.copies import Copies, components, find_repeats, with_copies_together
from fsl_core.data.quality.duplicates import signatures
from fsl_core.data.quality.survey import blank_warnings, is_blank
from fsl_core.data.split import Indices, Split
from fsl_core.errors import UserError, counted

TESTED = ("test", "seen_test", "val", "seen_val")
"""A picture that is in several of these splits counts for the first."""


def drop_copies(splits: Splits, data: Mapping[str, Images]) -> Splits:
    """Test on each picture once, and on none that is trained on. It is a `Splits.screen`.

    Args:
        splits: A user's own images.
        data: The same splits by name, decoded.

    Returns:
        The splits without copies and near copies in the tested ones, and with caveats that say so.
    """
    screening = Screening(splits, data)
    splits, _ = screening.regroup(screening.report_blanks(splits))
    return screening.drop(splits, TESTED)


class Screening:
    """All the images of some splits, compared. Caveats are shared, so only warnings name photos."""

    def __init__(self, splits: Splits, data: Mapping[str, Images]) -> None:
        looks = [(signatures(each), is_blank(each)) for each in batches(data, "comparing images")]
        self.signatures = torch.cat([each for each, _ in looks])
        self.hashes = np.concatenate([each.hashes for each in data.values()])
        self.copies = Copies.among(self.hashes, self.signatures)
        images = [(s.source, row) for s in splits.named().values() for row in s.rows.tolist()]
        blank = np.flatnonzero(np.concatenate([each for _, each in looks]))
        self.blanks = [images[index][0].name(images[index][1]) for index in blank]
        self.groups = _join_groups(
            self.copies.groups, [source.group(row) for source, row in images]
        )
        self._places = {(id(source), row): place for place, (source, row) in enumerate(images)}

    def report_blanks(self, splits: Splits) -> Splits:
        """Warn of blank images, and add a caveat."""
        if not self.blanks:
            return splits
        warn(blank_warnings(self.blanks, "preprocess.background", "preprocess.value_range")[0])
        amount = counted(len(self.blanks), "image")
        return splits.with_caveat(f"There is next to nothing to see in {amount}.")

    def regroup(self, splits: Splits) -> tuple[Splits, int]:
        """Report the copies, and hold each picture's or group's images out together.

        Also count the classes where that fails.
        """
        if self.copies.count:
            for text in self.copies.warnings(list(splits.named().values())):
                warn(text)
            amount = f"{counted(self.copies.count, 'image')} of {len(self.hashes)}"
            splits = splits.with_caveat(f"The data has copies or near duplicates: {amount}.")
        if not splits.held_out or len(np.unique(self.groups)) == len(self.groups):
            return splits, 0
        groups = {name: self.groups[self._locate(s)] for name, s in splits.named().items()}
        return with_copies_together(splits, groups)

    def drop(self, splits: Splits, tested: Sequence[str], once: bool = True) -> Splits:
        """Take the copies of all other splits' images out of the `tested` ones.

        With `once`, those that repeat an earlier tested image go too.
        """
        parts = splits.named()
        known = np.concatenate([self._locate(parts[name]) for name in parts if name not in tested])
        places = {name: self._locate(parts[name]) for name in tested if name in parts}
        order = np.concatenate([known, *places.values()])
        groups = self.copies.groups[order]
        repeats = find_repeats(groups, self.hashes[order], self.signatures[order], len(known))
        if not once:
            repeats &= np.isin(groups, groups[: len(known)])
        counts, start = [], len(known)
        for name in places:
            whole = parts[name]
            kept = whole.take(~repeats[start : start + len(whole)])
            start += len(whole)
            if len(kept) < len(whole):
                splits = _replace_split(splits, name, kept)
                counts.append(f"{counted(len(whole) - len(kept), 'image')} of {name}")
            if lost := int(np.count_nonzero(whole.counts) - np.count_nonzero(kept.counts)):
                counts[-1] += f" (leaving none in {counted(lost, 'class')})"
        if not counts:
            return splits
        return splits.with_caveat(
            "Left out of the figures, as copies or near copies of training images or of other "
            f"tested ones: {', '.join(counts)}."
        )

    def _locate(self, split: Split) -> Indices:
        return np.array([self._places[id(split.source), row] for row in split.rows.tolist()], int)


def _join_groups(copies: Indices, names: list[str]) -> Indices:
    """[M]: one number for images that are copies, or that a manifest put in one group."""
    firsts: dict[object, int] = {}
    keys = [*enumerate(copies.tolist()), *(each for each in enumerate(names) if each[1])]
    return components(len(names), np.array([(i, firsts.setdefault(key, i)) for i, key in keys]))


def _replace_split(splits: Splits, name: str, kept: Split) -> Splits:
    if not len(kept):
        raise UserError(
            f"every {name} image of {kept.origin} is a copy or near copy of an image that is "
            "trained or tested on, so no figure on them would be true. Add pictures that "
            "differ: `fsl data audit` lists the copies."
        )
    if name in ("val", "test") and not splits.test_shots:
        kept = kept.without_empty_classes()
    kept = replace(kept, origin=f"{kept.origin} (without its copies)")
    return replace(splits, **{name: kept})  # type: ignore[arg-type]
