"""Inner loops: plain gradient steps, and Adam on a cosine classifier for fine-tuning and TIM."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from fsl_core import Options


class Descent(Options):
    steps: NonNegativeInt = 50
    """The number of Adam steps on the class weights, which start at the class means."""
    lr: PositiveFloat = 0.02
    """The learning rate times √D, so that one value suits features of any width."""
    scale: PositiveFloat = 10.0
    """The inverse temperature, which multiplies the cosine similarities."""


def shot_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Each task's mean cross-entropy [T], of logits [T,N,NK] and one-hot labels [T,NK,N]."""
    return -(logits.log_softmax(1) * labels.mT).sum((1, 2)) / labels.sum((1, 2))


@torch.enable_grad()
def take_steps(
    tensors: list[Tensor],
    loss: Callable[..., Tensor],
    lr: Tensor | float,
    steps: int,
    training: bool = False,
    first_order: bool = False,
) -> list[Tensor]:
    """Take plain gradient steps, θ ← θ − lr·∇loss(θ).

    Args:
        tensors: The starting values θ.
        loss: Gives one number for the values, each of which is an argument.
        lr: The learning rate, or one for each place of the last axis.
        steps: How many steps to take.
        training: Whether a meta-gradient is to pass back through the steps.
        first_order: Whether that leaves out the second derivatives.

    Returns:
        The values after the last step.
    """
    second_order = training and not first_order
    for _ in range(steps):
        tensors = [
            each if training and each.requires_grad else each.detach().requires_grad_()
            for each in tensors
        ]
        # A transformer's fused attention has no second derivative.
        with sdpa_kernel(SDPBackend.MATH) if second_order else nullcontext():
            gradients = torch.autograd.grad(loss(*tensors), tensors, create_graph=second_order)
        tensors = [each - lr * slope for each, slope in zip(tensors, gradients, strict=True)]
    return tensors


@torch.enable_grad()
def descend(
    weights: Tensor, features: Tensor, loss: Callable[[Tensor], Tensor], options: Descent
) -> Tensor:
    """Weights [T,N,D] that lower the `loss` [T] of the logits [T,N,M] of unit features [T,M,D].

    Adam treats each number apart, so the tasks of a batch don't affect each other.
    """
    weights, features = weights.detach().clone(), features.detach()
    optimizer = torch.optim.Adam([weights], options.lr / math.sqrt(weights.shape[-1]), fused=True)
    for _ in range(options.steps):
        lengths = weights.norm(dim=-1, keepdim=True).clamp(min=1e-12)
        cosines = (weights @ features.mT / lengths).requires_grad_()
        (slope,) = torch.autograd.grad(loss(options.scale * cosines).sum(), cosines)
        # The cosine's own derivative, by hand, takes half the passes over the weights.
        along = (slope * cosines.detach()).sum(-1, keepdim=True) / lengths.square()
        weights.grad = ((slope / lengths) @ features).addcmul_(along, weights, value=-1)
        optimizer.step()
    return weights
