"""Open-set likelihood optimisation: OSLO (Boudiaf et al. 2023)."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from fsl_core import Support, ops
from fsl_plugins.methods.common.transductive import Transductive, weighted_means


class Oslo(Transductive):
    """Soft k-means in which a query counts by how likely it is to be of a known class.

    Some queries may be of none of a task's classes. Each query gets a soft label and a score for
    being an inlier, and the centres are weighted by both. The three are updated in turn, and the
    inlier score tells the unknowns.

    Boudiaf et al. 2023, "Open-Set Likelihood Maximization for Few-Shot Learning".
    https://arxiv.org/abs/2301.08390
    """

    name = "oslo"
    cite = "Boudiaf et al. 2023, Open-Set Likelihood Maximization for Few-Shot Learning"
    search_space = {
        "method.inlier_temperature": {"low": 0.01, "high": 1, "log": True},
        "method.temperature": {"low": 0.02, "high": 1, "log": True},
    }

    class Options(Transductive.Options):
        task_centring: bool = True
        """Centre each task's features on the mean of its own shots and queries."""
        steps: PositiveInt = 2
        """How many times the inlier scores, the assignments and the means are updated."""
        inlier_temperature: PositiveFloat = 0.05
        """The temperature of the inlier score, which says whether a query is of a known class."""
        temperature: PositiveFloat = 0.1
        """The temperature of the softmax that assigns queries to classes."""

    options: Options

    def infer(self, support: Support, query: Tensor) -> Tensor:
        return self._solve(support, query)[0]

    def score_unknown(self, state: Support, query: Tensor) -> Tensor:
        return -self._solve(*self.task(state, query))[1]

    def _solve(self, support: Support, query: Tensor) -> tuple[Tensor, Tensor]:
        """The classes' logits [T,Q,N], and the logit of being an inlier [T,Q]."""
        options, cosines = self.options, query @ ops.unit(support.mean()).mT
        shares = torch.full_like(cosines, 1 / support.ways)
        for _ in range(options.steps):
            inlier = (shares * cosines).sum(-1, keepdim=True) / options.inlier_temperature
            shares = torch.softmax(inlier.sigmoid() * cosines / options.temperature, -1)
            cosines = query @ ops.unit(weighted_means(support, query, inlier.sigmoid() * shares)).mT
        return cosines / options.temperature, inlier[..., 0]
