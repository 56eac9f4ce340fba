"""The user's own images."""

from pydantic import NonNegativeInt

from fsl_core import Dataset, Split, Splits, UserError
from fsl_core.data.folders import class_folders
from fsl_core.files import digest
from fsl_core.plugins.options import FilePath
from fsl_plugins.datasets.layouts import has_split_folders, read_split_folders


class ImageFolder(Dataset):
    """A folder of class folders, with or without `train`, `val` and `test` above them."""

    name = "image_folder"

    class Options(Dataset.Options):
        root: FilePath
        """The folder."""
        split_seed: NonNegativeInt = 0
        """Without split folders, decides which classes are seen, for validation and for testing."""

    options: Options

    def read(self) -> Splits:
        if not self.root.is_dir():
            raise UserError(f"dataset.root is {self.root}, which is not a folder.")
        if has_split_folders(self.root):
            return read_split_folders(self.root)
        files = class_folders(self.root)
        names = sorted(files, key=lambda name: digest(self.options.split_seed, name))
        fifth = max(len(names) // 5, 2)
        if len(names) < 2 * fifth + 2:
            raise UserError(f"{self.root} has {len(names)} class folders; splitting them needs 6.")
        parts = (names[2 * fifth :], names[:fifth], names[fifth : 2 * fifth])
        train, val, test = (Split.of_files({n: files[n] for n in p}, self.root) for p in parts)
        return Splits(train, val, test)
