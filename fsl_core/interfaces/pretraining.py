"""Many-shot classification of the seen classes, which a recipe's `pretrain` stage trains."""

from typing import Any

from torch import Tensor

from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import PRETRAIN, Method
from fsl_core.interfaces.task import Batch, ClassCounts, Support
from fsl_core.ops import cross_entropy, squared_distance


class Pretraining(Method):
    """A linear head for the seen classes. Validation tasks go to the nearest prototype."""

    name = "pretraining"
    stages = {PRETRAIN: {"sampler": {"name": "batches"}}}

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.head = self.new_head()

    def adapt(self, support: Support) -> Tensor:
        return support.mean()

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return -squared_distance(query, state)

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        return query @ self.head.weight.T

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.score_seen(None, batch.query), batch.labels)
