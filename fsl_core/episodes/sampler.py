"""The sampler interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsl_core.data.split import Indices, Split
from fsl_core.plugins.component import Component


@dataclass(frozen=True)
class Draw:
    """T tasks as indices of images. A plain batch is one task with no classes and no support."""

    classes: Indices
    """[T,N] labels."""
    support: Indices
    """[T,N,K]"""
    query: Indices
    """[T,Q]"""

    def __len__(self) -> int:
        return len(self.query)

    def __getitem__(self, tasks: slice) -> "Draw":
        return Draw(self.classes[tasks], self.support[tasks], self.query[tasks])


class Sampler(Component, ABC):
    """Draws training batches or test tasks from labels."""

    kind = "sampler"

    def __init__(self, options: Any, labels: Indices, seed: Sequence[int]) -> None:
        super().__init__(options)
        self.labels = labels
        self.seed = seed

    @abstractmethod
    def draw(self, step: int) -> Draw:
        """The indices of a step. They depend on the seed and the step alone, so runs can resume."""

    def generator(self, step: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, step])

    @classmethod
    def problems(cls, options: Any, split: Split, setting: str) -> list[str]:
        """Why `split` is too small for `options`, which the recipe has under `setting`."""
        return []

    @classmethod
    def smoke_options(cls, options: Any, split: Split) -> dict[str, Any]:
        """The options to change for steps that are tiny and fit `split`."""
        return {}
