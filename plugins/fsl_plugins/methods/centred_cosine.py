"""Centred cosine: a baseline with no meta-training, after SimpleShot (Wang et al. 2019)."""

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from fsl_core import Backbone, ClassCounts, Examples, Method, Support, ops

SEEN_SPREAD = 0.2
"""In the prior on a new class's mean: the seen means' covariance, beside the identity's 1."""
REFINE_SCALE, REFINE_LR_A_CLASS, REFINE_BATCH = 20, 0.005, 3000


class CentredCosine(Method):
    """Cosine to class means, of features that are normalised, centred and normalised again."""

    name = "centred_cosine"
    stages = {}

    class Options(Method.Options):
        centring: float = Field(1.0, ge=0, le=1)
        """The part of the seen classes' mean that is subtracted."""
        whiten: bool = False
        """Also whiten by the seen classes' within-class covariance."""
        shrinkage: float = Field(0.5, gt=0, le=1)
        """How far that covariance is moved toward a multiple of the identity."""
        power: float = Field(1.0, gt=0, le=1)
        """First raise each feature's size to this, so that a few large ones count for less."""
        prior: NonNegativeFloat = 0.0
        """In images' worth: trust in a new mean along directions in which seen classes differ."""
        refine_steps: NonNegativeInt = 0
        """Gradient steps on the cross-entropy of the seen classes, starting from their means."""
        seen_images: PositiveInt | None = 100
        """Training images of each seen class to fit on. Null means all."""

    options: Options
    centre: Tensor
    whitening: Tensor
    seen_means: Tensor
    axes: Tensor
    spread: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer("centre", torch.zeros(backbone.dim))
        self.register_buffer("seen_means", torch.zeros(counts.seen, backbone.dim))
        if options.whiten:
            self.register_buffer("whitening", torch.eye(backbone.dim))
        if options.prior:
            self.register_buffer("axes", torch.eye(backbone.dim))
            self.register_buffer("spread", torch.ones(backbone.dim))

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(self.options.seen_images)
        self.centre = self.options.centring * self._normalised(features).mean(0)
        if self.options.whiten:
            self.whitening = self._fit_whitening(self._centred(features), labels)
        features = self.transform(features)
        self.seen_means = ops.class_means(features, labels, self.counts.seen)
        if self.options.prior:
            variances, axes = _principal_axes(self.seen_means)
            self.spread = (1 + SEEN_SPREAD * variances).float().to(features.device)
            self.axes = axes.float().to(features.device)
        if self.options.refine_steps:
            is_seen = labels < self.counts.seen
            self.seen_means = self._refined(features[is_seen], labels[is_seen])

    def transform(self, features: Tensor) -> Tensor:
        """[...,D] → unit vectors [...,D]."""
        centred = self._centred(features)
        return ops.unit(centred @ self.whitening) if self.options.whiten else centred

    def adapt(self, support: Support) -> Tensor:
        """Class means [T,N,D]. With a prior, the posterior means of a Gaussian model."""
        means = support.mean(self.transform(support.features))
        if not self.options.prior:
            return means
        noise = self.options.prior / support.mask.sum(2, keepdim=True)
        return (means @ self.axes * self.spread / (self.spread + noise)) @ self.axes.T

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self.transform(query) @ ops.unit(state).mT

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        return self.score(self.seen_means, query)

    def _normalised(self, features: Tensor) -> Tensor:
        power = self.options.power
        return ops.unit(features if power == 1 else features.sign() * features.abs() ** power)

    def _centred(self, features: Tensor) -> Tensor:
        return ops.unit(self._normalised(features) - self.centre)

    @torch.enable_grad()
    def _refined(self, features: Tensor, labels: Tensor) -> Tensor:
        """Seen weights [S,D] that tell the classes apart better than their means do."""
        weights, generator = ops.unit(self.seen_means), torch.Generator().manual_seed(0)
        balance = 1 / labels.bincount(minlength=len(weights)).clamp(min=1).to(features.dtype)
        for _ in range(self.options.refine_steps):
            batch = torch.randperm(len(labels), generator=generator)[:REFINE_BATCH]
            scores = REFINE_SCALE * features[batch] @ ops.unit(weights.requires_grad_()).T
            (gradient,) = torch.autograd.grad(
                F.cross_entropy(scores, labels[batch], balance), weights
            )
            weights = weights.detach() - REFINE_LR_A_CLASS * len(weights) * gradient
        return weights

    def _fit_whitening(self, features: Tensor, labels: Tensor) -> Tensor:
        """Σ^(-1/2) [D,D], up to scale, for the shrunk within-class covariance Σ."""
        residuals = features - ops.class_means(features, labels, self.counts.total)[labels]
        variances, axes = _principal_axes(residuals)
        shrunk = (1 - self.options.shrinkage) * variances + self.options.shrinkage
        whitening: Tensor = (axes * shrunk.rsqrt()) @ axes.T
        return whitening.float().to(features.device)


def _principal_axes(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """[M,D] → the variances about 0 [D], scaled to a mean of 1, and their axes as columns [D,D].

    Both are in float64, on the CPU.
    """
    exact = vectors.cpu().double()  # Apple's GPUs have no float64
    variances, axes = torch.linalg.eigh(exact.T @ exact)
    return variances.clamp(min=0) / variances.mean().clamp(min=1e-12), axes
