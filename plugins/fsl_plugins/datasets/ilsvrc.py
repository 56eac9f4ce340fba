"""A copy of ILSVRC-2012, in any of the forms in which people get it.

Every form lists a class's images in the order of their file names, so all give the same splits.
"""

import io
import re
import tarfile
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from fsl_core import Split, UserError, counted, warn
from fsl_core.data import DAMAGE, Indices, image_files, loose_images, subfolders, unreadable
from fsl_plugins.datasets.shards import FORMATS, WNID, Index, ShardedImages, ShardFormat
from fsl_plugins.datasets.text import read_text

ON_THE_WAY = re.compile(r"ILSVRC|[Dd]ata|CLS-LOC|datasets--.*imagenet-1k(-wds)?|snapshots")
"""The folders that lead down to the images in Kaggle's download and in the Hub's cache."""
MAX_DEPTH = 6
KAGGLE_LABELS, DEVKIT = "LOC_val_solution.csv", "ILSVRC2012_devkit_t12.tar.gz"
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
    def take(
        self, selections: Mapping[str, Selection], validation: bool, flat_val: bool
    ) -> dict[str, Split]:
        """Make splits of training images.

        Args:
            selections: The images of each split, by its name. One is `train`.
            validation: Whether to add `seen_test`, from the validation images of `train`'s classes.
            flat_val: Whether those may be labelled by a file beside them.

        Returns:
            The splits by name. There is no `seen_test` if the copy has no labelled validation set.
        """

    def require(self, wnids: Sequence[str]) -> None:
        """Raise a `UserError` unless the copy has training images of all these classes."""
        _refuse_absent([wnid for wnid in wnids if not self.stems(wnid)], self.origin, "training")


class Folders(Ilsvrc):
    """`train/<wnid>/`, beside a `val/` that has class folders or, as Kaggle's, is flat."""

    def __init__(self, train: Path, val: Path) -> None:
        super().__init__(train)
        self.val = val
        self._listed: dict[str, list[Path]] = {}

    def stems(self, wnid: str) -> list[str]:
        return [path.stem for path in self._files(wnid)]

    def take(
        self, selections: Mapping[str, Selection], validation: bool, flat_val: bool
    ) -> dict[str, Split]:
        splits = {}
        for name, selection in selections.items():
            files = {w: [self._files(w)[i] for i in places] for w, places in selection.items()}
            splits[name] = Split.of_files(files, self.origin, sort=False)
        if validation and (extra := self._validation(splits["train"].classes, flat_val)):
            splits["seen_test"] = Split.of_files(extra, self.val)
        return splits

    def _files(self, wnid: str) -> list[Path]:
        if wnid not in self._listed:
            folder = self.origin / wnid
            self._listed[wnid] = image_files(folder) if folder.is_dir() else []
        return self._listed[wnid]

    def _validation(self, seen: Sequence[str], flat_val: bool) -> dict[str, list[Path]]:
        if not self.val.is_dir():
            return {}
        if all((self.val / wnid).is_dir() for wnid in seen):
            return {wnid: image_files(self.val / wnid) for wnid in seen}
        if not flat_val:
            return {}
        loose = {path.stem: path for path in loose_images(self.val)}
        if not loose or not (labels := _validation_labels(self.val)):
            _warn_of_unlabelled(self.val)
            return {}
        _refuse_unmatched(labels, list(loose), seen, self.val)
        files: dict[str, list[Path]] = {wnid: [] for wnid in seen}
        for stem, wnid in labels.items():
            if wnid in files:
                files[wnid].append(loose[stem])
        return files


