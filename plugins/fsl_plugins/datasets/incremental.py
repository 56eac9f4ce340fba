"""The standard data of few-shot class-incremental learning (Tao et al. 2020; Zhang et al. 2021)."""

from abc import abstractmethod
from dataclasses import replace
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from fsl_core import Dataset, Split, Splits, UserError
from fsl_core.data import rank_in_class
from fsl_plugins.datasets import published
from fsl_plugins.datasets.cifar import CifarBatches, CifarFS, is_official_test, shuffled
from fsl_plugins.datasets.cub import cub_folder, read_cub
from fsl_plugins.datasets.layouts import by_sessions
from fsl_plugins.datasets.mini_imagenet import RAVI_NAME, MiniImageNet
from fsl_plugins.datasets.text import read_text

CIFAR_SHOTS = (304, 340, 47, 67, 479)
"""The published lists name these images of every new class, counted in the official file."""
CIFAR_SHOT_NAMES = "fscil_cifar100_shots.txt"
"""The same 200 images by their official file names, for copies that are folders."""
DRAWN_CAVEAT = (
    "This copy of CIFAR-100 lacks the official file names, by which the published shots are found. "
    "The shots are drawn at random, so figures differ from published ones by that draw."
)


class Incremental(Dataset):
    """Many images of the first classes, a few of each later one, and the official test images."""

    base: ClassVar[int]
    ways: ClassVar[int]

    class Options(Dataset.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (20, 0)
        """Training images of each base class kept for validation. The test images are official."""
        val_classes: NonNegativeInt = 0
        """So many of the last base classes aren't trained on, for `evaluate.split=val`."""

    options: Options

    @abstractmethod
    def parts(self) -> tuple[Split, Split, Split | None]:
        """All classes' training images, their test images, and the published shots if known."""

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        return {"evaluate": {"evaluations": "sessions", "ways": cls.ways, "shots": 5}}

    def read(self) -> Splits:
        train, test, shots = self.parts()
        splits = by_sessions(train, test, self.base, self.options.val_classes)
        if shots is None:
            return splits.with_caveat(DRAWN_CAVEAT)
        return replace(splits, test_shots=shots.with_classes(splits.test.classes))

    def listed(self, lists: str, *names: str) -> list[str]:
        """The lines of published lists, which are downloaded unless they are in splits/fscil/."""
        folder = self.root / "splits" / "fscil"
        files = (published.INCREMENTAL[lists][name].to(folder / name) for name in names)
        return [line for file in files for line in read_text(file).split()]

    def is_listed(self, split: Split, lines: list[str]) -> NDArray[np.bool_]:
        """[M]: whether each image's file is named by a line of a published list."""
        names = [Path(split.source.name(row)).name for row in split.rows]
        wanted = [PurePosixPath(line.partition(",")[0]).name for line in lines]
        if missing := set(wanted) - set(names):
            raise UserError(
                f"the lists of {self.name} name {min(missing)}, which {self.root} lacks."
            )
        return np.isin(names, wanted)


class FscilCifar100(Incremental):
    """CIFAR-100 in sessions: 60 base classes, then 8 sessions of 5 classes with 5 images each."""

    name, folder, base, ways = "fscil_cifar100", CifarFS.folder, 60, 5
    revision = 2
    known_elsewhere = "CIFAR-FS trains on 24 of the 40, and ImageNet has classes like many of them."

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        evaluate = super().recipe_defaults(options)["evaluate"] | {"draws": 5}
        return CifarFS.recipe_defaults(options) | {"evaluate": evaluate}

    def read(self) -> Splits:
        return self.choose_seen_images(super().read())

    def choose_seen_images(self, splits: Splits) -> Splits:
        """Hold the base classes' validation images out at random."""
        return replace(splits, train=shuffled(splits.train))

    def parts(self) -> tuple[Split, Split, Split | None]:
        everything = CifarFS(CifarFS.Options(root=self.root)).images()
        source = everything.source
        is_test = is_official_test(everything, self.root)
        train, test = everything.take(~is_test), everything.take(is_test)
        if not (train.counts.all() and test.counts.all()):
            raise UserError(
                f"{self.name} needs CIFAR-100's own training and test images apart. Put the "
                f"official archive in {self.root}, or {{train,test}}/<class>/ folders."
            )
        if not isinstance(source, CifarBatches):
            return train, test, self.find_shots_by_name(train)
        stored = train.take(train.rows.argsort())
        return train, test, stored.take(np.isin(rank_in_class(stored.labels), CIFAR_SHOTS))

    def find_shots_by_name(self, train: Split) -> Split | None:
        """The published shots, if every new class has its five, in files of any type."""
        lines = resources.files(__package__).joinpath(CIFAR_SHOT_NAMES).read_text("utf-8").split()
        stems = [Path(train.source.name(row)).stem for row in train.rows]
        shots = train.take(np.isin(stems, [PurePosixPath(line).stem for line in lines]))
        return shots if set(shots.counts[self.base :]) == {len(CIFAR_SHOTS)} else None


class FscilMiniImageNet(Incremental):
    """miniImageNet in sessions: 60 base classes, then 8 sessions of 5 with 5 images each."""

    name, folder, base, ways = "fscil_mini_imagenet", MiniImageNet.folder, 60, 5
    from_imagenet = True
    known_elsewhere = "miniImageNet's usual 64 training classes include 28 of the 40."

    def parts(self) -> tuple[Split, Split, Split]:
        folders = [self.root / "images", *self.root.glob("*/n[0-9]*/")]
        files: dict[str, list[Path]] = {}
        for path in (path for folder in folders for path in folder.glob("n*.jpg")):
            if match := RAVI_NAME.fullmatch(path.name):
                files.setdefault(match[1], []).append(path)
        if not files:
            raise UserError(
                f"the lists of {self.name} name files such as n0153282900000005.jpg, and "
                f"{self.root} has none. Put miniImageNet there as images/, in Ravi's names."
            )
        everything = Split.of_files(files, self.root)
        is_test = self.is_listed(everything, self.listed("mini_imagenet", "test.csv")[1:])
        lines = self.listed("mini_imagenet", *(f"session_{n}.txt" for n in range(2, 10)))
        shots = everything.take(self.is_listed(everything, lines))
        return everything.take(~is_test), everything.take(is_test), shots


class FscilCub200(Incremental):
    """CUB-200-2011 in sessions: 100 base classes, then 10 sessions of 10 with 5 images each."""

    name, folder, base, ways = "fscil_cub200", "CUB_200_2011", 100, 10
    known_elsewhere = "ImageNet has some of these species, and published figures start from it too."

    class Options(Incremental.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (2, 0)
        """Training images of each base class kept for validation. The test images are official."""

    def parts(self) -> tuple[Split, Split, Split]:
        if not (folder := cub_folder(self.root)):
            raise UserError(
                f"CUB-200-2011 is not in {self.root}. Get CUB_200_2011.tgz from "
                "https://www.vision.caltech.edu/datasets/cub_200_2011/ and unpack it there."
            )
        train, test = (Split.of_files(files, folder) for files in read_cub(folder).values())
        lines = self.listed("cub200", *(f"session_{n}.txt" for n in range(2, 12)))
        return train, test, train.take(self.is_listed(train, lines))
