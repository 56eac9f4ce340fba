"""Learning-rate schedules."""

import math

from fsl_core import Schedule, Stage


class Cosine(Schedule):
    """Half a cosine, from the stage's `lr` down to 0."""

    name = "cosine"

    def factor(self, step: int, stage: Stage) -> float:
        return (1 + math.cos(math.pi * step / stage.steps)) / 2


class Step(Schedule):
    """Multiplies by the stage's `decay` every `decay_every` steps."""

    name = "step"

    def factor(self, step: int, stage: Stage) -> float:
        return stage.decay ** (step // stage.decay_every)


class Constant(Schedule):
    """The stage's `lr` throughout."""

    name = "constant"

    def factor(self, step: int, stage: Stage) -> float:
        return 1.0
