"""Features that are normalised, centred and normalised again (SimpleShot, Wang et al. 2019)."""

from typing import Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from fsl_core import Backbone, ClassCounts, Examples, Method, ops

MAX_NARROW_WIDTH = 512
"""Wider features that are fitted on few images keep only the axes that those images span."""


class CentredFeatures(Method):
    """A method with no meta-training, whose `transform` is fitted on the seen classes."""

    stages = {}
    _axis_dimensions: ClassVar[dict[str, int]] = {"whitening": 0}
    """For each buffer that has one entry an axis, the dimension that counts them."""

    class Options(Method.Options):
        centring: float = Field(1.0, ge=0, le=1)
        """The fraction of the seen classes' mean feature that is subtracted from each feature."""
        whiten: bool = False
        """Whiten the features by the seen classes' within-class covariance."""
        shrinkage: float = Field(0.5, gt=0, le=1)
        """How far the whitening's covariance is shrunk toward a multiple of the identity."""
        power: float = Field(1.0, gt=0, le=1)
        """The exponent of a power transform of the features, which damps a few large ones."""
        seen_images: PositiveInt | None = 100
        """Training images of each seen class to fit on. Null means all."""

    options: Options
    centre: Tensor
    whitening: Tensor
    """The matrix [D,D] or, for few wide features, F [R,D] such that the matrix is I − FᵀF."""

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.width = self._width()
        self.register_buffer("centre", torch.zeros(self.width))
        if options.whiten:
            self.register_buffer("whitening", self._initial_axes().T.contiguous())

    def prepare(self, examples: Examples) -> None:
        self._fit_transform(*examples(self.options.seen_images))

    def transform(self, features: Tensor) -> Tensor:
        """[...,D] → unit vectors [...,D]."""
        centred = self._centred(features)
        if not self.options.whiten:
            return centred
        if len(self.whitening) < self.width:
            return ops.unit(centred - centred @ self.whitening.T @ self.whitening)
        return ops.unit(centred @ self.whitening)

    def _initial_axes(self) -> Tensor:
        """[D,R] before fitting: every axis of narrow features, and none of wide ones."""
        return torch.eye(self.width, 0 if self.width > MAX_NARROW_WIDTH else self.width)

    def _is_low_rank(self, features: Tensor) -> bool:
        return self.width > max(MAX_NARROW_WIDTH, 2 * len(features))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        """The number of axes R depends on the data, so it is taken from the stored tensors."""
        for name, axis in self._axis_dimensions.items():
            own, stored = self._buffers.get(name), state_dict.get(prefix + name)
            if own is not None and stored is not None and stored.ndim == own.ndim:
                shape = list(own.shape)
                shape[axis] = min(stored.shape[axis], self.width)
                setattr(self, name, own.new_empty(shape))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _width(self) -> int:
        return self.backbone.dim

    def _fit_transform(self, features: Tensor, labels: Tensor) -> None:
        self.centre = self.options.centring * self._normalised(features).mean(0)
        if self.options.whiten:
            self.whitening = self._fit_whitening(self._centred(features), labels)

    def _normalised(self, features: Tensor) -> Tensor:
        return ops.unit(ops.signed_power(features, self.options.power))

    def _centred(self, features: Tensor) -> Tensor:
        return ops.unit(self._normalised(features) - self.centre)

    def _fit_whitening(self, features: Tensor, labels: Tensor) -> Tensor:
        """`whitening`: Σ^(-1/2) up to scale, for the shrunk within-class covariance Σ."""
        residuals = features - ops.class_means(features, labels, self.counts.total)[labels]
        low_rank = self._is_low_rank(features)
        variances, axes = (spanned_axes if low_rank else principal_axes)(residuals)
        shrunk = (1 - self.options.shrinkage) * variances + self.options.shrinkage
        if low_rank:
            damping = (1 - (self.options.shrinkage / shrunk).sqrt()).clamp(min=0)
            return (axes * damping.sqrt()).T.float().contiguous().to(features.device)
        whitening: Tensor = (axes * shrunk.rsqrt()).float() @ axes.T.float()
        return whitening.to(features.device)


def principal_axes(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """[M,D] → the variances about 0 [D], scaled to a mean of 1, and their axes as columns [D,D].

    Both are in float64, on the CPU.
    """
    exact = vectors.cpu().double()  # Apple's GPUs have no float64
    if 4 * len(exact) < exact.shape[1]:  # far faster, for a few vectors
        _, lengths, rows = torch.linalg.svd(exact)
        variances = F.pad(lengths.square(), (0, len(rows) - len(lengths)))
        axes = rows.T.contiguous()
    else:
        variances, axes = torch.linalg.eigh(exact.T @ exact)
    return variances.clamp(min=0) / variances.mean().clamp(min=1e-12), axes


def spanned_axes(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """`principal_axes` without those of no variance, [R] and [D,R], in time that is linear in D."""
    exact = vectors.cpu().double()
    variances, mixtures = torch.linalg.eigh(exact @ exact.T)
    spanned = variances > 1e-10 * variances.max().clamp(min=1e-12)
    variances, mixtures = variances[spanned], mixtures[:, spanned]
    return variances * exact.shape[1] / variances.sum(), exact.T @ (mixtures * variances.rsqrt())
