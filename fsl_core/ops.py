"""Arithmetic that many methods share."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def unit(vectors: Tensor) -> Tensor:
    """Scale vectors to length 1 (L2 normalisation).

    Args:
        vectors: Vectors [...,D].

    Returns:
        Unit vectors [...,D]. A vector of zeros stays so.

    Example:
        >>> import torch
        >>> ops.unit(torch.tensor([3.0, 4.0]))
        tensor([0.6000, 0.8000])
    """
    return F.normalize(vectors, dim=-1)


def signed_power(values: Tensor, power: float) -> Tensor:
    """Raise each value's magnitude to a power, and keep its sign (a power transform).

    Args:
        values: A tensor of any shape.
        power: The exponent.

    Returns:
        sign(x)·|x|^power, in the same shape.
    """
    return values if power == 1 else values.sign() * _power(values.abs(), power)


def _power(sizes: Tensor, power: float) -> Tensor:
    """Square roots are far faster than the general power, but slow at 0, whose sign is 0 anyway."""
    if power != 0.75:
        return sizes**power
    roots = sizes.clamp(min=1e-30).sqrt()
    return roots * roots.sqrt()


def cosine(queries: Tensor, centres: Tensor) -> Tensor:
    """Compute the cosine similarity of every query with every centre.

    Args:
        queries: Vectors [...,Q,D].
        centres: Vectors [...,N,D], such as prototypes.

    Returns:
        Cosines [...,Q,N].

    Example:
        >>> import torch
        >>> ops.cosine(torch.tensor([[2.0, 0.0]]), torch.eye(2))
        tensor([[1., 0.]])
    """
    return unit(queries) @ unit(centres).mT


def squared_distance(queries: Tensor, centres: Tensor) -> Tensor:
    """Compute the squared Euclidean distance from every query to every centre.

    It uses a matrix product, which is faster than `torch.cdist`, and exports to ONNX.

    Args:
        queries: Vectors [...,Q,D].
        centres: Vectors [...,N,D], such as prototypes.

    Returns:
        Squared distances [...,Q,N].

    Example:
        >>> import torch
        >>> ops.squared_distance(torch.tensor([[2.0, 0.0]]), torch.eye(2))
        tensor([[1., 5.]])
    """
    query_lengths: Tensor = torch.linalg.vector_norm(queries, dim=-1, keepdim=True).square()
    return query_lengths + centres.square().sum(-1).unsqueeze(-2) - 2 * (queries @ centres.mT)


def masked_softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """Take a softmax over the allowed entries of the last axis.

    Args:
        scores: Logits [...,C].
        allowed: A mask that broadcasts to `scores`.

    Returns:
        Probabilities [...,C], 0 where not allowed. A row with nothing allowed is all zero.

    Example:
        >>> import torch
        >>> ops.masked_softmax(torch.zeros(3), torch.tensor([True, False, True]))
        tensor([0.5000, 0.0000, 0.5000])
    """
    return scores.masked_fill(~allowed, torch.finfo(scores.dtype).min).softmax(-1) * allowed


def cross_entropy(scores: Tensor, targets: Tensor) -> Tensor:
    """Compute the mean cross-entropy of logits that have any number of leading axes.

    Args:
        scores: Logits [...,C].
        targets: The true classes [...]. A target of -1 is left out.

    Returns:
        One number, which is 0 if every target is left out.

    Example:
        >>> import torch
        >>> ops.cross_entropy(torch.zeros(1, 2, 2), torch.tensor([[0, -1]]))
        tensor(0.6931)
    """
    scores, targets = scores.flatten(0, -2), targets.flatten()
    total = F.cross_entropy(scores, targets, ignore_index=-1, reduction="sum")
    return total / (targets >= 0).sum().clamp(min=1)


def confined(loss: Tensor, parameters: Iterable[Tensor]) -> Tensor:
    """Restrict a loss's gradient to some parameters.

    Adversaries, as in a GAN, each add one such loss, and so need no second optimiser.

    Args:
        loss: One number.
        parameters: The only tensors that the loss is to train.

    Returns:
        The same number, with no gradient for any other tensor.
    """
    trained = [each for each in parameters if each.requires_grad]
    if not trained:
        return loss.detach()
    gradients = torch.autograd.grad(loss, trained, retain_graph=True, materialize_grads=True)
    linear = torch.stack([(p * g).sum() for p, g in zip(trained, gradients, strict=True)]).sum()
    return loss.detach() + (linear - linear.detach())


def class_means(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Average the features of each class.

    Args:
        features: Features [M,...].
        labels: Their labels [M]. Those of `classes` or more are left out.
        classes: The number of classes.

    Returns:
        Means [classes,...], which are zero for a class with no features.

    Example:
        >>> import torch
        >>> ops.class_means(torch.tensor([1.0, 3.0, 7.0]), torch.tensor([0, 0, 1]), 2)
        tensor([2., 7.])
    """
    kept = labels < classes
    features, labels = features[kept], labels[kept]
    sums = features.new_zeros(classes, *features.shape[1:]).index_add(0, labels, features)
    counts = labels.bincount(minlength=classes).clamp(min=1)
    return sums / counts.view(-1, *[1] * (features.ndim - 1))


def harmonic_mean(first: Tensor, second: Tensor) -> Tensor:
    """Compute the harmonic mean of two rates, such as the seen and the unseen accuracy.

    Args:
        first: Values of 0 or more.
        second: The same, in a shape that broadcasts with `first`.

    Returns:
        2ab / (a + b), or 0 where both are 0.
    """
    return 2 * first * second / (first + second).clamp(min=torch.finfo(torch.float32).tiny)


def auroc(scores: Tensor, positive: Tensor) -> Tensor:
    """Compute the area under the ROC curve, along the last axis.

    Args:
        scores: Scores [...,Q], meant to be higher for a positive.
        positive: A mask [...,Q] of the positives.

    Returns:
        The share [...] of (positive, negative) pairs in which the positive scores higher. A tie
        counts half, and with no pairs it is 0.5.
    """
    negatives = scores.masked_fill(positive, torch.inf).sort(-1).values.contiguous()
    below = sum(torch.searchsorted(negatives, scores.contiguous(), right=r) for r in (False, True))
    pairs = positive.sum(-1) * (~positive).sum(-1)
    return torch.where(pairs > 0, (below * positive).sum(-1) / (2 * pairs), 0.5)


def ascending(values: Tensor) -> Tensor:
    """Sort along the last axis. On a CPU it uses NumPy, which is far faster than torch.

    Args:
        values: A tensor [...,C].

    Returns:
        The sorted values [...,C], with no gradient.
    """
    if values.is_cpu and values.dtype == torch.float32:
        return torch.from_numpy(np.sort(values.detach().numpy()))
    return values.detach().sort(-1).values
