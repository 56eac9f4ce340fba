"""Training-free prototype calibration: TEEN (Wang et al. 2023)."""

from torch import Tensor

from fsl_core import Support, ops
from fsl_plugins.methods.common.borrowing import Borrowing
from fsl_plugins.methods.common.seen_means import SeenMeansMethod


class Teen(SeenMeansMethod):
    """Cosine to class means, with new ones moved toward similar seen classes. Shift 0 is plain.

    A backbone that knows only the seen classes tends to take new classes for similar seen ones. So
    each new prototype moves toward a mean of the seen prototypes, weighted by their likeness to it.
    Nothing is trained.

    Wang et al. 2023, "Few-Shot Class-Incremental Learning via Training-Free Prototype Calibration".
    https://arxiv.org/abs/2312.05229
    """

    name = "teen"
    cite = (
        "Wang et al. 2023, Few-Shot Class-Incremental Learning via Training-Free Prototype "
        "Calibration"
    )
    stages = {}
    search_space = {
        "method.shift": {"low": 0, "high": 0.9},
        "method.sharpness": {"low": 4, "high": 64, "log": True},
    }

    class Options(Borrowing, SeenMeansMethod.Options):
        pass

    options: Options

    def adapt(self, support: Support) -> Tensor:
        return self.options.borrowed(support.mean(), self.seen_means)[0]

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return ops.cosine(query, state)
