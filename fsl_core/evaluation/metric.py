"""The metric interface."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor

from fsl_core.components.component import Component
from fsl_core.evaluation.scored import Scored


class Metric(Component, ABC):
    """One number for each task. Their mean is reported, with its interval.

    Example:
        >>> class Top2(Metric):
        ...     def measure(self, scored):
        ...         return (scored.rank <= 2).float().mean(-1)
        >>> import torch
        >>> scored = Scored.of(torch.tensor([[[3.0, 2.0, 1.0]] * 2]), torch.tensor([[1, 2]]), 0)
        >>> Top2(Top2.Options()).measure(scored)
        tensor([0.5000])
    """

    kind = "metric"
    needs_seen: ClassVar[bool] = True
    """If true, it is left out where the method or the data has no seen classes to test."""
    calibratable: ClassVar[bool] = False
    """If true, it is also reported as `<name>_calibrated`."""
    standard: ClassVar[bool] = False
    """If true, it is among the metrics of a recipe that lists none."""
    higher_is_better: ClassVar[bool] = True
    title: ClassVar[str] = ""
    """In figures. By default, its name."""
    headline: ClassVar[bool] = True
    """If false, comparison tables leave it out unless asked, to stay narrow."""
    plotted: ClassVar[bool] = False
    """If true, reports plot it against the first part of its setting, and show its calibration."""
    selects: ClassVar[bool] = False
    """If true, it is the default by which a stage selects weights, where it can be measured."""

    @abstractmethod
    def measure(self, scored: Scored) -> Tensor:
        """Measure each task of a chunk.

        Args:
            scored: The tasks' scores and labels.

        Returns:
            [T] fractions, which are reported as percentages.
        """
