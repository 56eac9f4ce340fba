"""Training-free prototype calibration: TEEN (Wang et al. 2023)."""

from pydantic import Field, PositiveFloat
from torch import Tensor

from fsl_core import Options, Support, ops
from fsl_plugins.methods.seen_means import SeenMeansMethod


class Borrowing(Options):
    shift: float = Field(0.1, ge=0, le=1)
    """The part of a new class's direction that comes from the seen classes that it resembles."""
    sharpness: PositiveFloat = 16.0
    """τ, which multiplies the cosines that weigh those classes."""

    def borrowed(self, means: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """New means [T,N,D] moved toward the seen ones [S,D], and each one's weights [T,N,S]."""
        weights = (self.sharpness * ops.cosine(means, seen)).softmax(-1)
        direction = ops.unit(means).lerp(ops.unit(weights @ ops.unit(seen)), self.shift)
        return ops.unit(direction) * means.norm(dim=-1, keepdim=True), weights


class Teen(SeenMeansMethod):
    """Cosine to class means, with new ones moved toward similar seen classes. Shift 0 is plain."""

    name, gives_way = "teen", True
    cite = (
        "Wang et al. 2023, Few-Shot Class-Incremental Learning via Training-Free Prototype "
        "Calibration"
    )
    stages = {}

    class Options(Borrowing, SeenMeansMethod.Options):
        pass

    options: Options

    def adapt(self, support: Support) -> Tensor:
        return self.options.borrowed(support.mean(), self.seen_means)[0]

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return ops.cosine(query, state)

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        return self.score(self.seen_means, query)
