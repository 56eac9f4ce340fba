"""L2ML′: learning to model the tail (Wang et al. 2017), made inductive (CASTLE paper, B.1.4)."""

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from fsl_core import Backbone, Batch, ClassCounts, Method, Pretraining, Support, ops


class L2ml(Pretraining):
    """Residual blocks map a few-shot weight vector to the many-shot one.

    A class's weight vector changes in a regular way as the class gets more images. Residual blocks
    learn that change on the seen classes, from few-shot weights to many-shot ones. They are then
    applied to the new classes.

    Wang et al. 2017, "Learning to Model the Tail".
    https://papers.nips.cc/paper/7278-learning-to-model-the-tail
    This is the inductive form of the CASTLE paper's B.1.4.
    """

    name = "l2ml"
    cite = "Wang et al. 2017, Learning to Model the Tail"
    stages = {"meta": Method.stages["meta"] | {"freeze": ["backbone", "head"]}}
    search_space = Pretraining.search_space | {
        "method.classification_weight": {"low": 0.1, "high": 100, "log": True},
    }

    class Options(Method.Options):
        depth: PositiveInt = 2
        """The number of residual blocks."""
        classification_weight: NonNegativeFloat = 10.0
        """The weight λ of the classification loss, against the weights' squared error."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.blocks = nn.ModuleList(_residual(backbone.dim) for _ in range(options.depth))

    def adapt(self, support: Support) -> Tensor:
        """Weights [T,N,D], from prototypes that are scaled to the many-shot weights' length."""
        prototypes = support.mean()
        weights = ops.unit(prototypes).flatten(0, 1) * self.head.weight.norm(dim=1).mean()
        for block in self.blocks:
            weights = weights + block(weights)
        return weights.view_as(prototypes)  # type: ignore[no-any-return]

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return query @ state.mT

    def loss(self, batch: Batch) -> Tensor:
        weights = self.adapt(batch.support)
        regression = (weights - self.head.weight[batch.support.classes]).square().sum(-1).mean()
        classification = ops.cross_entropy(self.score(weights, batch.query), batch.targets)
        return regression + self.options.classification_weight * classification


def _residual(dim: int) -> nn.Module:
    last = nn.Linear(dim, dim)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    first = nn.BatchNorm1d(dim), nn.LeakyReLU(), nn.Linear(dim, dim, bias=False)
    return nn.Sequential(*first, nn.BatchNorm1d(dim), nn.LeakyReLU(), last)
