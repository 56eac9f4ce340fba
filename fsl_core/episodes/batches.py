"""Plain mini-batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from fsl_core.data.split import Indices, Split
from fsl_core.episodes.sampler import Draw, Sampler


class Batches(Sampler):
    """Mini-batches that pass through all images, in a new order each epoch."""

    name = "batches"

    class Options(Sampler.Options):
        size: int = Field(128, ge=2)
        """Images in a batch."""

    options: Options

    def __init__(self, options: Options, labels: Indices, seed: Sequence[int]) -> None:
        super().__init__(options, labels, seed)
        self._epoch, self._order = -1, labels[:0]

    def draw(self, step: int) -> Draw:
        size = min(self.options.size, len(self.labels))
        epoch, batch = divmod(step, len(self.labels) // size)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self.generator(epoch).permutation(len(self.labels))
        query = self._order[None, batch * size : (batch + 1) * size]
        return Draw(np.empty((1, 0), np.int64), np.empty((1, 0, 0), np.int64), query)

    @classmethod
    def smoke_options(cls, options: Options, split: Split) -> dict[str, Any]:
        return {"size": min(options.size, 8)}
