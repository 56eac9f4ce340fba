"""Two class splits of CIFAR-100 (Krizhevsky 2009)."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from fsl_core import Dataset, ImageSource, Split, Splits, UserError, digest
from fsl_core.data import (
    Files,
    Pixels,
    file_stamp,
    image_files,
    subfolders,
    unpacked,
    unreadable,
    unwrapped,
)
from fsl_plugins.datasets import published
from fsl_plugins.datasets.layouts import SPLITS
from fsl_plugins.datasets.pickles import read_pickle, text
from fsl_plugins.datasets.text import read_text

OFFICIAL = "cifar-100-python"
PARTS = ("train", "test")
"""CIFAR's own division of each class's images. The few-shot splits pool them."""


class CifarBatches(ImageSource):
    """The official pickles, whose rows are 32×32 planes of red, green and blue."""

    def __init__(self, folder: Path) -> None:
        self.paths = [folder / part for part in PARTS]
        classes = read_pickle(folder / "meta", "fine_label_names")["fine_label_names"]
        self.labels: list[str] = []
        self.files: list[str] = []
        for path in self.paths:
            batch = read_pickle(path, "data", "fine_labels")
            labels, self.training_rows = batch["fine_labels"], len(self.labels)
            if np.shape(batch["data"]) != (len(labels), 3072) or max(labels) >= len(classes):
                raise unreadable(path, "its images or labels are not those of CIFAR-100")
            self.labels += [text(classes[label]) for label in labels]
            self.files += map(text, batch.get("filenames", [""] * len(labels)))

    def __len__(self) -> int:
        return len(self.labels)

    def key(self) -> str:
        return digest([file_stamp(path) for path in self.paths])

    def name(self, row: int) -> str:
        return f"{OFFICIAL}[{row}] {self.files[row]}".rstrip()

    def raw(self) -> Iterator[Pixels]:
        for path in self.paths:
            planes = np.asarray(read_pickle(path)["data"], np.uint8).reshape(-1, 3, 32, 32)
            yield from planes.transpose(0, 2, 3, 1)


def shuffled(split: Split) -> Split:
    """Put each class's images in a fixed random order, which depends on their file names alone.

    The last are held out, and a name begins with a search word: the last by name are a narrow kind.
    """
    source, rows = split.source, split.rows.tolist()
    if isinstance(source, CifarBatches):
        names = [source.files[row] or str(row) for row in rows]
    else:
        names = [source.name(row) for row in rows]
    return split.take(np.lexsort((np.array([digest(Path(n).stem) for n in names]), split.labels)))


def is_official_test(split: Split, root: Path) -> NDArray[np.bool_]:
    """[M]: whether each image is one of CIFAR's test images, as far as the layout tells."""
    source = split.source
    if isinstance(source, CifarBatches):
        return split.rows >= source.training_rows
    tested = f"{root / 'test'}{os.sep}"
    return np.array([source.name(row).startswith(tested) for row in split.rows], bool)


class CifarFS(Dataset):
    """CIFAR-FS (Bertinetto et al. 2019): 64 / 16 / 20 classes, with 600 images of 32×32 each."""

    name, folder = "cifar_fs", "cifar-100"
    lists: ClassVar[str] = "cifar-fs"

    class Options(Dataset.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (50, 50)
        """Images of each seen class kept for validation and testing. CIFAR's test images, where
        the layout tells them apart, are all kept in place of the second number, unless it is 0."""

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        mean, std = [0.507, 0.487, 0.441], [0.267, 0.256, 0.276]
        return {"preprocess": {"size": 32, "mean": mean, "std": std}}

    def read(self) -> Splits:
        everything = self.images()
        train, val, test = (everything.with_classes(sorted(self._classes(s))) for s in SPLITS)
        return self.choose_seen_images(Splits(train, val, test))

    def choose_seen_images(self, splits: Splits) -> Splits:
        """Test the seen classes on CIFAR's test images, and hold out any others at random."""
        train = shuffled(splits.train)
        is_test = is_official_test(train, self.root)
        rest, test = train.take(~is_test), train.take(is_test)
        if (self.options.holdout or (1, 1))[1] and test.counts.all() and rest.counts.all():
            return replace(splits, train=rest, seen_test=test, seen_source="CIFAR's test images")
        return replace(splits, train=train)

    def images(self) -> Split:
        """In order of class and file name, so that every layout holds out the same images."""
        source: ImageSource
        if classes := self._class_folders():
            found = [(folder.name, path) for folder in classes for path in image_files(folder)]
            source = Files([path for _, path in found])
            labels, files = [label for label, _ in found], [path.name for _, path in found]
        else:
            source = CifarBatches(self._official_folder())
            labels, files = source.labels, source.files
        return Split.of(source, labels, self.root).take(np.lexsort((files, labels)))

    def _class_folders(self) -> list[Path]:
        """`<class>/`, alone or in CIFAR's or the few-shot splits' folders."""
        if not self.root.is_dir() or any(self.root.glob(f"{OFFICIAL}*")):
            return []
        tops = subfolders(self.root)
        # `train` is a class too.
        if parts := [top for top in tops if top.name in SPLITS and subfolders(top)]:
            return [folder for part in parts for folder in subfolders(part)]
        return [top for top in tops if top.name != "splits"]

    def _official_folder(self) -> Path:
        for folder in (self.root, unwrapped(self.root / OFFICIAL)):
            if (folder / "meta").is_file():
                return folder
        return unwrapped(unpacked(published.CIFAR_100.to(self.root / f"{OFFICIAL}.tar.gz")))

    def _classes(self, split: str) -> set[str]:
        plain = self.root / "splits" / self.lists / f"{split}.txt"
        if plain.exists():
            return set(read_text(plain).split())
        return self._published_classes(split)

    def _published_classes(self, split: str) -> set[str]:
        return {name for _, name in self._published(CifarFS.lists, split)}

    def _published(self, lists: str, split: str) -> Any:
        path = published.LISTS[lists][split].to(self.root / "splits" / lists / f"{split}.json")
        try:
            return json.loads(read_text(path))
        except ValueError as error:
            raise UserError(f"{path} is damaged. Delete it, and it is fetched again.") from error


class FC100(CifarFS):
    """FC100 (Oreshkin et al. 2018): 60 / 20 / 20 CIFAR-100 classes, split by superclass."""

    name, lists = "fc100", "fc100"

    def _published_classes(self, split: str) -> set[str]:
        """FC100's lists name superclasses. CIFAR-FS's give the superclass of every class."""
        groups = self._published(self.lists, split)
        pairs = (pair for part in SPLITS for pair in self._published(CifarFS.lists, part))
        return {name for group, name in pairs if group in groups}
