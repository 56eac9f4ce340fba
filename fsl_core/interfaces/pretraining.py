"""Many-shot classification of the seen classes, which a recipe's `pretrain` stage trains."""

from typing import Any

from torch import Tensor

from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import PRETRAIN, Method
from fsl_core.interfaces.task import Batch, ClassCounts, Support
from fsl_core.ops import cross_entropy, squared_distance


class Pretraining(Method):
    """A linear head for the seen classes. Validation tasks go to the nearest prototype.

    A recipe's `pretrain` stage trains this by cross-entropy, unless the method has a pre-training
    of its own. Subclass it for a method that keeps the many-shot head, whose weight is [S,D].

    Args:
        options: An instance of the class's `Options`.
        backbone: The backbone to train.
        counts: How many classes it is trained on.
    """

    name = "pretraining"
    stages = {PRETRAIN: {"sampler": {"name": "batches"}}}

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.head = self.new_head()

    def adapt(self, support: Support) -> Tensor:
        """Average each class's shots.

        Args:
            support: The labelled shots of T tasks.

        Returns:
            Prototypes [T,N,D].
        """
        return support.mean()

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        """Score each query by its nearness to the prototypes.

        Args:
            state: Prototypes [T,N,D].
            query: The queries' features [T,Q,D].

        Returns:
            Negative squared distances [T,Q,N].
        """
        return -squared_distance(query, state)

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        """Score each query by the linear head.

        Args:
            state: Unused.
            query: The queries' features [T,Q,D].

        Returns:
            Logits [T,Q,S].
        """
        return query @ self.head.weight.T

    def loss(self, batch: Batch) -> Tensor:
        """Compute the many-shot loss.

        Args:
            batch: A step's images, as its queries.

        Returns:
            The mean cross-entropy of the head's logits.
        """
        return cross_entropy(self.score_seen(None, batch.query), batch.labels)
