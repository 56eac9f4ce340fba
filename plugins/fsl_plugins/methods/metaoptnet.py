"""MetaOptNet (Lee et al. 2019)."""

from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core import Backbone, ClassCounts, Method, Support


class MetaOptNet(Method):
    """A linear classifier is solved for each task in the dual, differentiably: W = αᵀX.

    For each task, ridge regression or an SVM is fitted to the shots' features. The problem is
    convex, and small in its dual form. The backbone learns from the queries' loss, differentiated
    through the solution.

    Lee et al. 2019, "Meta-Learning with Differentiable Convex Optimization".
    https://arxiv.org/abs/1904.03758
    """

    name = "metaoptnet"
    cite = "Lee et al. 2019, Meta-Learning with Differentiable Convex Optimization"

    class Options(Method.Options):
        solver: Literal["svm", "ridge"] = "svm"
        """Crammer and Singer's multi-class SVM, or ridge regression."""
        cost: PositiveFloat = 0.1
        """The SVM's regularisation parameter C."""
        svm_steps: PositiveInt = 100
        """Steps of accelerated projected gradient, which training differentiates through."""
        ridge: PositiveFloat = 50.0
        """Ridge regression's regularisation strength λ."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.scale = nn.Parameter(torch.tensor(5.0))

    def adapt(self, support: Support) -> Tensor:
        """Weights [T,N,D]. Padding has zero features, so it adds nothing to them."""
        features, targets, mask = support.flat()
        features = features * mask[..., None]
        onehot = F.one_hot(targets, support.ways).to(features.dtype).expand(len(features), -1, -1)
        solve = self._svm if self.options.solver == "svm" else self._ridge
        return solve(features @ features.mT, onehot).mT @ features

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self.scale * query @ state.mT

    def _ridge(self, gram: Tensor, onehot: Tensor) -> Tensor:
        """α = (XXᵀ + λI)⁻¹ Y"""
        identity = torch.eye(gram.shape[1], device=gram.device)
        where = "cpu" if gram.is_mps else gram.device  # Apple's GPUs lack some linear algebra
        system = (gram + self.options.ridge * identity).to(where)
        dual: Tensor = torch.linalg.solve_ex(system, onehot.to(where)).result.to(gram.device)
        return dual

    def _svm(self, gram: Tensor, onehot: Tensor) -> Tensor:
        """Minimises ½ tr(αᵀ XXᵀ α) − ⟨α, Y⟩, where each row of Y − α/C is on the simplex."""
        cost, step = self.options.cost, 1 / gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
        dual = ahead = torch.zeros_like(onehot)
        for index in range(self.options.svm_steps):
            moved = ahead - step * (gram @ ahead - onehot)
            previous, dual = dual, cost * (onehot - _onto_simplex(onehot - moved / cost))
            ahead = dual + index / (index + 3) * (dual - previous)
        return dual


def _onto_simplex(points: Tensor) -> Tensor:
    """The nearest vectors [...,N] that are non-negative and sum to 1."""
    counts = torch.arange(1, points.shape[-1] + 1, device=points.device)
    excess = (points.sort(-1, descending=True).values.cumsum(-1) - 1) / counts
    return (points - excess.amax(-1, keepdim=True)).clamp(min=0)
