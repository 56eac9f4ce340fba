"""A copy of ILSVRC-2012, in any of the forms in which people get it.

Every form lists a class's images in the order of their file names, so all give the same splits.
"""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from fsl_core import Split, UserError
from fsl_core.data import Indices, image_files, loose_images, subfolders
from fsl_plugins.datasets.ilsvrc_labels import label_validation, refuse_absent
from fsl_plugins.datasets.layouts import pooled
from fsl_plugins.datasets.shards import FORMATS, WNID, Index, ShardedImages, ShardFormat
from fsl_plugins.datasets.text import read_text

ON_THE_WAY = re.compile(r"ILSVRC|[Dd]ata|CLS-LOC|datasets--.*imagenet-1k(-wds)?|snapshots")
"""The folders that lead down to the images in Kaggle's download and in the Hub's cache."""
MAX_DEPTH = 6
LEADING_IMAGES = 32
"""A run chooses the stored size from so many images at the start of the training split's source."""

Selection = Mapping[str, Sequence[int]]
"""By WordNet id, the places of some images among those of their class, counted from 0."""


class Ilsvrc(ABC):
    """ILSVRC-2012's training images, and its validation images if they are there."""

    def __init__(self, origin: Path) -> None:
        self.origin = origin

    @abstractmethod
    def stems(self, wnid: str) -> list[str]:
        """Return the sorted names of a class's training images, without their suffix.

        The list is empty if the copy lacks the class, and a name is if the copy doesn't have it.
        """

    @abstractmethod
    def take(self, chosen: Mapping[str, Selection], extra: bool, flat: bool) -> dict[str, Split]:
        """Make splits of training images.

        Args:
            chosen: The images of each split, by its name. One is `train`.
            extra: Whether to add `seen_test`, from the validation images of `train`'s classes.
            flat: Whether those may be labelled by a file beside them.

        Returns:
            The splits by name. There is no `seen_test` if the copy has no labelled validation set.
        """

    def require(self, wnids: Sequence[str]) -> None:
        """Raise a `UserError` unless the copy has training images of all these classes."""
        refuse_absent([wnid for wnid in wnids if not self.stems(wnid)], self.origin, "training")


class Folders(Ilsvrc):
    """`train/<wnid>/`, beside a `val/` that has class folders or, as Kaggle's, is flat."""

    def __init__(self, train: Path, val: Path) -> None:
        super().__init__(train)
        self.val = val
        self._listed: dict[str, list[Path]] = {}

    def stems(self, wnid: str) -> list[str]:
        return [path.stem for path in self._files(wnid)]

    def take(self, chosen: Mapping[str, Selection], extra: bool, flat: bool) -> dict[str, Split]:
        splits = {}
        for name, selection in chosen.items():
            files = {w: [self._files(w)[i] for i in places] for w, places in selection.items()}
            splits[name] = Split.of_files(files, self.origin, sort=False)
        if extra and (files := self._validation(splits["train"].classes, flat)):
            splits["seen_test"] = Split.of_files(files, self.val)
        return splits

    def _files(self, wnid: str) -> list[Path]:
        if wnid not in self._listed:
            folder = self.origin / wnid
            self._listed[wnid] = image_files(folder) if folder.is_dir() else []
        return self._listed[wnid]

    def _validation(self, seen: Sequence[str], flat: bool) -> dict[str, list[Path]]:
        if all((self.val / wnid).is_dir() for wnid in seen):
            return {wnid: image_files(self.val / wnid) for wnid in seen}
        if not (flat and self.val.is_dir()):
            return {}
        loose = {path.stem: path for path in loose_images(self.val)}
        labels, wanted = label_validation(list(loose), seen, self.val), set(seen)
        return pooled({wnid: [loose[stem]]} for stem, wnid in labels.items() if wnid in wanted)


