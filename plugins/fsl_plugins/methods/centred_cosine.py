"""Centred cosine: a baseline with no meta-training, after SimpleShot (Wang et al. 2019)."""

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor
from torch.nn import functional as F

from fsl_core import Backbone, ClassCounts, Examples, Support, ops
from fsl_plugins.methods.common.centred_features import (
    CentredFeatures,
    principal_axes,
    spanned_axes,
)

SEEN_SPREAD = 0.2
"""In the prior on a new class's mean: the seen means' covariance, beside the identity's 1."""
REFINE_SCALE, REFINE_LR_A_CLASS, REFINE_BATCH = 20, 0.005, 3000


class CentredCosine(CentredFeatures):
    """Cosine to class means, of features that are normalised, centred and normalised again.

    The mean feature of the seen classes is subtracted from every feature, which is then scaled to
    unit length. A query takes the class whose mean has the highest cosine with it. Nothing is
    meta-trained.

    Wang et al. 2019, "SimpleShot: Revisiting Nearest-Neighbor Classification for Few-Shot
    Learning".
    https://arxiv.org/abs/1911.04623
    The options to whiten, to shrink new means and to refine seen ones are ours.
    """

    name = "centred_cosine"
    cite = (
        "Wang et al. 2019, SimpleShot: Revisiting Nearest-Neighbor Classification for Few-Shot "
        "Learning"
    )
    search_space = {
        "method.centring": {"low": 0, "high": 1},
        "method.power": {"low": 0.3, "high": 1},
    }

    class Options(CentredFeatures.Options):
        prior: NonNegativeFloat = 0.0
        """The strength, in images, of a Gaussian prior on new class means. 0 turns it off."""
        refine_steps: NonNegativeInt = 0
        """Gradient steps on the cross-entropy of the seen classes, starting from their means."""

    _axis_dimensions = CentredFeatures._axis_dimensions | {"axes": 1, "spread": 0}
    options: Options
    seen_means: Tensor
    axes: Tensor
    spread: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer("seen_means", torch.zeros(counts.seen, self.width))
        if options.prior:
            self.register_buffer("axes", self._initial_axes())
            self.register_buffer("spread", torch.ones(self.axes.shape[1]))

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(self.options.seen_images)
        self._fit_transform(features, labels)
        features = self.transform(features)
        self.seen_means = ops.class_means(features, labels, self.counts.seen)
        if self.options.prior:
            find_axes = spanned_axes if self._is_low_rank(features) else principal_axes
            variances, axes = find_axes(self.seen_means)
            self.spread = (1 + SEEN_SPREAD * variances).float().to(features.device)
            self.axes = axes.float().to(features.device)
        if self.options.refine_steps:
            is_seen = labels < self.counts.seen
            self.seen_means = self._refined(features[is_seen], labels[is_seen])

    def adapt(self, support: Support) -> Tensor:
        """Class means [T,N,D]. With a prior, the posterior means of a Gaussian model."""
        means = support.mean(self.transform(support.features))
        if not self.options.prior:
            return means
        noise = self.options.prior / support.mask.sum(2, keepdim=True)
        along = means @ self.axes
        shrunk = (along * self.spread / (self.spread + noise)) @ self.axes.T
        if len(self.spread) < self.width:  # all other directions have a spread of 1
            return shrunk + (means - along @ self.axes.T) / (1 + noise)
        return shrunk

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self.transform(query) @ ops.unit(state).mT

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        return self.score(self.seen_means, query)

    @torch.enable_grad()
    def _refined(self, features: Tensor, labels: Tensor) -> Tensor:
        """Seen weights [S,D] that tell the classes apart better than their means do."""
        weights, generator = ops.unit(self.seen_means), torch.Generator().manual_seed(0)
        balance = 1 / labels.bincount(minlength=len(weights)).clamp(min=1).to(features.dtype)
        for _ in range(self.options.refine_steps):
            batch: Tensor | slice = slice(None)
            if len(labels) > REFINE_BATCH:
                batch = torch.randperm(len(labels), generator=generator)[:REFINE_BATCH]
            scores = REFINE_SCALE * (features[batch] @ ops.unit(weights.requires_grad_()).T)
            loss = F.cross_entropy(scores, labels[batch], balance)
            (gradient,) = torch.autograd.grad(loss, weights)
            weights = weights.detach() - REFINE_LR_A_CLASS * len(weights) * gradient
        return weights
