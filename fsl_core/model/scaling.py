"""From a method's scores, which may be cosines or distances, to logits."""

from pydantic import Field, PositiveFloat
from torch import Tensor

from fsl_core.plugins.options import Options

NEW_SHARE, MOST_FAVOUR = 0.4, 8.0


class ShotScaling(Options):
    """logit = scale · score + bias, for a class made from 1, 2, ... images.

    A class with more images than there are entries takes the last.
    """

    scale: list[PositiveFloat] = Field(default=[1.0], min_length=1)
    bias: list[float] = Field(default=[0.0], min_length=1)

    def at(self, shots: Tensor) -> tuple[Tensor, Tensor]:
        """Image counts [...] → their scales [...] and biases [...]."""
        counts, entry = shots.float(), shots.clamp(max=len(self.scale)) - 1
        return counts.new_tensor(self.scale)[entry], counts.new_tensor(self.bias)[entry]


class Scaling(Options):
    """Fitted on held-out images, so that a softmax gives calibrated probabilities."""

    seen: PositiveFloat = 1.0
    """Multiplies the scores of the classes that were trained on: 1 / temperature."""
    beside_seen: ShotScaling = ShotScaling()
    """For few-shot classes that compete with those, if every class is equally common."""
    alone: ShotScaling = ShotScaling()
    """For a model that has few-shot classes only."""
    caveat: str = "This model was never calibrated, so its probabilities mean little."
    """What its user must be told, if anything."""


def default_favour(old: int, new: int) -> float:
    """How many times as common as an old class a new one is taken to be.

    Expecting `NEW_SHARE` of all images to be of new classes balances the two groups' accuracies.
    The cap keeps a single new class from claiming that many.
    """
    favour = NEW_SHARE / (1 - NEW_SHARE) * old / max(new, 1)
    return min(max(favour, 1.0), MOST_FAVOUR)