class Shards(Ilsvrc):
    """Parquet or tar files. All splits share one source, so each shard is read once."""

    def __init__(self, folder: Path, form: ShardFormat) -> None:
        super().__init__(folder)
        self.form, self.train_shards = form, form.find(folder, "train")

    def stems(self, wnid: str) -> list[str]:
        return [stem.decode() for stem in _of_class(self._train, wnid)["stem"].tolist()]

    def take(self, chosen: Mapping[str, Selection], extra: bool, flat: bool) -> dict[str, Split]:
        images = {
            name: {w: _of_class(self._train, w)[list(selection[w])] for w in sorted(selection)}
            for name, selection in chosen.items()
        }
        val_shards = self.form.find(self.origin, "validation") if extra else []
        if val_shards and (found := self._validation(val_shards, [*images["train"]], flat)):
            images["seen_test"] = found
        index = np.concatenate([each for split in images.values() for each in split.values()])
        order = _reading_order(index, sum(map(len, images["train"].values())))
        source = ShardedImages(self.form, [*self.train_shards, *val_shards], index[order])
        rows, splits = np.argsort(order), {}
        for name, split in images.items():
            labels = np.repeat(np.arange(len(split)), [len(each) for each in split.values()])
            splits[name] = Split(source, rows[: len(labels)], labels, (*split,), str(self.origin))
            rows = rows[len(labels) :]
        return splits

    @cached_property
    def _train(self) -> Index:
        index = _sorted(self.form.index(self.train_shards, "train"))
        stems, wnids = index["stem"], index["wnid"]
        is_repeat = (stems[1:] == stems[:-1]) & (wnids[1:] == wnids[:-1]) & (stems[1:] != b"")
        if is_repeat.any():
            raise UserError(
                f"the shards in {self.origin} have {stems[is_repeat.argmax()].decode()} twice. "
                "Download them again."
            )
        return index

    def _validation(self, shards: list[Path], seen: list[str], flat: bool) -> dict[str, Index]:
        index = self.form.index(shards, "validation")
        index["shard"] += len(self.train_shards)
        if (index["wnid"] == b"").any():
            stems = [stem.decode() for stem in index["stem"].tolist()]
            if not (flat and (labels := label_validation(stems, seen, shards[0]))):
                return {}
            index["wnid"] = [labels.get(stem, "") for stem in stems]
        index = _sorted(index)
        images = {wnid: _of_class(index, wnid) for wnid in seen}
        refuse_absent([wnid for wnid in seen if not len(images[wnid])], self.origin, "validation")
        return images


def find_ilsvrc(given: Path) -> Ilsvrc | None:
    """Find a copy of ILSVRC-2012, without reading or checking it.

    Args:
        given: Any level of a download's folders, or one of its shards.

    Returns:
        The copy, or None if there is none.
    """
    start = given.parent if given.is_file() and given.suffix in (".tar", ".parquet") else given
    for folder in _folders_down(start, MAX_DEPTH):
        if _class_folders(folder / "train"):
            return Folders(folder / "train", folder / "val")
        for form in FORMATS:
            if form.find(folder, "train"):
                return Shards(folder, form)
        # Class folders alone may be validation images, or a prepared miniImageNet.
        if (classes := _class_folders(folder)) and (
            folder.resolve().name == "train" or any(classes[0].glob(f"{classes[0].name}_*"))
        ):
            return Folders(folder, folder.resolve().parent / "val")
    return None


def _folders_down(folder: Path, depth: int) -> Iterator[Path]:
    """`folder`, and those below it that have a known name or are alone."""
    if not depth or not folder.is_dir():
        return
    yield folder
    if (revision := folder / "refs" / "main").is_file():
        below = [folder / "snapshots" / read_text(revision).strip()]
    else:
        # A prepared miniImageNet has 60,000 files in images/, which are slow to look through.
        below = [path for path in subfolders(folder) if path.name not in ("splits", "images")]
        below = [path for path in below if len(below) == 1 or ON_THE_WAY.fullmatch(path.name)]
    for path in below:
        yield from _folders_down(path, depth - 1)


def _class_folders(folder: Path) -> list[Path]:
    return [p for p in subfolders(folder) if WNID.fullmatch(p.name)] if folder.is_dir() else []


def _sorted(index: Index) -> Index:
    """By class and then by name. Images without a name stay in the order of the shards."""
    return index[np.lexsort((index["stem"], index["wnid"]))]


def _of_class(index: Index, wnid: str) -> Index:
    wnids, key = index["wnid"], wnid.encode()
    return index[bisect_left(wnids, key) : bisect_right(wnids, key)]


def _reading_order(index: Index, training_images: int) -> Indices:
    """The first training images, as in folders, and then the rest as they lie in the shards."""
    leading = min(LEADING_IMAGES, training_images)
    rest = np.lexsort((index["start"][leading:], index["shard"][leading:]))
    return np.concatenate([np.arange(leading), leading + rest])
