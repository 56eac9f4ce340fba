"""Decoded, labelled images, ready to be gathered on the device."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsl_core.console import progress, warn
from fsl_core.data.copies import Copies, find_repeats, with_copies_together
from fsl_core.data.dataset import Splits
from fsl_core.data.decode import Pixels
from fsl_core.data.duplicates import signatures
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.split import Indices, Split, rank_in_class
from fsl_core.data.store import Store, open_store
from fsl_core.data.survey import blank_warnings, is_blank
from fsl_core.errors import UserError, counted
from fsl_core.files import digest
from fsl_core.runtime import Runtime

UPLOAD_CHUNK, BATCH_PIXELS = 4096, 1 << 21
LEARNT, TESTED = ("train", "test_shots"), ("test", "seen_test", "val", "seen_val")
"""A picture that is in several splits counts for the first of these."""
GPU_SHARE = 0.4
"""Images stay on a GPU if they take at most this part of its free memory."""


@dataclass(frozen=True, eq=False)
class Images:
    """Rows of stores. Rows count through the stores as if they were one."""

    stores: Sequence[Store]
    rows: Indices
    labels: Indices
    classes: tuple[str, ...]
    runtime: Runtime
    parts: tuple["Images", ...] = ()
    """What it was joined from, whose features are cached apart."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> Indices:
        """Images in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    def take(self, index: Indices) -> "Images":
        return Images(self.stores, self.rows[index], self.labels[index], self.classes, self.runtime)

    def first(self, per_class: int | None) -> "Images":
        """At most so many of each class, or all."""
        kept = rank_in_class(self.labels) < (per_class or len(self))
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def joined(self, other: "Images", same_classes: bool = False) -> "Images":
        """These images, then `other`'s, whose classes come after ours or are the same."""
        first_row = sum(len(store.pixels) for store in self.stores)
        return Images(
            [*self.stores, *other.stores],
            np.concatenate([self.rows, other.rows + first_row]),
            np.concatenate(
                [self.labels, other.labels + (0 if same_classes else len(self.classes))]
            ),
            self.classes if same_classes else self.classes + other.classes,
            self.runtime,
            (self, other),
        )

    def read(self, index: Indices) -> Pixels:
        """[n,side,side,C] on the host."""
        rows = self.rows[index]
        pixels = np.empty((len(rows), *self.stores[0].pixels.shape[1:]), np.uint8)
        for store in self.stores:
            inside = (rows >= 0) & (rows < len(store.pixels))
            pixels[inside] = store.pixels[rows[inside]]
            rows = rows - len(store.pixels)
        return pixels

    def gather(self, index: Indices) -> Tensor:
        """uint8 [n,side,side,C] on the device."""
        if self._resident is None:
            return self.runtime.tensor(self.read(index))
        return self._resident[self.runtime.tensor(index)]

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """[n] of each image's pixels."""
        return np.concatenate([store.hashes for store in self.stores])[self.rows]

    @cached_property
    def fingerprint(self) -> str:
        """Depends on the pixels and labels alone, not on where the files are."""
        return digest(self.hashes.tobytes(), self.labels.tobytes())

    @cached_property
    def _resident(self) -> Tensor | None:
        image, device = self.stores[0].pixels[0], self.runtime.device
        if not self.runtime.on_cuda:
            return None
        if len(self) * image.size > GPU_SHARE * torch.cuda.mem_get_info(device)[0]:
            return None
        pixels = torch.empty((len(self), *image.shape), dtype=torch.uint8, device=device)
        for start in range(0, len(self), UPLOAD_CHUNK):
            index = np.arange(start, min(start + UPLOAD_CHUNK, len(self)))
            pixels[start : start + UPLOAD_CHUNK] = torch.from_numpy(self.read(index))
        return pixels


def decode_splits(
    splits: Mapping[str, Split], preprocess: Preprocess, runtime: Runtime
) -> dict[str, Images]:
    """Splits of one source share a store. Unreadable images of all are reported together."""
    stores = {}
    problems: list[str] = []
    for key, source in {id(split.source): split.source for split in splits.values()}.items():
        try:
            stores[key] = open_store(source, preprocess)
        except UserError as error:
            problems += error.problems
    if problems:
        raise UserError(*problems)
    return {
        name: Images([stores[id(split.source)]], split.rows, split.labels, split.classes, runtime)
        for name, split in splits.items()
    }


def batches(data: Mapping[str, Images], work: str) -> Iterator[Pixels]:
    """All the images of all splits, in order, with a progress bar for that `work`."""
    with progress(work, sum(map(len, data.values()))) as advance:
        for images in data.values():
            size = max(BATCH_PIXELS // images.stores[0].pixels.shape[1] ** 2, 1)
            for start in range(0, len(images), size):
                yield (pixels := images.read(np.arange(start, min(start + size, len(images)))))
                advance(len(pixels))


def _vetted(splits: Splits, data: Mapping[str, Images]) -> Splits:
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


class Data(Mapping[str, Images]):
    """A data set's splits by name, decoded."""

    def __init__(self, splits: Splits, preprocess: Preprocess, runtime: Runtime) -> None:
        self.splits = splits
        self._images = decode_splits(splits.named(), preprocess, runtime)
        if splits.unvetted:
            self.splits = _vetted(splits, self._images)
            self._images = {
                name: replace(
                    self._images[name], rows=split.rows, labels=split.labels, classes=split.classes
                )
                for name, split in self.splits.named().items()
            }

    def __getitem__(self, name: str) -> Images:
        return self._images[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._images)

    def __len__(self) -> int:
        return len(self._images)

    def without_held_out(self, per_class: int) -> "Data":
        """Without the first validation images of each seen class, which a stage has trained on."""
        if not per_class or "seen_val" not in self:
            return self
        rest, seen = copy.copy(self), self["seen_val"]
        kept = seen.take(np.flatnonzero(rank_in_class(seen.labels) >= per_class))
        rest._images = self._images | {"seen_val": kept}
        return rest

    @property
    def fingerprint(self) -> str:
        return digest({name: images.fingerprint for name, images in self.items()})
