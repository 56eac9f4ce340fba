"""The evaluation interface, and the recipe's `evaluate` section, which chooses among them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from pydantic import Field

from fsl_core.components.choice import Choice
from fsl_core.components.component import Component
from fsl_core.components.options import Several
from fsl_core.data.dataset import Dataset, Splits
from fsl_core.evaluation.bench import Bench
from fsl_core.evaluation.measurement import Measurement
from fsl_core.evaluation.protocol import TaskSettings
from fsl_core.interfaces.method import Method


class Evaluation(Component, ABC):
    """A protocol: which tasks a trained model is given, and what is measured.

    Args:
        options: Its own.
        settings: What all evaluations share, such as the ways and shots.
    """

    kind = "evaluation"
    uses_draws: ClassVar[bool] = False
    """Whether its tasks depend on `bench.draw`. If not, it is run once for each model."""
    uses_fixed_shots: ClassVar[bool] = False
    """Whether it gives a model that was trained on novel shots those same `fixed_shots`."""
    uses_calibration: ClassVar[bool] = True
    """Whether it needs `bench.model`'s own calibration. If none does, a trial fits none."""

    def __init__(self, options: Any, settings: TaskSettings) -> None:
        super().__init__(options)
        self.settings = settings

    @abstractmethod
    def run(self, bench: Bench) -> Iterable[Measurement]:
        """Test a model.

        Args:
            bench: The model, with its data and a scorer.

        Returns:
            The measurements, in percent.
        """

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        """Find what would fail, before any training.

        Args:
            method: The class of the recipe's method.
            splits: The data, before any image is decoded.

        Returns:
            A sentence for each problem.
        """
        return []

    def caveats(self, method: type[Method], splits: Splits) -> list[str]:
        """Find what readers of the results must be told.

        Args:
            method: The class of the recipe's method.
            splits: The data, before any image is decoded.

        Returns:
            A sentence for each caveat.
        """
        return []

    def list_keys(self, method: type[Method], splits: Splits) -> list[str] | None:
        """Foresee the results, so that `fsl tune` can refuse an unknown metric before any trial.

        Args:
            method: The class of the recipe's method.
            splits: The data that it will be tested on.

        Returns:
            Keys such as `test/5w1s/hm`, or by default None, for unknown.
        """
        return None

    def pairing(self, bench: Bench) -> dict[str, Any]:
        """Say what decides the tasks, besides the data, the seed and each measurement's setting.

        Args:
            bench: As `run` is given it.

        Returns:
            Plain values. Results with equal ones are compared task by task.
        """
        shared = self.settings.model_dump(
            mode="json", include={"ways", "shots", "queries", "sampler"}
        )
        return {"evaluation": self.name, **shared, "options": self.options.plain()}

    @classmethod
    def smoke_options(cls, options: Any) -> dict[str, Any]:
        """Cut the evaluation down for a smoke run.

        Args:
            options: Its options.

        Returns:
            Those to change.
        """
        return {}


class Evaluate(TaskSettings):
    """The tasks that a trained model is tested on."""

    evaluations: Several[Choice[Evaluation]] = Field(["episodic"], min_length=1)  # type: ignore[list-item]
    """The protocols to run."""
    dataset: Choice[Dataset] | None = None
    """Another data set, whose validation and test classes stand in for the recipe's."""
    keep_shared: bool = False
    """Test on the classes and images of that data set that training has too."""
