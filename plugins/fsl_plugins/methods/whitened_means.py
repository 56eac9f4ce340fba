"""Whitened class means: the head of `fsl fit`, for classes of any sizes."""

from typing import Any, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from fsl_core import Backbone, ClassCounts, Examples, Method, Support, ops

CHUNK = 2**22
"""Numbers at once, so that fitting makes only one copy of its features."""
HALF_WEIGHT = 2
"""A class of this size counts half in the centre, since its mean is mostly noise."""


class Whitening(NamedTuple):
    """Centres features, multiplies them by I − FᵀF, and gives them unit length."""

    centre: Tensor
    """[D], or one for each task [T,1,D]."""
    damping: Tensor
    """F [R,D] or [T,R,D]. Few images span few axes, however wide."""

    def __call__(self, normalised: Tensor) -> Tensor:
        centred = normalised - self.centre
        return ops.unit(centred - centred @ self.damping.mT @ self.damping)


class WhitenedMeans(Method):
    """Cosine distance to class means in a whitened space, with an allowance for small classes.

    Features are whitened by the within-class covariance, and centred on the mean class. The mean
    of a few images lies further from its own class's images than the mean of many does, so the
    distance to a class of n images is divided by 1 + allowance / n. Nothing is trained.

    This combination is our own. Its whitening is that of linear discriminant analysis.
    """

    name = "whitened_means"
    stages = {}

    class Options(Method.Options):
        power: float = Field(0.75, gt=0, le=1)
        """The exponent of a power transform of the features, which damps a few large ones."""
        shrinkage: float = Field(0.6, gt=0, lt=1)
        """How far the within-class covariance is shrunk toward a multiple of the identity."""
        allowance: NonNegativeFloat = 0.2
        """How much further a class of one image may be than a large one, as a fraction."""

    options: Options
    damping: Tensor
    centre: Tensor
    seen_means: Tensor
    """[S,D]: whitened, centred and of unit length."""
    seen_sizes: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer("damping", torch.zeros(1, backbone.dim))
        self.register_buffer("centre", torch.zeros(backbone.dim))
        self.register_buffer("seen_means", torch.zeros(counts.seen, backbone.dim))
        self.register_buffer("seen_sizes", torch.ones(counts.seen))

    @property
    def whitening(self) -> Whitening:
        """The whitening that was fitted to the seen classes."""
        return Whitening(self.centre, self.damping)

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(None)
        is_seen = labels < self.counts.seen
        sizes = labels[is_seen].bincount(minlength=self.counts.seen)
        self.fit(features[is_seen], labels[is_seen], sizes.to(features.dtype))

    def fit(self, features: Tensor, labels: Tensor, sizes: Tensor) -> None:
        """Fit the whitening, the centre and the seen classes' means.

        Args:
            features: The images' features [M,D].
            labels: Their classes [M].
            sizes: How many independent images each class's are worth [S]. A burst is worth few.
        """
        whitening, means = self.fit_whitening(features, labels, sizes)
        self.centre, self.damping = whitening
        self.seen_means, self.seen_sizes = whitening(means), sizes.clamp(min=1) * (sizes > 0)

    def fit_whitening(
        self, features: Tensor, labels: Tensor, sizes: Tensor
    ) -> tuple[Whitening, Tensor]:
        """Return the whitening for `fit`'s arguments, and the normalised class means [S,D]."""
        step, residuals = max(CHUNK // features.shape[1], 1), torch.empty_like(features)
        for rows, chunk in zip(residuals.split(step), features.split(step), strict=True):
            rows.copy_(self.normalise(chunk))
        means = features.new_zeros(len(sizes), features.shape[1]).index_add_(0, labels, residuals)
        means /= labels.bincount(minlength=len(means)).clamp(min=1)[:, None]
        for rows, own in zip(residuals.split(step), labels.split(step), strict=True):
            rows -= means[own]

        if not len(features):
            return Whitening(means[0], means[:1].clone()), means
        if len(features) < features.shape[1]:
            variances, mixtures = _principal_axes(residuals @ residuals.T)
            axes = mixtures @ residuals
        else:
            variances, axes = _principal_axes(residuals.T @ residuals)
            axes = axes * variances.sqrt()[:, None]
        # Each axis is as long as the root of its variance, and is to be scaled by `kept`.
        odds = self.options.shrinkage / (1 - self.options.shrinkage)
        ridge = (odds * variances.sum() / features.shape[1]).clamp(min=1e-12)
        kept = (ridge / (ridge + variances)).sqrt()
        damping = (axes * ((ridge + variances) * (1 + kept)).rsqrt()[:, None]).contiguous()

        weights = sizes / (sizes + HALF_WEIGHT)
        centre = weights @ means / weights.sum() * ((sizes > 0).sum() > 1)
        return Whitening(centre, damping), means

    def adapt(self, support: Support) -> tuple[Tensor, Tensor]:
        """Return the classes' whitened means [T,N,D] and their sizes [T,N]."""
        means = self.whitening(support.mean(self.normalise(support.features)))
        return means, support.mask.sum(2).to(means.dtype)

    def score(self, state: tuple[Tensor, Tensor], query: Tensor) -> Tensor:
        return self.score_means(self.whitening, *state, query)

    def score_means(
        self, whitening: Whitening, means: Tensor, sizes: Tensor, query: Tensor
    ) -> Tensor:
        """Score queries [T,Q,D] against whitened means [T,N,D] of `sizes` [T,N] images."""
        distances = 1 - whitening(self.normalise(query)) @ means.mT
        return -distances / (1 + self.options.allowance / sizes.unsqueeze(-2))

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        return self.score((self.seen_means, self.seen_sizes), query)

    def normalise(self, features: Tensor) -> Tensor:
        """Give features [...,D] the power transform, and unit length."""
        return ops.unit(ops.signed_power(features, self.options.power))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        """The number of axes R depends on the data, so it is taken from the stored tensor."""
        if (stored := state_dict.get(f"{prefix}damping")) is not None and stored.ndim == 2:
            self.damping = self.damping.new_empty(len(stored), self.backbone.dim)
        super()._load_from_state_dict(state_dict, prefix, *args)


def _principal_axes(scatter: Tensor) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues [R] of a symmetric matrix [R,R], and its eigenvectors as rows."""
    values, vectors = torch.linalg.eigh(scatter.cpu().double())  # Apple's GPUs can't
    return values.clamp(min=0).to(scatter), vectors.T.to(scatter)
