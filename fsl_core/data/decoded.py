"""All of a data set's splits, decoded."""

import copy

import numpy as np

from fsl_core.data.dataset import Splits
from fsl_core.data.images import Images, decode_splits
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.split import rank_in_class
from fsl_core.files import digest
from fsl_core.runtime import Runtime


class Data(dict[str, Images]):
    """A data set's splits by name, decoded."""

    def __init__(self, splits: Splits, preprocess: Preprocess, runtime: Runtime) -> None:
        decoded = decode_splits(splits.named(), preprocess, runtime)
        self.splits = splits.screen(splits, decoded) if splits.screen else splits
        for name, kept in self.splits.named().items():
            parts = decoded[name].stores, kept.rows, kept.labels, kept.classes
            self[name] = Images(*parts, runtime, readable=self.splits.readable_names)

    def without_held_out(self, per_class: int) -> "Data":
        """Without the first validation images of each seen class, which a stage has trained on."""
        if not per_class or "seen_val" not in self:
            return self
        rest, seen = copy.copy(self), self["seen_val"]
        rest["seen_val"] = seen.take(np.flatnonzero(rank_in_class(seen.labels) >= per_class))
        return rest

    @property
    def fingerprint(self) -> str:
        return digest({name: images.fingerprint for name, images in self.items()})
