"""All of a data set's splits, decoded."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from fsl_core.data.dataset import Splits
from fsl_core.data.images import Images, decode_splits
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.split import rank_in_class
from fsl_core.files import digest
from fsl_core.runtime import Runtime


class Data(Mapping[str, Images]):
    """A data set's splits by name, decoded."""

    def __init__(self, splits: Splits, preprocess: Preprocess, runtime: Runtime) -> None:
        self.splits = splits
        self._images = decode_splits(splits.named(), preprocess, runtime)
        if splits.screen:
            self.splits = splits.screen(splits, self._images)
            self._images = {
                name: replace(
                    self._images[name], rows=split.rows, labels=split.labels, classes=split.classes
                )
                for name, split in self.splits.named().items()
            }

    def __getitem__(self, name: str) -> Images:
        return self._images[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._images)

    def __len__(self) -> int:
        return len(self._images)

    def without_held_out(self, per_class: int) -> "Data":
        """Without the first validation images of each seen class, which a stage has trained on."""
        if not per_class or "seen_val" not in self:
            return self
        rest, seen = copy.copy(self), self["seen_val"]
        kept = seen.take(np.flatnonzero(rank_in_class(seen.labels) >= per_class))
        rest._images = self._images | {"seen_val": kept}
        return rest

    @property
    def fingerprint(self) -> str:
        return digest({name: images.fingerprint for name, images in self.items()})
