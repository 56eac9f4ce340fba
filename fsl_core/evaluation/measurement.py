"""What an evaluation yields: values, with all that a report must know of them as data."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fsl_core.evaluation.metric import Metric

Values = NDArray[np.float32]
Setting = Mapping[str, int | float | str]
UNITS = {"ways": "w", "shots": "s"}


def label_of(setting: Setting) -> str:
    """`5w1s` for 5 ways and 1 shot, `session3` for `{"session": 3}`, and any word as it is."""
    label = ""
    for name, value in setting.items():
        part = value if isinstance(value, str) else f"{name}{value}"
        part = f"{value}{UNITS[name]}" if name in UNITS else part
        label += part if not label or (label[-1].isalpha() and part[:1].isdigit()) else f"_{part}"
    return label or "all"


@dataclass(frozen=True)
class Description:
    """What a result is, and how it is shown."""

    split: str
    setting: Setting
    metric: str
    calibrated: bool = False
    title: str = ""
    higher_is_better: bool = True
    headline: bool = True
    plotted: bool = False
    tasks: Mapping[str, Any] = field(default_factory=dict)
    """What decides its tasks besides the data and the seed. Equal ones are compared in pairs."""

    @property
    def name(self) -> str:
        return self.metric + "_calibrated" * self.calibrated

    @property
    def group(self) -> str:
        """Such as `test/5w1s`."""
        return f"{self.split}/{label_of(self.setting)}"

    @property
    def key(self) -> str:
        return f"{self.group}/{self.name}"


@dataclass(frozen=True)
class Measurement:
    """Percentages, one for each task or test image. Their mean is reported, with its interval.

    Example:
        >>> Measurement("test", {"ways": 5, "shots": 1}, "acc", [60, 80]).describe().key
        'test/5w1s/acc'
    """

    split: str
    setting: Setting
    """Such as `{"ways": 5, "shots": 1}` or `{"session": 3}`. The key is derived from it."""
    metric: Metric | str
    """A `Metric`, which says how it is shown, or just a name."""
    values: Any
    """A number, or a sequence, array or tensor of them."""
    _: KW_ONLY
    calibrated: bool = False
    bias: float | None = None
    """What was subtracted from the seen scores, if that is how it was calibrated."""
    title: str = ""
    headline: bool = True
    plotted: bool = False
    """These three are for a metric that is just a name, and mean what a `Metric`'s do."""

    def __post_init__(self) -> None:
        values = self.values.detach().cpu() if torch.is_tensor(self.values) else self.values
        object.__setattr__(self, "values", np.atleast_1d(np.asarray(values, np.float32)))

    def describe(self, tasks: Mapping[str, Any] | None = None) -> Description:
        """Say what the measurement is, and how it is shown.

        Args:
            tasks: What its evaluation's `pairing` gave.

        Returns:
            The description that results.json keeps.
        """
        setting = {n: v.item() if isinstance(v, np.generic) else v for n, v in self.setting.items()}
        metric, tasks = self.metric, tasks or {}
        shown: Metric | Measurement
        if isinstance(metric, str):
            name, higher, shown = metric, True, self
        else:
            name, higher, shown = metric.name, metric.higher_is_better, metric
        style = shown.title or name, higher, shown.headline, shown.plotted
        return Description(self.split, setting, name, self.calibrated, *style, tasks)
