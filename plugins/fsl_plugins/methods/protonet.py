"""Prototypical networks (Snell et al. 2017), and the CASTLE paper's ProtoNet + ProtoNet (B.1.2)."""

from pydantic import PositiveFloat
from torch import Tensor

from fsl_core import Support, ops
from fsl_plugins.methods.common.seen_means import SeenMeansMethod


class ProtoNet(SeenMeansMethod):
    """The nearest class mean, for unseen and seen classes alike.

    A class's prototype is the mean feature of its shots. A query's scores are its negative squared
    distances to the prototypes. The backbone is trained on episodes, by the cross-entropy of those
    scores.

    Snell et al. 2017, "Prototypical Networks for Few-shot Learning".
    https://arxiv.org/abs/1703.05175
    """

    name = "protonet"
    cite = "Snell et al. 2017, Prototypical Networks for Few-shot Learning"
    search_space = SeenMeansMethod.search_space | {
        "method.temperature": {"low": 1, "high": 128, "log": True},
    }

    class Options(SeenMeansMethod.Options):
        temperature: PositiveFloat = 64.0
        """The softmax temperature. 64 suits a pre-trained backbone, and 1 a new one."""

    options: Options

    def adapt(self, support: Support) -> Tensor:
        """Prototypes [T,N,D]."""
        return support.mean()

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return -ops.squared_distance(query, state) / self.options.temperature
