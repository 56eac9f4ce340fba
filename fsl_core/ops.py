"""Arithmetic that many methods share."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def unit(vectors: Tensor) -> Tensor:
    """Vectors [...,D] scaled to length 1."""
    return F.normalize(vectors, dim=-1)


def signed_power(values: Tensor, power: float) -> Tensor:
    """Each value's size is raised to `power`, and its sign is kept."""
    return values if power == 1 else values.sign() * _power(values.abs(), power)


def _power(sizes: Tensor, power: float) -> Tensor:
    """Square roots are far faster than the general power, but slow at 0, whose sign is 0 anyway."""
    if power != 0.75:
        return sizes**power
    roots = sizes.clamp(min=1e-30).sqrt()
    return roots * roots.sqrt()


def cosine(queries: Tensor, centres: Tensor) -> Tensor:
    """[...,Q,D], [...,N,D] → [...,Q,N]"""
    return unit(queries) @ unit(centres).mT


def squared_distance(queries: Tensor, centres: Tensor) -> Tensor:
    """[...,Q,D], [...,N,D] → [...,Q,N]. A matrix product is faster than `cdist`, and exports."""
    query_lengths: Tensor = torch.linalg.vector_norm(queries, dim=-1, keepdim=True).square()
    return query_lengths + centres.square().sum(-1).unsqueeze(-2) - 2 * (queries @ centres.mT)


def masked_softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """A softmax over the last axis where `allowed`. A row with nothing allowed is all zero."""
    return scores.masked_fill(~allowed, torch.finfo(scores.dtype).min).softmax(-1) * allowed


def cross_entropy(scores: Tensor, targets: Tensor) -> Tensor:
    """The mean over [...] of scores [...,C]. A target of -1 is left out; with none left it is 0."""
    total = F.cross_entropy(
        scores.flatten(0, -2), targets.flatten(), ignore_index=-1, reduction="sum"
    )
    return total / (targets >= 0).sum().clamp(min=1)


def confined(loss: Tensor, parameters: Iterable[Tensor]) -> Tensor:
    """`loss`, with a gradient for these parameters alone. Adversaries each add one of their own."""
    trained = [each for each in parameters if each.requires_grad]
    if not trained:
        return loss.detach()
    gradients = torch.autograd.grad(loss, trained, retain_graph=True, materialize_grads=True)
    linear = torch.stack([(p * g).sum() for p, g in zip(trained, gradients, strict=True)]).sum()
    return loss.detach() + (linear - linear.detach())


def class_means(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Features [M,...] with labels [M] → [classes,...]. Larger labels are left out."""
    kept = labels < classes
    features, labels = features[kept], labels[kept]
    sums = features.new_zeros(classes, *features.shape[1:]).index_add(0, labels, features)
    counts = labels.bincount(minlength=classes).clamp(min=1)
    return sums / counts.view(-1, *[1] * (features.ndim - 1))


def harmonic_mean(first: Tensor, second: Tensor) -> Tensor:
    """Of two rates; 0 where both are."""
    return 2 * first * second / (first + second).clamp(min=torch.finfo(torch.float32).tiny)


def auroc(scores: Tensor, positive: Tensor) -> Tensor:
    """[...,Q] → [...]: the share of pairs in which the `positive` one scores higher. Ties halve."""
    negatives = scores.masked_fill(positive, torch.inf).sort(-1).values.contiguous()
    below = sum(torch.searchsorted(negatives, scores.contiguous(), right=r) for r in (False, True))
    pairs = positive.sum(-1) * (~positive).sum(-1)
    return torch.where(pairs > 0, (below * positive).sum(-1) / (2 * pairs), 0.5)


def ascending(values: Tensor) -> Tensor:
    """[...,C] sorted along the last axis, with no gradient. On a CPU, NumPy is far faster."""
    if values.is_cpu and values.dtype == torch.float32:
        return torch.from_numpy(np.sort(values.detach().numpy()))
    return values.detach().sort(-1).values
