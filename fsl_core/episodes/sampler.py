"""The sampler interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsl_core.components.component import Component
from fsl_core.data.split import Indices, Split
from fsl_core.errors import UserError

PADDING = -1
"""In place of an image, where classes have uneven shots or test tasks uneven queries."""


@dataclass(frozen=True)
class Draw:
    """What a `Sampler` draws for one step: T tasks, as NumPy arrays of image indices.

    An index of -1 is padding. A plain mini-batch is one task with no classes and no support set.
    `len(draw)` is T, and a slice gives some of the tasks.
    """

    classes: Indices
    """The labels of each task's classes [T,N]."""
    support: Indices
    """The shots of each class [T,N,K]."""
    query: Indices
    """The queries of each task [T,Q]."""

    def __len__(self) -> int:
        return len(self.query)

    def __getitem__(self, tasks: slice) -> "Draw":
        return Draw(self.classes[tasks], self.support[tasks], self.query[tasks])


class Sampler(Component, ABC):
    """Draws training batches or test tasks from labels. A new one must define `draw`.

    Args:
        options: An instance of the class's `Options`.
        labels: The label of each image that can be drawn [M].
        seed: Numbers that, with the step, decide every draw.
    """

    kind = "sampler"
    may_repeat = False
    """Set in a stage that trains on novel shots, whose few images must fill whole episodes."""

    def __init__(self, options: Any, labels: Indices, seed: Sequence[int]) -> None:
        super().__init__(options)
        self.labels = labels
        self.seed = seed

    @abstractmethod
    def draw(self, step: int) -> Draw:
        """Draw a step's tasks. They must depend on the seed and the step alone, so runs can resume.

        Args:
            step: The step, counted from 0.

        Returns:
            The tasks, as indices into `labels`.
        """

    def generator(self, step: int) -> np.random.Generator:
        """Make the source of randomness for one step.

        Args:
            step: The step, counted from 0.

        Returns:
            A generator that depends on the seed and the step alone.
        """
        return np.random.default_rng([*self.seed, step])

    @classmethod
    def shot_counts(cls, options: Any) -> list[int]:
        """List the shot counts that the sampler's steps train for.

        Args:
            options: The sampler's options. By default their `shots`, if any, gives the counts.

        Returns:
            The counts in rising order, or none for plain batches.
        """
        shots = getattr(options, "shots", [])
        return sorted(set(shots if isinstance(shots, list) else [shots]) - {0})

    @classmethod
    def problems(cls, options: Any, split: Split, setting: str) -> list[str]:
        """Check, before a run starts, that the data is large enough for the sampler.

        Args:
            options: The sampler's options.
            split: The images to be drawn from.
            setting: Where the recipe has the options, such as `stages.meta.sampler`.

        Returns:
            A message for each problem, which says what to change.
        """
        return []

    @classmethod
    def smoke_options(cls, options: Any, split: Split) -> dict[str, Any]:
        """Shrink the sampler's steps for a `--smoke` run.

        Args:
            options: The sampler's options.
            split: The images that the steps must fit.

        Returns:
            The options to change, by name.
        """
        return {}


def check_draw(draw: Draw, images: int, classes: int, who: str) -> None:
    """Refuse shapes and numbers that would fail obscurely, or pick wrong images in silence."""
    if not isinstance(draw, Draw):
        raise UserError(f"{who} gave a {type(draw).__name__}. It must give a Draw.")
    parts = {
        "classes": (draw.classes, "TN", 0, classes),
        "support": (draw.support, "TNK", PADDING, images),
        "query": (draw.query, "TQ", PADDING, images),
    }
    sizes: dict[str, int] = {}
    for name, (array, axes, least, limit) in parts.items():
        if not isinstance(array, np.ndarray) or (array.size and array.dtype.kind != "i"):
            raise UserError(f"{who}: Draw.{name} must be a NumPy array of signed integers.")
        named = zip(axes, array.shape, strict=False)
        if array.ndim != len(axes) or any(sizes.setdefault(a, size) != size for a, size in named):
            raise UserError(
                f"{who}: Draw.{name} has shape {list(array.shape)}. The shapes must be classes "
                "[T,N], support [T,N,K] and query [T,Q]."
            )
        if array.size and not least <= array.min() <= array.max() < limit:
            raise UserError(
                f"{who}: Draw.{name} has numbers from {array.min()} to {array.max()}, but there "
                f"are {limit} {'classes' if name == 'classes' else 'images'}."
            )
    if draw.support.size and (draw.support == PADDING).all(2).any():
        raise UserError(f"{who}: a class of Draw.support has only padding, and no shot.")
