"""The user's own images."""

import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt

from fsl_core import Dataset, FilePath, Split, Splits, UserError, counted, note
from fsl_core.data import drop_copies
from fsl_plugins.datasets import class_split, layouts
from fsl_plugins.datasets.manifest import ClassFiles, Parts
from fsl_plugins.datasets.reader import Reader

USUAL_SEEN_IMAGES = 20


class ImageFolder(Dataset):
    """Your own images: class folders or a CSV manifest, with or without a split."""

    name, reads_any_path, own_photos = "image_folder", True, True
    reader: ClassVar[type[Reader]] = Reader

    class Options(Dataset.Options):
        root: FilePath
        """The folder, a CSV manifest, or a zip or tar file of either."""
        resplit: bool | None = None
        """Pool the data's own splits and split by class. Null: if they share their classes.
        False: each split numbers its own classes."""
        split_seed: NonNegativeInt = 0
        """Without a split, decides which classes are seen, for validation and for testing."""
        split_file: FilePath | None = None
        """Keeps that split: written if absent, and followed if present. May be a results.json."""
        seen_images: PositiveInt | None = None
        """Smaller classes are the tail, never seen. Null: 20, or half the second largest class."""
        min_images: NonNegativeInt = 0
        """Classes with fewer images, over all splits, are left out, with a warning."""
        base_classes: PositiveInt | None = None
        """For `sessions`, where train and test share their classes: the first so many are seen."""
        val_classes: NonNegativeInt = 0
        """So many of the last base classes aren't trained on, for `evaluate.split=val`."""
        path_column: str | None = None
        """The manifest's column of files or ids, if its name is an unusual one."""
        label_column: str | None = None
        """Its column of labels. With `none`, tables are ignored and the folders are the classes."""
        images: FilePath | None = None
        """The folder that its paths start from."""

    options: Options

    def read(self) -> Splits:
        parts, caveats = self._large_enough(self._parts())
        is_pooled = not self.options.base_classes and (self.options.resplit or len(parts) == 1)
        if not is_pooled and "test" not in parts and "val" in parts:
            parts["test"] = parts.pop("val")
            caveats += ("The data has no test split, so its validation split is tested on.",)
        if is_pooled:
            splits = self._split(parts)
        elif absent := {"train", "test"} - parts.keys():
            if self.options.base_classes:
                raise UserError(f"dataset.base_classes needs train and test splits in {self.root}.")
            raise UserError(f"{self.root} has no {min(absent)} split. Set dataset.resplit=true.")
        elif base := self.options.base_classes:
            train, test = (self._list(*parts[name]) for name in ("train", "test"))
            classes = self.order_classes(train.classes)
            splits = layouts.by_sessions(
                train.with_classes(classes), test, base, self.options.val_classes
            )
            note(f'the base classes are the first {base}: "{classes[0]}" to "{classes[base - 1]}"')
        else:
            given = layouts.assemble({name: self._list(*part) for name, part in parts.items()})
            splits = self.separate_classes(given, parts)
        return replace(splits, caveats=caveats + splits.caveats, screen=drop_copies)

    def order_classes(self, classes: tuple[str, ...]) -> list[str]:
        """Put classes in the order of the sessions: by name, with 2 before 10."""
        return sorted(classes, key=lambda n: re.sub(r"\d+", lambda match: match[0].zfill(20), n))

    def separate_classes(self, given: Splits, parts: Parts) -> Splits:
        """Make sure that no class of the user's own splits is both trained on and unseen."""
        tested = set(given.test.classes)
        shared = tested & set(given.train.classes)
        is_numbered = all(map(str.isdecimal, given.train.classes))
        restarts = is_numbered and shared & {"0", "1"} and tested != set(given.train.classes)
        if restarts and self.options.resplit is False:
            val, test = (
                split and replace(split, classes=tuple(f"{name} {n}" for n in split.classes))
                for name, split in (("val", given.val), ("test", given.test))
            )
            return replace(given, val=val, test=test or given.test)
        if restarts:
            raise UserError(
                f"the train and test splits of {self.root} share some of their classes' numbers. "
                "If those are the same classes, set dataset.resplit=true. If each split numbers "
                "its own classes, set dataset.resplit=false."
            )
        if not shared or len(tested - shared) > max(len(shared), 1):
            return class_split.without_known_classes(given)
        said = (
            f"The train and test splits share {counted(len(shared), 'class')} of {len(tested)}, so "
            "all images were pooled and split by class, to keep the unseen classes unseen."
        )
        try:
            return replace(self._split(parts), caveats=(said,))
        except UserError as error:
            advice = "For a classifier of these very classes, use `fsl fit` and `fsl test`."
            raise UserError(*error.problems, f"{said} {advice}") from error

    def counts_splits_apart(self) -> bool:
        """Whether `min_images` applies in each split, as where each numbers its own classes."""
        return self.options.resplit is False

    def unchecked(self) -> dict[str, Split]:
        return {name or "all": self._list(*part) for name, part in self._parts().items()}

    @cached_property
    def _reader(self) -> Reader:
        columns = {"path": self.options.path_column, "label": self.options.label_column}
        return self.reader(columns, self.options.images)

    def _list(self, files: ClassFiles, origin: Path) -> Split:
        return Split.of_files(files, origin, groups=self._reader.groups)

    def _parts(self) -> Parts:
        if not os.path.exists(self.root):  # noqa: PTH110, as it never raises
            raise UserError(f"dataset.root is {self.root}, which is not a folder or a file.")
        return self._reader.read(self.root)

    def _large_enough(self, parts: Parts) -> tuple[Parts, tuple[str, ...]]:
        least = self.options.min_images
        own = [files for name, (files, _) in parts.items() if not name.startswith("seen_")]
        own = own if self.counts_splits_apart() else [layouts.pooled(own)]
        small = {label for files in own for label, paths in files.items() if len(paths) < least}
        if not small:
            return parts, ()
        kept = {
            name: ({label: files[label] for label in files.keys() - small}, origin)
            for name, (files, origin) in parts.items()
        }
        amount = counted(len(small), "class")
        said = f'Left out for having under {least} images: {amount}, such as "{min(small)}".'
        return kept, (said,)

    def _split(self, parts: Parts) -> Splits:
        files = layouts.pooled(files for files, _ in parts.values())
        path = self.options.split_file
        if path and path.exists():
            split = class_split.load_split(path, set(files), self.root)
        else:
            counts = {name: len(paths) for name, paths in files.items()}
            seed = self.options.split_seed
            split = class_split.split_classes(counts, self._seen_images(counts), seed, self.root)
            if path:
                class_split.save_split(path, split)
        return class_split.deal(self._list(files, self.root), split)

    def _seen_images(self, counts: dict[str, int]) -> int:
        second_largest = min(sorted(counts.values())[-2:], default=0)
        wanted = self.options.seen_images or min(USUAL_SEEN_IMAGES, second_largest // 2)
        return max(wanted, 1 + sum(self.options.holdout or (1, 1)))
