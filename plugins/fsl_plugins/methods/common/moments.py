"""A feature map's first two moments. The second is pooled as in iSQRT-COV (Li et al. 2018)."""

import torch
from torch import Tensor

NEWTON_STEPS = 3


def moments(maps: Tensor) -> tuple[Tensor, Tensor]:
    """[B,D,h,w] → the mean [B,D], and a triangle of the covariance's square root [B,D(D+1)/2]."""
    local = maps.flatten(2)
    mean = local.float().mean(2)
    residuals = local - mean[..., None]
    rows, columns = torch.triu_indices(maps.shape[1], maps.shape[1], device=maps.device)
    root = square_root(residuals @ residuals.mT)
    return mean, root.flatten(1)[:, rows * maps.shape[1] + columns].float()


def square_root(matrices: Tensor, steps: int = NEWTON_STEPS) -> Tensor:
    """Newton-Schulz iterations for [B,D,D], first scaled to a trace of 1.

    A few steps leave the smallest eigenvalues short of their roots, which keeps noise down.
    """
    trace = matrices.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    root = matrices / trace.clamp(min=1e-12)
    identity = torch.eye(root.shape[1], dtype=root.dtype, device=root.device)
    inverse = correction = (3 * identity - root) / 2
    for step in range(1, steps):
        root = root @ correction
        correction = (3 * identity - inverse @ root) / 2
        if step < steps - 1:
            inverse = correction @ inverse
    return root @ correction
