"""The metric interface."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor

from fsl_core.components.component import Component
from fsl_core.evaluation.scored import Scored


class Metric(Component, ABC):
    """One number for each task. Their mean is reported, with its interval."""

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
        """[T] fractions, which are reported as percentages."""
