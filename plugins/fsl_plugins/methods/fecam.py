"""FeCAM (Goswami et al. 2023), and its calibrated form (Goswami et al. 2024)."""

from typing import NamedTuple

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from fsl_core import Backbone, ClassCounts, Examples, Support, ops
from fsl_plugins.methods.common.borrowing import Borrowing
from fsl_plugins.methods.common.seen_means import SeenMeansMethod
from fsl_plugins.methods.common.spread import class_factors, shot_factors


class Gaussians(NamedTuple):
    """Classes whose inverse correlation matrices are diag(`diagonal`) − `low_rank`ᵀ`low_rank`."""

    means: Tensor
    """[...,C,D], of unit length."""
    diagonal: Tensor
    """[...,C,D]"""
    low_rank: Tensor
    """[...,C,R,D]"""

    def distances(self, query: Tensor) -> Tensor:
        """Squared Mahalanobis distances: [T,Q,D] → [T,Q,C]."""
        weighted = self.diagonal * self.means
        total = query.square() @ self.diagonal.mT - 2 * query @ weighted.mT
        total = total + (weighted * self.means).sum(-1).unsqueeze(-2)
        offsets = (self.low_rank @ self.means[..., None]).flatten(-3).unsqueeze(-2)
        projected = query @ self.low_rank.flatten(-3, -2).mT - offsets
        found: Tensor = total - projected.unflatten(-1, self.low_rank.shape[-3:-1]).square().sum(-1)
        return found


class Fecam(SeenMeansMethod):
    """Mahalanobis distance to class means, under each class's own shrunk correlation matrix.

    Classes differ in how their features vary, which a Euclidean distance ignores. So each class
    keeps a mean and a covariance, which is shrunk and normalised. A query takes the class with the
    least Mahalanobis distance.

    Goswami et al. 2023, "FeCAM: Exploiting the Heterogeneity of Class Distributions in
    Exemplar-Free Continual Learning".
    https://arxiv.org/abs/2309.14062
    The `calibrated` form is from Goswami et al. 2024.
    """

    name = "fecam"
    cite = (
        "Goswami et al. 2023, FeCAM: Exploiting the Heterogeneity of Class Distributions in "
        "Exemplar-Free Continual Learning"
    )
    stages = {}
    search_space = {
        "method.shrinkage": {"low": 0.1, "high": 1000, "log": True},
        "method.power": {"low": 0.3, "high": 1},
        "method.calibrated": [False, True],
    }

    class Options(Borrowing, SeenMeansMethod.Options):
        power: float = Field(0.5, gt=0, le=1)
        """The exponent of Tukey's power transform. The paper has none for a transformer."""
        shrinkage: PositiveFloat = 100.0
        """Covariance shrinkage γ₁: this times a class's mean variance is added to the diagonal."""
        off_diagonal: float = Field(0.0, ge=0, le=1)
        """The shrinkage γ₂ of the covariance's off-diagonal entries, as a fraction of γ₁."""
        calibrated: bool = False
        """Calibrate a new class's mean (by `shift`) and covariance with similar seen classes'."""

    options: Options
    seen_factors: Tensor
    seen_diagonal: Tensor
    seen_low_rank: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        width = backbone.dim
        self.rank = min(options.seen_images or width, width)
        self.register_buffer("seen_diagonal", torch.ones(counts.seen, width))
        self.register_buffer("seen_low_rank", torch.zeros(counts.seen, self.rank + 1, width))
        if options.calibrated:
            self.register_buffer("seen_factors", torch.zeros(counts.seen, self.rank, width))

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(self.options.seen_images)
        features = ops.signed_power(features, self.options.power)
        self.seen_means = ops.class_means(features, labels, self.counts.seen)
        factors = torch.stack([*class_factors(features, labels, self.counts.seen, self.rank)])
        _, self.seen_diagonal, self.seen_low_rank = self._gaussians(self.seen_means, factors)
        if self.options.calibrated:
            self.seen_factors = factors

    def adapt(self, support: Support) -> Gaussians:
        features = ops.signed_power(support.features, self.options.power)
        means, factors = support.mean(features), shot_factors(support, features)
        if self.options.calibrated:
            means, weights = self.options.borrowed(means, self.seen_means)
            seen = (self.seen_factors.mT @ self.seen_factors).flatten(1)
            covariances = factors.mT @ factors
            covariances = covariances + (weights @ seen).view_as(covariances)
            diagonal = covariances.diagonal(dim1=-2, dim2=-1)
            diagonal += 1e-3 * diagonal.mean(-1, keepdim=True) + 1e-12  # or it may have no factor
            factors = torch.linalg.cholesky(covariances).mT
        return self._gaussians(means, factors)

    def score(self, state: Gaussians, query: Tensor) -> Tensor:
        return -state.distances(ops.unit(ops.signed_power(query, self.options.power)))

    def score_seen(self, state: Gaussians, query: Tensor) -> Tensor:
        seen = Gaussians(ops.unit(self.seen_means), self.seen_diagonal, self.seen_low_rank)
        return self.score(seen, query)

    def _gaussians(self, means: Tensor, factors: Tensor) -> Gaussians:
        """The shrunk covariance is c·I + GᵀG, which Woodbury's identity inverts in R dimensions."""
        width, shrinkage = factors.shape[-1], self.options.shrinkage
        variance = factors.square().sum((-2, -1)) / width
        others = (factors.sum(-1).square().sum(-1) / width - variance) / max(width - 1, 1)
        shared = self.options.off_diagonal * shrinkage * others.clamp(min=0)
        ridge = (shrinkage * variance - shared).clamp(min=1e-12)[..., None, None]
        ones = shared.sqrt()[..., None, None].expand(*shared.shape, 1, width)
        scaled = torch.cat([factors, ones], -2) * ridge.rsqrt()
        diagonal = 1 + scaled.square().sum(-2)
        inner = scaled @ scaled.mT
        inner.diagonal(dim1=-2, dim2=-1).add_(1)
        low_rank = torch.linalg.solve_triangular(torch.linalg.cholesky(inner), scaled, upper=False)
        return Gaussians(ops.unit(means), diagonal, low_rank * diagonal.sqrt().unsqueeze(-2))
