"""The classifier synthesizer interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from fsl_core.components.component import Component
from fsl_core.interfaces.task import Support


@dataclass(frozen=True)
class Synthesis:
    """What a synthesizer made of the tasks' shots."""

    weights: Tensor
    """[T,N,D] classifiers for the task's classes."""
    seen: Tensor | None = None
    """[T,S,D] seen classifiers, from a synthesizer that `adapts_seen`."""
    loss: Tensor | float = 0.0
    """Added to the method's loss in training."""


class Synthesizer(Component, nn.Module, ABC):
    """Makes classifier weights for new classes from their few shots."""

    kind = "synthesizer"
    adapts_seen = False

    def __init__(self, options: Any, dim: int, n_seen: int) -> None:
        super().__init__(options)

    @abstractmethod
    def forward(self, support: Support, seen: Tensor, visible: Tensor) -> Synthesis:
        """Support features are [T,N,K,D], and `seen` has the many-shot weights [S,D].

        `visible` [T,S] is false for the seen classes that play the novel ones in a training
        task. Their weights would give the answer away, so they must not be used.
        """
