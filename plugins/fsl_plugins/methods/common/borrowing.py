"""Moving a new class's mean toward similar seen classes, as in TEEN (Wang et al. 2023)."""

from pydantic import Field, PositiveFloat
from torch import Tensor

from fsl_core import Options, ops


class Borrowing(Options):
    shift: float = Field(0.1, ge=0, le=1)
    """The fraction of a new prototype that comes from the seen classes that it resembles."""
    sharpness: PositiveFloat = 16.0
    """The inverse temperature τ of the softmax that weights the seen classes by cosine."""

    def borrowed(self, means: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """New means [T,N,D] moved toward the seen ones [S,D], and each one's weights [T,N,S]."""
        weights = (self.sharpness * ops.cosine(means, seen)).softmax(-1)
        direction = ops.unit(means).lerp(ops.unit(weights @ ops.unit(seen)), self.shift)
        return ops.unit(direction) * means.norm(dim=-1, keepdim=True), weights
