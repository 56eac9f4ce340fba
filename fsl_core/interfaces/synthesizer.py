"""The classifier synthesizer interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from fsl_core.components.component import Component
from fsl_core.interfaces.task import Support


@dataclass(frozen=True)
class Synthesis:
    """The classifier weights that a `Synthesizer` made from the shots of T tasks."""

    weights: Tensor
    """[T,N,D] classifiers for the task's classes."""
    seen: Tensor | None = None
    """[T,S,D] seen classifiers, from a synthesizer that `adapts_seen`."""
    loss: Tensor | float = 0.0
    """The synthesizer's own loss, which is added to the method's in training."""


class Synthesizer(Component, nn.Module, ABC):
    """Makes classifier weights for new classes from their few shots.

    A method such as `castle` or `dfsl` names one in its option `synthesizer`.

    Args:
        options: An instance of the class's `Options`.
        dim: The number of features D.
        n_seen: The number of seen classes S.

    Example:
        >>> import torch
        >>> class Prototypes(Synthesizer):
        ...     name = "prototypes"
        ...
        ...     def forward(self, support, seen, visible):
        ...         return Synthesis(support.mean())
        >>> synthesizer = Prototypes(Prototypes.Options(), dim=8, n_seen=10)
        >>> support = Support.of(torch.ones(2, 5, 3, 8))  # two 5-way 3-shot tasks
        >>> synthesizer(support, torch.ones(10, 8), torch.ones(2, 10).bool()).weights.shape
        torch.Size([2, 5, 8])
    """

    kind = "synthesizer"
    adapts_seen = False
    """Set it if `forward` also returns seen weights for each task, as `Synthesis.seen`."""

    def __init__(self, options: Any, dim: int, n_seen: int) -> None:
        super().__init__(options)

    @abstractmethod
    def forward(self, support: Support, seen: Tensor, visible: Tensor) -> Synthesis:
        """Make a weight vector for each class of each task.

        Args:
            support: The labelled shots, with features [T,N,K,D].
            seen: The seen classes' many-shot weights [S,D].
            visible: A mask [T,S], false for the seen classes that play the novel ones in a
                training task. Their weights would give the answer away, so must not be used.

        Returns:
            The new weights [T,N,D], with any adapted seen weights and any loss of its own.
        """
