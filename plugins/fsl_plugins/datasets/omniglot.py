"""Omniglot (Lake, Salakhutdinov and Tenenbaum 2015), in the split of Vinyals et al. 2016."""

from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from fsl_core import Dataset, Split, Splits, UserError
from fsl_core.data import image_files, subfolders, unpacked
from fsl_plugins.datasets import published
from fsl_plugins.datasets.layouts import SPLITS
from fsl_plugins.datasets.text import read_text


class Omniglot(Dataset):
    """1,028 / 172 / 423 handwritten characters, with 20 images each."""

    name = folder = "omniglot"

    class Options(Dataset.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (2, 3)
        """Images of each seen class kept for validation and for testing."""
        rotations: bool = False
        """Make four classes of each character by quarter turns, as the standard benchmark does."""

    options: Options

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        return {"preprocess": {"size": 28, "channels": 1, "mean": [0.92], "std": [0.22]}}

    def read(self) -> Splits:
        parts = map(self._part, published.OMNIGLOT)
        alphabets = {path.name: path for part in parts for path in subfolders(part)}
        train, val, test = (self._split(name, alphabets) for name in SPLITS)
        return Splits(train, val, test)

    def _part(self, name: str) -> Path:
        """The folder of alphabets that is, or is in, one of the two official zips."""
        folder = self.root / name
        if not folder.is_dir():
            folder = unpacked(published.OMNIGLOT[name].to(self.root / f"{name}.zip"))
        return folder / name if (folder / name).is_dir() else folder

    def _split(self, name: str, alphabets: dict[str, Path]) -> Split:
        listing = published.LISTS["omniglot"][name].to(self.root / "splits" / f"{name}.txt")
        files = {}
        for character in {line.partition("/rot")[0] for line in read_text(listing).split()}:
            alphabet, _, number = character.partition("/")
            if alphabet not in alphabets:
                raise UserError(f"{listing} names {character}, which is not in {self.root}.")
            files[character] = image_files(alphabets[alphabet] / number)
        split = Split.of_files(files, listing)
        return split.rotated() if self.options.rotations else split