class Shards(Ilsvrc):
    """Parquet or tar files. All splits share one source, so each shard is read once."""

    def __init__(self, folder: Path, form: ShardFormat) -> None:
        super().__init__(folder)
        self.form, self.train_shards = form, form.find(folder, "train")

    def stems(self, wnid: str) -> list[str]:
        return [stem.decode() for stem in _of_class(self._train, wnid)["stem"].tolist()]

    def take(
        self, selections: Mapping[str, Selection], validation: bool, flat_val: bool
    ) -> dict[str, Split]:
        images = {
            name: {w: _of_class(self._train, w)[list(selection[w])] for w in sorted(selection)}
            for name, selection in selections.items()
        }
        val_shards = self.form.find(self.origin, "validation") if validation else []
        if val_shards and (extra := self._validation(val_shards, [*images["train"]], flat_val)):
            images["seen_test"] = extra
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

    def _validation(self, shards: list[Path], seen: list[str], flat_val: bool) -> dict[str, Index]:
        index = self.form.index(shards, "validation")
        index["shard"] += len(self.train_shards)
        if (index["wnid"] == b"").any():
            if not flat_val:
                return {}
            if not (labels := _validation_labels(shards[0])):
                _warn_of_unlabelled(shards[0])
                return {}
            stems = [stem.decode() for stem in index["stem"].tolist()]
            _refuse_unmatched(labels, stems, seen, shards[0])
            index["wnid"] = [labels.get(stem, "") for stem in stems]
        index = _sorted(index)
        images = {wnid: _of_class(index, wnid) for wnid in seen}
        _refuse_absent([wnid for wnid in seen if not len(images[wnid])], self.origin, "validation")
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
        below = [path for path in subfolders(folder) if path.name != "splits"]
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


def _validation_labels(images: Path) -> dict[str, str]:
    """Each validation image's class by its stem, from a file beside `images` or above them."""
    for folder in images.absolute().parents[: MAX_DEPTH - 1]:
        if (path := folder / KAGGLE_LABELS).is_file():
            if not (rows := re.findall(r'^"?(\w+)"?,"?(n\d{8})', read_text(path), re.M)):
                raise unreadable(path, "it has no lines such as ILSVRC2012_val_00000001,n01751748")
            return dict(rows)
        if (path := folder / DEVKIT).is_file():
            return _devkit_labels(path)
    return {}


def _devkit_labels(path: Path) -> dict[str, str]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    def read(name: str) -> bytes:
        content = archive.extractfile(f"ILSVRC2012_devkit_t12/data/{name}")
        return content.read() if content else b""

    try:
        with tarfile.open(path) as archive:
            synsets = loadmat(io.BytesIO(read("meta.mat")), squeeze_me=True)["synsets"]
            numbers = read("ILSVRC2012_validation_ground_truth.txt").split()
        wnids = {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
        return {f"ILSVRC2012_val_{i:08}": wnids[int(n)] for i, n in enumerate(numbers, 1)}
    except (OSError, KeyError, ValueError, MatReadError, *DAMAGE) as error:
        raise unreadable(path, "it is damaged or cut short. Get it again") from error


def _warn_of_unlabelled(images: Path) -> None:
    warn(
        f"{images} has no labelled images for some seen classes, so seen test images are held out "
        f"of training instead. {KAGGLE_LABELS} or {DEVKIT} beside it labels ImageNet's own."
    )


def _refuse_unmatched(
    labels: Mapping[str, str], stems: Sequence[str], seen: Sequence[str], origin: Path
) -> None:
    wanted = set(seen)
    if lost := {stem for stem, wnid in labels.items() if wnid in wanted} - set(stems):
        raise UserError(
            f"{origin} lacks {counted(len(lost), 'validation image')} of the seen classes, such "
            f"as {min(lost)}. Finish the download, or set dataset.extra_seen=false."
        )
    if unlabelled := set(stems) - set(labels):
        raise UserError(
            f"{counted(len(unlabelled), 'image')} in {origin}, such as {min(unlabelled)}, "
            f"can't be found in {KAGGLE_LABELS} or {DEVKIT}. Get that file again."
        )
    _refuse_absent(sorted(wanted - set(labels.values())), origin, "validation")


def _refuse_absent(wnids: Sequence[str], origin: Path, kind: str) -> None:
    if wnids:
        raise UserError(
            f"{origin} has no {kind} images of {counted(len(wnids), 'class')} that the data set "
            f"needs, such as {wnids[0]}. Finish downloading or unpacking ImageNet."
        )
