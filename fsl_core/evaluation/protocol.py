"""What is tested: the settings of tasks, and one of their combinations."""

import itertools
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from fsl_core.components.choice import Choice, named
from fsl_core.components.options import Options, Several
from fsl_core.data.split import Split
from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.sampler import Sampler
from fsl_core.errors import UserError
from fsl_core.evaluation.metric import Metric

SplitName = Literal["val", "test"]


@dataclass(frozen=True)
class Protocol:
    """Tasks of one way and shot count. They depend on this and the data alone."""

    split: SplitName
    ways: int
    shots: int
    queries: int
    tasks: int
    seed: int
    stream: int = 0
    """Tells apart uses of one seed: each draw of fixed shots, calibration, and validation."""

    @property
    def setting(self) -> str:
        """The ways and shots as a label, such as `5w1s`."""
        return f"{self.ways}w{self.shots}s"

    @property
    def key(self) -> str:
        """What its metrics' keys start with, such as `test/5w1s`."""
        return f"{self.split}/{self.setting}"


VALIDATION_STREAM = 1_000_001
ONE_WAY = "evaluate.ways: a task needs 2 classes or more. Only the evaluation `sessions` takes 1."


class TaskSettings(Options):
    """The part of a recipe's `evaluate` section that all evaluations share."""

    split: SplitName = "test"
    """The unseen classes to test on. Use `val` while choosing settings."""
    ways: Several[PositiveInt] = Field([5], min_length=1)
    """Unseen classes in a task. Each is tested with each of `shots`. Only a session can have 1."""
    shots: Several[NonNegativeInt] = Field([1, 5], min_length=1)
    """Support images of each unseen class. 0 is for the methods that read names."""
    queries: PositiveInt = 15
    """Queries of each unseen class. As many again come from the seen classes."""
    tasks: PositiveInt = 10_000
    """Tasks for each way and shot count."""
    seed: NonNegativeInt = 0
    """Decides the tasks and any fixed shots. The run's seed has no part in them."""
    metrics: Several[Choice[Metric]] = Field(min_length=1)
    """By default, every standard metric."""
    calibration_tasks: NonNegativeInt = 1000
    """Validation tasks on which the bias is chosen. 0 turns calibration off."""
    sampler: Choice[Sampler] = named(Episodes.name)
    """A subclass of `episodes`. Its ways, shots, queries and tasks are set from this section."""
    draws: PositiveInt = 1
    """Draws of the fixed shots. Stages that train on them are repeated for each."""

    @field_validator("ways", "shots")
    @classmethod
    def _without_repeats(cls, values: list[int]) -> list[int]:
        return list(dict.fromkeys(values))

    @field_validator("sampler")
    @classmethod
    def _draws_episodes(cls, sampler: Choice[Sampler]) -> Choice[Sampler]:
        if not issubclass(sampler.component, Episodes):
            raise ValueError(f"must draw episodes, which {sampler.name} doesn't.")
        return sampler

    def task_problems(self, split: Split, ways: int, shots: int | None = None) -> list[str]:
        """Why `split` is too small for such tasks. By default they have the most shots."""
        if shots is None and min(self.ways) < 2:
            return [ONE_WAY]
        shots = shots or max(self.shots)
        sampler = self.sampler.changed(ways=ways, shots=shots, queries=self.queries)
        return sampler.component.problems(sampler.options, split, "evaluate")

    def protocols(self) -> list[Protocol]:
        if min(self.ways) < 2:
            raise UserError(ONE_WAY)
        sizes = itertools.product(self.ways, self.shots)
        return [Protocol(self.split, *size, self.queries, self.tasks, self.seed) for size in sizes]
