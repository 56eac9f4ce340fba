"""Learning-rate schedules."""

import math

from pydantic import Field, PositiveInt

from fsl_core import Schedule, Stage


class Cosine(Schedule):
    """Half a cosine, from the stage's `lr` down to 0."""

    name = "cosine"

    def factor(self, step: int, stage: Stage) -> float:
        return (1 + math.cos(math.pi * step / stage.steps)) / 2


class Step(Schedule):
    """Multiplies by `factor` at regular intervals."""

    name = "step"

    class Options(Schedule.Options):
        factor: float = Field(0.5, ge=0, le=1)
        """What the learning rate is multiplied by at each decay."""
        every: PositiveInt = 2000
        """The number of steps from one decay to the next."""

    options: Options

    def factor(self, step: int, stage: Stage) -> float:
        return self.options.factor ** (step // self.options.every)


class Constant(Schedule):
    """The stage's `lr` throughout."""

    name = "constant"

    def factor(self, step: int, stage: Stage) -> float:
        return 1.0
