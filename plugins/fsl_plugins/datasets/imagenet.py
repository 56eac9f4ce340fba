"""What the data sets that are cut from ImageNet (Russakovsky et al. 2015) have in common."""

import re
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import NonNegativeInt

from fsl_core import Dataset, FilePath, Split, Splits, UserError
from fsl_core.data import image_files, is_archive, subfolders, unwrapped
from fsl_plugins.datasets import layouts, published
from fsl_plugins.datasets.manifest import ClassFiles

WNID = re.compile(r"n\d{8}")
KAGGLE_FOLDER = "ILSVRC/Data/CLS-LOC"
ILSVRC_STEPS = """\
  1. Sign up there, and download ILSVRC2012_img_train.tar (138 GB).
  2. mkdir -p ilsvrc/train && tar -xf ILSVRC2012_img_train.tar -C ilsvrc/train
  3. for f in ilsvrc/train/*.tar; do d="${f%.tar}"; mkdir "$d" && tar -xf "$f" -C "$d" && rm "$f"; done
  4. Repeat this command with dataset.ilsvrc=ilsvrc"""  # noqa: E501


class ImageNetSubset(Dataset):
    """Found in one of its own layouts or in split folders, or else cut from ILSVRC-2012."""

    from_imagenet = True
    title: ClassVar[str]
    layouts_wanted: ClassVar[str]
    """For the message when the data is missing."""

    class Options(Dataset.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (50, 50)
        """Images of each seen class kept for validation and for testing."""
        extra_seen: bool = True
        """Use further images of the seen classes, where there are some, in place of `holdout`."""
        ilsvrc: FilePath | None = None
        """An ILSVRC-2012 folder with `train/<wnid>/`, to cut the data set from."""

    options: Options

    @abstractmethod
    def read_own_layout(self, root: Path) -> Splits | None:
        """The data, if `root` has it in a layout that is peculiar to this data set."""

    @abstractmethod
    def cut(self, listing: Path, train: Path) -> ClassFiles:
        """The files in ILSVRC's folder `train` that a published list names, in its order."""

    @classmethod
    def recipe_defaults(cls, options: Options) -> dict[str, Any]:
        """The published files stretch each image to a square, so a cut from ILSVRC does too."""
        with suppress(UserError, OSError):  # `read` reports what is wrong with the folder
            if options.ilsvrc or cls(options)._root_is_ilsvrc():
                return {"preprocess": {"square": "stretch"}}
        return {}

    def read(self) -> Splits:
        splits = self._from_ilsvrc(self.options.ilsvrc) if self.options.ilsvrc else self._found()
        if self.options.extra_seen:
            return splits
        return replace(splits, seen_val=None, seen_test=None, seen_source="none", caveats=())

    def listing(self, root: Path, split: str) -> Path:
        """The published list of a split, which is downloaded unless it is in `root`."""
        for path in (root / f"{split}.csv", root / "splits" / f"{split}.csv"):
            if path.exists():
                return path
        place = root / "splits" / self.folder / f"{split}.csv"
        return published.LISTS[self.folder][split].to(place)

    def _found(self) -> Splits:
        for root in dict.fromkeys((self.root, unwrapped(self.root))):
            if splits := self.read_own_layout(root):
                return splits
            if _has_split_folders(root):
                return layouts.read_split_folders(root)
            if _ilsvrc_folder(root):
                return self._from_ilsvrc(root)
        archives = [path.name for path in sorted(self.root.glob("*")) if is_archive(path)]
        raise UserError(
            f"{self.title} is not in {self.root}. "
            + (f"Unpack {archives[0]} there. " if archives else "")
            + "It is cut from ImageNet, whose terms apply, so it can't be downloaded for you. "
            f"To cut it from image-net.org's ILSVRC-2012:\n{ILSVRC_STEPS}\n"
            "Or put a prepared copy there as {train,val,test}/<class>/ folders, "
            f"{self.layouts_wanted}. "
            "For another place, set FSL_DATA to the folder above it, or dataset.root to its own."
        )

    def _root_is_ilsvrc(self) -> bool:
        roots = (self.root, unwrapped(self.root))
        return not any(map(_has_split_folders, roots)) and any(map(_ilsvrc_folder, roots))

    def _from_ilsvrc(self, given: Path) -> Splits:
        if not (folder := _ilsvrc_folder(given)):
            raise UserError(
                f"dataset.ilsvrc is {given}, which has no train/<wnid>/ folders. "
                "Unpack ILSVRC2012_img_train.tar, and each class's tar inside it, into train/."
            )
        listings = {name: self.listing(self.root, name) for name in layouts.SPLITS}
        parts = {
            name: Split.of_files(self.cut(listing, folder / "train"), folder / "train", sort=False)
            for name, listing in listings.items()
        }
        splits, val = layouts.assemble(parts), folder / "val"
        if not all((val / name).is_dir() for name in splits.train.classes):
            return splits
        extra = {name: image_files(val / name) for name in splits.train.classes}
        splits = layouts.with_extra_seen(splits, None, Split.of_files(extra, val))
        return replace(splits, seen_source="extra images: ILSVRC-2012's validation set")


def _has_split_folders(root: Path) -> bool:
    folders = layouts.split_folders(root)
    return {"train", "test"} <= folders.keys() and bool(subfolders(folders["test"]))


def _ilsvrc_folder(root: Path) -> Path | None:
    for folder in (root, root / KAGGLE_FOLDER):
        classes = subfolders(folder / "train") if (folder / "train").is_dir() else []
        if any(WNID.fullmatch(path.name) for path in classes):
            return folder
    return None
