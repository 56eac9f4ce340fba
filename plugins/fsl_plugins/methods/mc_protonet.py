"""MC + ProtoNet (the CASTLE paper, B.1.3)."""

from pydantic import PositiveFloat
from torch import Tensor

from fsl_core import Batch, Method, Pretraining


class McProtoNet(Pretraining):
    """A many-shot head and prototypes, trained on the sum of their two losses.

    Seen classes score by a linear head, and new ones by their prototypes' distance to the query.
    The backbone is trained on the sum of a many-shot loss and a few-shot loss. No loss compares the
    two kinds of score, so the joint answer needs calibration.

    Ye et al. 2019, "Learning Classifier Synthesis for Generalized Few-Shot Learning".
    https://arxiv.org/abs/1906.02944
    This is the baseline of the paper's B.1.3.
    """

    name = "mc_protonet"
    cite = "Ye et al. 2019, Learning Classifier Synthesis for Generalized Few-Shot Learning"
    stages = Method.stages
    search_space = Pretraining.search_space | {
        "method.temperature": {"low": 1, "high": 128, "log": True},
    }

    class Options(Method.Options):
        temperature: PositiveFloat = 64.0
        """The softmax temperature. 64 suits a pre-trained backbone, and 1 a new one."""
        few_shot_weight: PositiveFloat = 1.0
        """The weight of the prototypes' loss, against the many-shot head's."""

    options: Options

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return super().score(state, query) / self.options.temperature

    def loss(self, batch: Batch) -> Tensor:
        many_shot = super().loss(batch)
        few_shot: Tensor = Method.loss(self, batch)
        return many_shot + self.options.few_shot_weight * few_shot
