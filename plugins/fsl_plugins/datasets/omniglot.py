"""Omniglot (Lake, Salakhutdinov and Tenenbaum 2015), in the split of Vinyals et al. 2016."""

from typing import Any

from pydantic import NonNegativeInt

from fsl_core import Dataset, Split, Splits, UserError
from fsl_core.data.folders import image_files, subfolders
from fsl_plugins.datasets.layouts import SPLITS, missing

PARTS = ("images_background", "images_evaluation")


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
        needed = [*PARTS, *(f"splits/{name}.txt" for name in SPLITS)]
        if not all((self.root / path).exists() for path in needed):
            raise missing(
                "Omniglot",
                self.root,
                "images_background/, images_evaluation/ and splits/{train,val,test}.txt",
                "The images are in GitHub's brendenlake/omniglot, and the split lists in "
                "jakesnell/prototypical-networks.",
            )
        train, val, test = map(self._split, SPLITS)
        return Splits(train, val, test)

    def _split(self, name: str) -> Split:
        listing = self.root / "splits" / f"{name}.txt"
        alphabets = {path.name: path for part in PARTS for path in subfolders(self.root / part)}
        files = {}
        for character in {line.rpartition("/rot")[0] for line in listing.read_text().split()}:
            alphabet, _, number = character.partition("/")
            if alphabet not in alphabets:
                raise UserError(f"{listing} names {character}, which is not in {self.root}.")
            files[character] = image_files(alphabets[alphabet] / number)
        split = Split.of_files(files, listing)
        return split.rotated() if self.options.rotations else split
