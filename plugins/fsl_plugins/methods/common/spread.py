"""A class's covariance as a factor F, with FᵀF the covariance: few images make it narrow."""

from collections.abc import Iterator

import torch
from torch import Tensor

from fsl_core import Support


def shot_factors(support: Support, features: Tensor) -> Tensor:
    """[T,N,K,D] of `features` [T,N,K,D]. One shot gives zeros."""
    residuals = (features - support.mean(features)[:, :, None]) * support.mask[..., None]
    return residuals * (support.mask.sum(2) - 1).clamp(min=1)[..., None, None] ** -0.5


def class_factors(features: Tensor, labels: Tensor, classes: int, rows: int) -> Iterator[Tensor]:
    """[rows,D] for each class of `features` [M,D]. It is exact if `rows` reaches D or its size."""
    for label in range(classes):
        own = features[labels == label]
        factor = (own - own.mean(0)) * max(len(own) - 1, 1) ** -0.5
        if len(factor) > rows:
            _, sizes, axes = torch.linalg.svd(factor, full_matrices=False)
            factor = (sizes[:, None] * axes)[:rows]
        yield torch.nn.functional.pad(factor, (0, 0, 0, rows - len(factor)))
