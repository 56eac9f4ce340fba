"""The metric interface."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from fsl_core.evaluation.scored import Scored
from fsl_core.plugins.component import Component


class Metric(Component, ABC):
    """One number for each task. The evaluator averages them, and gives the interval."""

    kind = "metric"
    needs_seen: ClassVar[bool] = True
    """If true, it is left out where the method or the data has no seen classes to test."""
    calibratable: ClassVar[bool] = False
    """If true, it is also reported as `<name>_calibrated`."""
    standard: ClassVar[bool] = False
    """If true, it is among the metrics of a recipe that lists none."""
    higher_is_better: ClassVar[bool] = True

    @abstractmethod
    def measure(self, scored: Scored) -> Tensor:
        """[T] fractions, which are reported as percentages."""


def harmonic_mean(first: Tensor, second: Tensor) -> Tensor:
    """Of two rates; 0 where both are."""
    return 2 * first * second / (first + second).clamp(min=torch.finfo(torch.float32).tiny)
