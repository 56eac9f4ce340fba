"""What the data sets that are cut from ImageNet (Russakovsky et al. 2015) have in common."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import NonNegativeInt

from fsl_core import Dataset, FilePath, Splits, UserError
from fsl_core.data import Download, is_archive, subfolders, unwrapped
from fsl_plugins.datasets import layouts, published
from fsl_plugins.datasets.ilsvrc import Folders, Ilsvrc, Selection, find_ilsvrc

ILSVRC_FORMS = """\
  Kaggle's imagenet-object-localization-challenge, unzipped: ILSVRC/Data/CLS-LOC/train/<wnid>/
  Hugging Face's ILSVRC/imagenet-1k: data/train-*.parquet
  Hugging Face's timm/imagenet-1k-wds: imagenet1k-train-*.tar
  image-net.org's ILSVRC2012_img_train.tar, as it is or unpacked into train/<wnid>/"""
UNNAMED_CAVEAT = (
    "This copy of ImageNet lacks its images' file names, so each class is in the order of the "
    "shards. The held-out images and the tasks are another draw than those of other copies."
)


class ImageNetSubset(Dataset):
    """Found in one of its own layouts or in split folders, or else cut from ILSVRC-2012."""

    from_imagenet = True
    title: ClassVar[str]
    layouts_wanted: ClassVar[str]
    """For the message when the data is missing."""
    published_size: ClassVar[tuple[int, int]]
    """The benchmark's classes and images, over all its splits."""

    class Options(Dataset.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (50, 50)
        """Images of each seen class kept for validation and for testing."""
        extra_seen: bool = True
        """Use further images of the seen classes, where there are some, in place of `holdout`."""
        ilsvrc: FilePath | None = None
        """ImageNet's folder, to cut the data set from: Kaggle's, Parquet, WebDataset or tar."""
        flat_val: bool = True
        """Use ImageNet's flat `val/` too, labelled by `LOC_val_solution.csv` or the devkit."""

    options: Options

    @abstractmethod
    def read_own_layout(self, root: Path) -> Splits | None:
        """The data, if `root` has it in a layout that is peculiar to this data set."""

    @abstractmethod
    def cut(self, listing: Path, ilsvrc: Ilsvrc) -> Selection:
        """The training images of ImageNet that a published list names, in its order."""

    @classmethod
    def recipe_defaults(cls, options: Options) -> dict[str, Any]:
        """The published files have each whole image as a square, so a cut is stretched too."""
        with suppress(UserError, OSError):  # `read` reports what is wrong with the folder
            if options.ilsvrc or cls(options)._root_is_ilsvrc():
                return {"preprocess": {"square": "stretch"}}
        return {}

    def read(self) -> Splits:
        splits = self._given(self.options.ilsvrc) if self.options.ilsvrc else self._found()
        if self.options.extra_seen:
            return splits
        return replace(splits, seen_val=None, seen_test=None, seen_source="none")

    def listings(self, root: Path) -> dict[str, Path]:
        """The published list of each split, which is downloaded unless it is in `root`."""
        lists = {}
        for split, path in self._list_paths(root).items():
            try:
                lists[split] = path if path.exists() else self._download(split).to(path)
            except UserError as error:
                raise UserError(f"{error}\n{self._describe_missing_lists(root)}") from error
        return lists

    def _download(self, split: str) -> Download:
        return published.LISTS[self.folder][split]

    def _list_paths(self, root: Path) -> dict[str, Path]:
        """Where each split's list is, or else belongs."""
        folders = (root, root / "splits", root / "splits" / self.folder)
        places = {name: [folder / f"{name}.csv" for folder in folders] for name in layouts.SPLITS}
        return {name: next(filter(Path.exists, each), each[-1]) for name, each in places.items()}

    def _describe_missing_lists(self, root: Path) -> str:
        missing = {name: path for name, path in self._list_paths(root).items() if not path.exists()}
        if not missing:
            return ""
        return (
            f"On a machine that is offline, put {self.title}'s lists in "
            f"{root / 'splits' / self.folder} under their own names:"
        ) + "".join(f"\n  {self._download(name).url}" for name in missing)

    def _given(self, given: Path) -> Splits:
        if ilsvrc := find_ilsvrc(given):
            return self._cut_from(ilsvrc)
        problem = "has no ImageNet in it" if given.exists() else "doesn't exist"
        raise UserError(
            f"dataset.ilsvrc is {given}, which {problem}. These forms are read:\n{ILSVRC_FORMS}\n"
            f"{self._describe_missing_lists(self.root)}".rstrip()
        )

    def _found(self) -> Splits:
        for root in dict.fromkeys((self.root, unwrapped(self.root))):
            if splits := self.read_own_layout(root):
                return splits
            if _has_split_folders(root):
                return layouts.read_split_folders(root)
        if ilsvrc := find_ilsvrc(self.root):
            return self._cut_from(ilsvrc)
        archives = [path.name for path in sorted(self.root.glob("*")) if is_archive(path)]
        lines = (
            f"{self.title} is not in {self.root}. If you already have ImageNet, repeat this "
            "command with dataset.ilsvrc=ITS_FOLDER. Each of these is read as it comes:",
            ILSVRC_FORMS,
            "If you don't, sign up at one of them: ImageNet's terms apply, so it can't be "
            "downloaded for you.",
            self._describe_missing_lists(self.root),
            f"Or put a prepared copy in {self.root} as {{train,val,test}}/<class>/ folders, "
            f"{self.layouts_wanted}.",
            f"If {archives[0]} is one, unpack it there." if archives else "",
            "For another place, set FSL_DATA to the folder above it, or dataset.root to its own.",
        )
        raise UserError("\n".join(filter(None, lines)))

    def _root_is_ilsvrc(self) -> bool:
        roots = (self.root, unwrapped(self.root))
        return not any(map(_has_split_folders, roots)) and find_ilsvrc(self.root) is not None

    def _cut_from(self, ilsvrc: Ilsvrc) -> Splits:
        root = self.root
        is_train = isinstance(ilsvrc, Folders) and ilsvrc.origin.resolve() == root.resolve()
        if is_train and not any(map(Path.exists, self._list_paths(root).values())):
            root = root.resolve().parent  # other programs would take splits/ for a class
        chosen = {name: self.cut(path, ilsvrc) for name, path in self.listings(root).items()}
        parts = ilsvrc.take(chosen, self.options.extra_seen, self.options.flat_val)
        splits = layouts.assemble(parts)
        if splits.seen_test:
            splits = replace(splits, seen_source="extra images: ILSVRC-2012's validation set")
        counts = {wnid: len(each) for split in chosen.values() for wnid, each in split.items()}
        classes, images = self.published_size
        if not all(all(ilsvrc.stems(wnid)) for wnid in counts):
            splits = splits.with_caveat(UNNAMED_CAVEAT)
        if len(counts) == classes and (found := sum(counts.values())) != images:
            splits = splits.with_caveat(
                f"This copy of ImageNet gives {found:,} images, and {self.title} has {images:,}, "
                "so the figures aren't the benchmark's."
            )
        return splits


def _has_split_folders(root: Path) -> bool:
    folders = layouts.split_folders(root)
    return {"train", "test"} <= folders.keys() and bool(subfolders(folders["test"]))
