"""Centred cosine: a baseline with no meta-training, after SimpleShot (Wang et al. 2019)."""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from fsl_core import Backbone, ClassCounts, Examples, Method, Support, ops


class CentredCosine(Method):
    """Cosine to class means, of features that are normalised, centred and normalised again."""

    name = "centred_cosine"
    stages = {}

    class Options(Method.Options):
        whiten: bool = False
        """Also whiten by the seen classes' within-class covariance."""
        shrinkage: float = Field(0.5, gt=0, le=1)
        """How far that covariance is moved toward a multiple of the identity."""
        seen_images: PositiveInt | None = 100
        """Training images of each seen class to fit on. Null means all."""

    options: Options
    centre: Tensor
    whitening: Tensor
    seen_means: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer("centre", torch.zeros(backbone.dim))
        self.register_buffer("seen_means", torch.zeros(counts.seen, backbone.dim))
        if options.whiten:
            self.register_buffer("whitening", torch.eye(backbone.dim))

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(self.options.seen_images)
        self.centre = ops.unit(features).mean(0)
        if self.options.whiten:
            self.whitening = self._fit_whitening(self._centred(features), labels)
        self.seen_means = ops.class_means(self.transform(features), labels, self.counts.seen)

    def transform(self, features: Tensor) -> Tensor:
        """[...,D] → unit vectors [...,D]."""
        centred = self._centred(features)
        return ops.unit(centred @ self.whitening) if self.options.whiten else centred

    def adapt(self, support: Support) -> Tensor:
        return support.mean(self.transform(support.features))

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self.transform(query) @ ops.unit(state).mT

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        return self.score(self.seen_means, query)

    def _centred(self, features: Tensor) -> Tensor:
        return ops.unit(ops.unit(features) - self.centre)

    def _fit_whitening(self, features: Tensor, labels: Tensor) -> Tensor:
        """Σ^(-1/2) [D,D], up to scale, for the shrunk within-class covariance Σ."""
        residuals = features - ops.class_means(features, labels, self.counts.total)[labels]
        variances, axes = torch.linalg.eigh(residuals.T.double() @ residuals.double())
        relative = variances.clamp(min=0) / variances.mean().clamp(min=1e-12)
        shrunk = (1 - self.options.shrinkage) * relative + self.options.shrinkage
        whitening: Tensor = (axes * shrunk.rsqrt()) @ axes.T
        return whitening.float()
