"""Keeping copies and near copies on one side of a held-out split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsl_core.data.dataset import Splits
from fsl_core.data.quality.duplicates import NEAR, find_duplicates
from fsl_core.data.split import Indices, Split
from fsl_core.errors import counted


def components(count: int, pairs: NDArray[np.integer]) -> Indices:
    """[count]: a number for each item, shared by those that `pairs` [P,2] connect."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(pairs)), tuple(pairs.reshape(-1, 2).T)), (count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)


@dataclass(frozen=True)
class Copies:
    """Which of some images are copies or near copies of each other."""

    groups: Indices
    """[M]: images with one number are the same picture."""

    @classmethod
    def among(cls, hashes: NDArray[np.uint64], signatures: Tensor) -> Self:
        exact, near = find_duplicates(hashes, signatures)
        pairs = [(group[0], other) for group in exact for other in group[1:]]
        return cls(components(len(hashes), np.array([*pairs, *near], np.int64)))

    @property
    def count(self) -> int:
        """How many images repeat an earlier one."""
        return len(self.groups) - len(np.unique(self.groups))

    def warnings(self, splits: list[Split]) -> list[str]:
        """`splits` list the M images, one after another."""
        if not self.count:
            return []
        labels = np.concatenate([np.array(each.classes, object)[each.labels] for each in splits])
        images = [(each.source, row) for each in splits for row in each.rows.tolist()]
        _, firsts, inverse = np.unique(self.groups, return_index=True, return_inverse=True)
        first = firsts[inverse]

        def pair(index: int) -> str:
            return " and ".join(images[i][0].name(images[i][1]) for i in (first[index], index))

        repeats = np.flatnonzero(first != np.arange(len(first)))
        found = [
            f"Found copies or near duplicates: {counted(self.count, 'image')} of "
            f"{len(first)}, such as {pair(repeats[0])}."
        ]
        if len(torn := np.flatnonzero(labels != labels[first])):
            found.append(
                f"The same picture is under two labels {counted(len(torn), 'time')}, such as "
                f'{pair(torn[0])}, under "{labels[first[torn[0]]]}" and "{labels[torn[0]]}".'
            )
        return found


def find_repeats(
    groups: Indices, hashes: NDArray[np.uint64], signatures: Tensor, known: int
) -> NDArray[np.bool_]:
    """Find the images that are copies or near copies of an earlier one that is kept.

    A group may be a long chain, as a video's frames are, so each pair in it is compared again.

    Args:
        groups: [M] from `Copies`.
        hashes: [M] of the images' pixels.
        signatures: [M,D] of the images.
        known: So many of the first images are kept in any case.

    Returns:
        [M]: whether each is to be left out.
    """
    repeats = np.ones(len(groups), bool)
    repeats[np.unique(hashes, return_index=True)[1]] = repeats[:known] = False
    order = np.argsort(groups, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(members) > 1:
            looks = signatures[torch.from_numpy(members)]
            for place in np.flatnonzero((members >= known) & ~repeats[members]):
                is_near = (looks[:place] @ looks[place] >= NEAR).numpy()
                repeats[members[place]] = (is_near & ~repeats[members[:place]]).any()
    return repeats


def with_copies_together(splits: Splits, groups: Mapping[str, Indices]) -> tuple[Splits, int]:
    """Deal the held-out images again, in whole groups. Also counts the classes that can't be.

    `groups` are by split. Each class keeps about as many images for each purpose.
    """
    names = ["train", *splits.held_out]
    parts = [splits.named()[name] for name in names]
    rows = np.concatenate([each.rows for each in parts])
    labels = np.concatenate([each.labels for each in parts])
    group = np.concatenate([groups[name] for name in names])
    side = np.repeat(np.arange(len(parts)), [len(each) for each in parts])
    spans_classes, stuck = _spans(group, labels), 0
    for label in np.unique(labels[_spans(group, side)]):
        own = np.flatnonzero(labels == label)
        own = own[np.argsort(rows[own])]
        if (dealt := _dealt(group[own], side[own], spans_classes[own])) is None:
            stuck += 1
        else:
            side[own] = dealt
    order = np.argsort(rows, kind="stable")
    every = replace(splits.train, rows=rows[order], labels=labels[order])
    changed = {name: every.take(side[order] == place) for place, name in enumerate(names)}
    return replace(splits, **changed), stuck  # type: ignore[arg-type]


def _spans(groups: Indices, values: Indices) -> NDArray[np.bool_]:
    """[M]: whether each one's group has more than one of `values`."""
    distinct = np.unique(np.stack([groups, values]), axis=1)[0]
    return np.asarray(np.bincount(distinct)[groups] > 1)


def _dealt(groups: Indices, sides: Indices, barred: NDArray[np.bool_]) -> Indices | None:
    """One class's new sides, where 0 is training: the last groups that fit are held out."""
    sizes = dict(zip(*np.unique(groups, return_counts=True), strict=True))
    free, dealt = list(dict.fromkeys(groups[~barred][::-1].tolist())), np.zeros_like(sides)
    for side in range(sides.max(), 0, -1):
        room, taken = int((sides == side).sum()), []
        for group in free:
            if sizes[group] <= room:
                taken.append(group)
                room -= sizes[group]
        taken = taken or sorted(free, key=sizes.__getitem__)[:1]
        dealt[np.isin(groups, taken)] = side
        free = [group for group in free if group not in taken]
    return dealt if set(dealt) == set(sides) else None
