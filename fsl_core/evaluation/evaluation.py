"""The evaluation interface, and the recipe's `evaluate` section, which chooses among them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from pydantic import Field, NonNegativeInt

from fsl_core.data.dataset import Dataset, Splits
from fsl_core.data.images import Images
from fsl_core.evaluation.bench import Bench
from fsl_core.evaluation.measurement import Measurement
from fsl_core.evaluation.protocol import TaskSettings
from fsl_core.methods.method import Method
from fsl_core.plugins.choice import Choice
from fsl_core.plugins.component import Component
from fsl_core.plugins.options import Several
from fsl_core.plugins.registry import Registry


class Evaluation(Component, ABC):
    """A protocol: which tasks a trained model is given, and what is measured."""

    kind = "evaluation"
    uses_draws: ClassVar[bool] = False
    """Whether its tasks depend on `bench.draw`. If not, it is run once for each model."""

    def __init__(self, options: Any, settings: TaskSettings) -> None:
        super().__init__(options)
        self.settings = settings

    @abstractmethod
    def run(self, bench: Bench) -> Iterable[Measurement]:
        """Test the bench's model."""

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        """What would fail, found before any training."""
        return []

    def caveats(self, method: type[Method], splits: Splits) -> list[str]:
        """What readers of its results must be told."""
        return []

    def pairing(self, bench: Bench) -> dict[str, Any]:
        """What decides its tasks, besides the data, the seed and each measurement's setting."""
        shared = self.settings.model_dump(
            mode="json", include={"ways", "shots", "queries", "sampler"}
        )
        return {"evaluation": self.name, **shared, "options": self.options.plain()}

    def training_shots(self, data: Mapping[str, Images], draw: int) -> Images | None:
        """The images of tested classes that a stage with `novel` may train on, if it allows any."""
        return None

    @classmethod
    def implied(cls, settings: Any) -> dict[str, Any] | None:
        """Its options, if a recipe's `evaluate` section asks for it without naming it."""
        return None

    @classmethod
    def smoke_options(cls, options: Any) -> dict[str, Any]:
        """The options to change for a smoke run."""
        return {}


class Evaluate(TaskSettings):
    """The tasks that a trained model is tested on."""

    evaluations: Several[Choice[Evaluation]] | None = Field(None, min_length=1)
    """The protocols to run. By default `episodic`."""
    dataset: Choice[Dataset] | None = None
    """Another data set, whose validation and test classes stand in for the recipe's."""
    all_classes: bool = False
    """Also run the evaluation `all_classes`: GCR's protocol."""
    later_classes: bool = False
    """Also run `later_classes`: GCR's Table 4."""
    seen_from_shots: NonNegativeInt = 0
    """Also run `seen_from_shots`, with so many tasks: CASTLE's Figure A9."""

    def build(self, registry: Registry) -> list[Evaluation]:
        """Those that are listed, and then those that the other settings imply."""
        chosen, implied = {choice.name for choice in self.evaluations or ()}, []
        for component in (entry.component for entry in registry.entries("evaluation")):
            options = component.implied(self)
            if options is not None and component.name not in chosen:
                implied.append(Choice(component, component.Options(**options)))
        return [choice.build(self) for choice in (*(self.evaluations or ()), *implied)]
