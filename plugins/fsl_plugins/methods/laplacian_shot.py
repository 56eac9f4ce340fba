"""LaplacianShot (Ziko et al. 2020)."""

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor

from fsl_core import Support, ops
from fsl_plugins.methods.bd_cspn import BdCspn


class LaplacianShot(BdCspn):
    """Rectified prototypes, and answers that agree with those of each query's nearest queries.

    Each query should take the class of a near prototype. Queries that are near each other should
    also take the same class. A few closed-form updates of soft labels lower the sum of both costs.

    Ziko et al. 2020, "Laplacian Regularized Few-Shot Learning".
    https://arxiv.org/abs/2006.15486
    """

    name = "laplacian_shot"
    cite = "Ziko et al. 2020, Laplacian Regularized Few-Shot Learning"
    search_space = {
        "method.weight": {"low": 0.01, "high": 2, "log": True},
        "method.neighbours": [1, 2, 3, 5],
    }

    class Options(BdCspn.Options):
        neighbours: PositiveInt = 2
        """How many nearest queries each query is joined to in the affinity graph W."""
        weight: NonNegativeFloat = 0.1
        """The weight λ of the Laplacian regulariser."""
        steps: NonNegativeInt = 10
        """The number of updates of the soft labels, Y ← softmax(−d + λ·W·Y)."""

    options: Options

    def infer(self, support: Support, query: Tensor) -> Tensor:
        options = self.options
        closeness = -ops.squared_distance(query, self.rectified(support, query)).mT
        between = query @ query.mT
        between.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
        nearest = between.topk(min(options.neighbours, query.shape[1] - 1)).indices
        index, logits = nearest.mT.flatten(1)[:, None].expand(-1, support.ways, -1), closeness
        for _ in range(options.steps):
            heard = logits.softmax(1).gather(2, index).unflatten(2, nearest.mT.shape[1:]).sum(2)
            logits = closeness + options.weight * heard
        return logits.mT
