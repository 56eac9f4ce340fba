"""Data whose training and test images are of the same classes, as in work on foundation models."""

from pathlib import Path

from pydantic import PositiveInt

from fsl_core import Dataset, FilePath, Split, Splits, UserError, digest
from fsl_core.data import class_folders, small_classes
from fsl_plugins.datasets import layouts


class SameClasses(Dataset):
    """`{train,val,test}/<class>/` folders with no seen class: shots come from `train`."""

    name, own_photos = "same_classes", True

    class Options(Dataset.Options):
        root: FilePath
        """The folder that has `train`, `test` and perhaps `val`."""
        val_images: PositiveInt = 10
        """Without a `val` folder, the training images of each class that stand in for it."""
        test_images: PositiveInt | None = None
        """The most test images to use of each class. Null means all."""

    options: Options

    @classmethod
    def recipe_defaults(cls, options: Options) -> dict[str, object]:
        return {"evaluate": {"evaluations": "all_way"}}

    def read(self) -> Splits:
        folders = layouts.split_folders(self.root)
        if absent := {"train", "test"} - folders.keys():
            raise UserError(f"{self.root} has no folder {min(absent)}, of class folders.")
        # In an order that is random but fixed, so that `limit` takes a fair sample.
        parts = {
            name: {label: sorted(own, key=_shuffle) for label, own in class_folders(path).items()}
            for name, path in folders.items()
        }
        if "val" not in parts:
            count, every = self.options.val_images, parts["train"]
            advice = f"{count} are for validation. Lower dataset.val_images, or add a val folder."
            if problems := small_classes(
                Split.of_files(every, folders["train"]), count + 1, advice
            ):
                raise UserError(*problems)
            parts["val"] = {label: own[:count] for label, own in every.items()}
            parts["train"] = {label: own[count:] for label, own in every.items()}
        most = self.options.test_images
        parts["test"] = {label: own[:most] for label, own in parts["test"].items()}
        shots, val, test = (self._list(parts, name, folders) for name in layouts.SPLITS)
        return Splits(shots.with_classes([]), val, test, test_shots=shots)

    def _list(
        self, parts: dict[str, dict[str, list[Path]]], name: str, folders: dict[str, Path]
    ) -> Split:
        """List only the images within `limit`, so that no others are decoded."""
        origin = folders.get(name, folders["train"])
        if strangers := parts[name].keys() - parts["train"].keys():
            raise UserError(f'"{min(strangers)}" is in {origin}, but has no training images.')
        kept = {label: own[: self.options.limit] for label, own in parts[name].items()}
        return Split.of_files(kept, origin, sort=False)


def _shuffle(path: Path) -> str:
    return digest(path.name)
