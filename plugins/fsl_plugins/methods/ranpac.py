"""RanPAC's classifier (McDonnell et al. 2023), and its calibrated form (Goswami et al. 2024)."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from fsl_core import Backbone, ClassCounts, Examples, Support, ops
from fsl_plugins.methods.common.borrowing import Borrowing
from fsl_plugins.methods.common.seen_means import SeenMeansMethod
from fsl_plugins.methods.common.spread import class_factors, shot_factors

RIDGES = (1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
"""Candidates for λ, as multiples of the Gram matrix's mean diagonal."""
FOLDS, BLOCK = 5, 2048


class Ranpac(SeenMeansMethod):
    """Ridge regression to one-hot labels, on a wide random projection of the features.

    Features pass through a wide, fixed random projection and a ReLU. A ridge regression to one-hot
    labels is solved there, in closed form. It needs only sums over the images, so new classes join
    with no forgetting.

    McDonnell et al. 2023, "RanPAC: Random Projections and Pre-trained Models for Continual
    Learning".
    https://arxiv.org/abs/2307.02251
    The `calibrated` form is from Goswami et al. 2024.
    """

    name = "ranpac"
    cite = (
        "McDonnell et al. 2023, RanPAC: Random Projections and Pre-trained Models for Continual "
        "Learning"
    )
    stages = {}
    seen_scores_depend_on_task = True
    search_space = {
        "method.calibrated": [False, True],
        "method.shift": {"low": 0, "high": 0.6},
        "method.spread": {"low": 0.1, "high": 4, "log": True},
    }

    class Options(Borrowing, SeenMeansMethod.Options):
        width: PositiveInt = 2000
        """The random projection's size M. The paper has 10,000, whose M×M matrix takes 400 MB."""
        calibrated: bool = False
        """Replace a new class's shots with samples of a Gaussian that borrows from similar seen
        classes. Together they weigh as much as a seen class's images."""
        samples: PositiveInt = 100
        """How many samples of a new class's Gaussian stand in for its shots, if `calibrated`."""
        spread: PositiveFloat = 0.5
        """The factor β on the covariance of a new class's Gaussian, if `calibrated`."""

    options: Options
    projection: Tensor
    inverse: Tensor
    seen_weights: Tensor
    seen_noise: Tensor
    seen_size: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer("projection", _noise(backbone.dim, options.width))
        self.register_buffer("inverse", torch.eye(options.width))
        self.register_buffer("seen_weights", torch.zeros(options.width, counts.seen))
        if options.calibrated:
            shape = (counts.seen, options.samples, backbone.dim)
            self.register_buffer("seen_noise", torch.zeros(shape))
            self.register_buffer("seen_size", torch.ones(()))

    def prepare(self, examples: Examples) -> None:
        """λ is the candidate that best predicts every fifth image from the others."""
        features, labels = examples(self.options.seen_images)
        features, labels = (each[labels < self.counts.seen] for each in (features, labels))
        self.seen_means = ops.class_means(features, labels, self.counts.seen)
        targets = F.one_hot(labels, self.counts.seen).to(features.dtype)
        held = torch.arange(len(labels), device=labels.device) % FOLDS == 0
        gram, sums = self._moments(features[~held], targets[~held])
        held_gram, held_sums = self._moments(features[held], targets[held])
        unit = float((gram + held_gram).diagonal().mean()) + 1e-12

        def error(ridge: float) -> float:
            weights = torch.cholesky_solve(sums, _factor(gram, ridge * unit))
            return float((weights * (held_gram @ weights - 2 * held_sums)).sum())

        inverse = torch.cholesky_inverse(_factor(gram + held_gram, min(RIDGES, key=error) * unit))
        self.inverse, self.seen_weights = (
            each.to(features.dtype).to(features.device).contiguous()
            for each in (inverse, inverse @ (sums + held_sums))
        )
        if self.options.calibrated:
            rows = min(int(labels.bincount().max()), features.shape[1])
            factors = torch.stack([*class_factors(features, labels, self.counts.seen, rows)])
            noise = _noise(self.counts.seen * self.options.samples, rows, seed=1).to(factors)
            self.seen_noise = noise.unflatten(0, (self.counts.seen, -1)) @ factors
            self.seen_size.fill_(len(labels) / self.counts.seen)

    def adapt(self, support: Support) -> Tensor:
        """Weights [T,M,S+N]: the seen classes' solution, updated by Woodbury's identity."""
        weight: Tensor | float = 1.0
        if self.options.calibrated:
            support, weight = self._sampled(support), self.seen_size / self.options.samples
        labels = support.one_hot()
        rows = self._projected(support.features.flatten(1, 2)) * labels.sum(-1, keepdim=True)
        gains = rows @ self.inverse
        inner = gains @ rows.mT
        inner.diagonal(dim1=1, dim2=2).add_(1 / weight)
        errors = torch.cat([-rows @ self.seen_weights, labels], -1)
        return F.pad(self.seen_weights, (0, support.ways)) + gains.mT @ (inner.inverse() @ errors)

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self._projected(query) @ state[..., self.counts.seen :]

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        return self._projected(query) @ state[..., : self.counts.seen]

    def score_all(self, state: Tensor, query: Tensor) -> Tensor:
        return self._projected(query) @ state

    def _projected(self, features: Tensor) -> Tensor:
        return (features @ self.projection).relu()

    def _moments(self, features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """HᵀH [M,M] and HᵀY [M,S], in float64 on the CPU."""
        gram = torch.zeros(self.inverse.shape).double()
        sums = torch.zeros(self.seen_weights.shape).double()
        for block, labels in zip(features.split(BLOCK), targets.split(BLOCK), strict=True):
            rows = self._projected(block)
            gram += (rows.T @ rows).cpu()
            sums += (rows.T @ labels).cpu()
        return gram, sums

    def _sampled(self, support: Support) -> Support:
        """Noise that is mixed by √w has the covariance Σ w_b·S_b."""
        means, weights = self.options.borrowed(support.mean(), self.seen_means)
        factors = shot_factors(support, support.features)
        noise = torch.cat([_noise(1, self.options.samples, 2 + k) for k in range(factors.shape[2])])
        offsets = noise.to(factors).T @ factors
        offsets = offsets + torch.einsum("tns,skd->tnkd", weights.sqrt(), self.seen_noise)
        samples = means[:, :, None] + self.options.spread**0.5 * offsets
        # A blank class stands in where a model has no added ones, and must change nothing.
        return Support.of(samples * means.any(-1)[..., None, None])


def _noise(rows: int, columns: int, seed: int = 0) -> Tensor:
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed))


def _factor(gram: Tensor, ridge: float) -> Tensor:
    factor: Tensor = torch.linalg.cholesky(gram.diagonal_scatter(gram.diagonal() + ridge))
    return factor
