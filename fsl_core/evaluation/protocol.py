"""What is tested: the recipe's `evaluate` section, and one setting of it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.sampler import Sampler
from fsl_core.evaluation.metric import Metric
from fsl_core.plugins.choice import Choice, named
from fsl_core.plugins.options import Options, Several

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
        return f"{self.ways}w{self.shots}s"

    @property
    def key(self) -> str:
        """What its metrics' keys start with, such as `test/5w1s`."""
        return f"{self.split}/{self.setting}"


CALIBRATION_STREAM, VALIDATION_STREAM = 1_000_000, 1_000_001


class Evaluate(Options):
    """The tasks that a trained model is tested on."""

    split: SplitName = "test"
    """The unseen classes to test on. Use `val` while choosing settings."""
    ways: Several[Annotated[int, Field(ge=2)]] = Field([5], min_length=1)
    """Unseen classes in a task. Each is tested with each of `shots`."""
    shots: Several[PositiveInt] = Field([1, 5], min_length=1)
    """Support images of each unseen class."""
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
    all_classes: bool = False
    """Also test against all seen and unseen classes at once, with fixed shots: GCR's protocol."""
    later_classes: bool = False
    """Also do so with the validation classes added after training: GCR's Table 4."""
    seen_from_shots: NonNegativeInt = 0
    """Tasks in which every seen class is learned anew from its shots: CASTLE's Figure A9."""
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

    @property
    def seen_class_tests(self) -> list[str]:
        """The options that are on and can't do without the seen classes."""
        options = ("all_classes", "later_classes", "seen_from_shots")
        return [option for option in options if getattr(self, option)]

    def protocols(self) -> list[Protocol]:
        return [
            Protocol(self.split, ways, shots, self.queries, self.tasks, self.seed)
            for ways in self.ways
            for shots in self.shots
        ]
