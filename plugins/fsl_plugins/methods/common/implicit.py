"""A regularised softmax classifier for each task, differentiable through its optimum."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class AttractedSoftmax:
    """f(w) = Σ_i share_i · CE_i(w) + Σ_k (w_k − u_k)ᵀ diag(stiffness) (w_k − u_k), for w [T,N,D].

    f is strongly convex. No sum or step size spans tasks, so a batch solves each as if alone.
    """

    features: Tensor
    """[T,M,D]"""
    onehot: Tensor
    """[M,N]"""
    shares: Tensor
    """[T,M,1]"""
    rivals: Tensor
    """[T,M,1]: the log-sum-exp of the logits of the classes that stay fixed."""
    attractors: Tensor
    """u [T,N,D]"""
    stiffness: Tensor
    """[D]"""

    def solve(self, newton_steps: int, cg_steps: int) -> Tensor:
        """The minimiser w*, whose gradient is −H⁻¹ ∂²f/∂w∂θ by the implicit function theorem."""
        optimum = self._minimiser(newton_steps, cg_steps)
        gradient = self.gradient(optimum)
        if not gradient.requires_grad:
            return optimum
        zero = gradient - gradient.detach()
        zero.register_hook(lambda vector: self._inverse_hessian(optimum, vector, 2 * cg_steps))
        return optimum - zero

    def value(self, weights: Tensor) -> Tensor:
        """[...,T,N,D] → [...,T]"""
        losses = -self.shares * self.onehot * self._log_probabilities(weights)
        penalties = (weights - self.attractors) ** 2 * self.stiffness
        return losses.sum((-2, -1)) + penalties.sum((-2, -1))

    def gradient(self, weights: Tensor) -> Tensor:
        errors = self.shares * (self._log_probabilities(weights).exp() - self.onehot)
        return errors.mT @ self.features + 2 * self.stiffness * (weights - self.attractors)

    @torch.no_grad()
    def _minimiser(self, newton_steps: int, cg_steps: int) -> Tensor:
        """With a stiffness of 1, w* − u lies in the features' span, so M numbers stand for D."""
        root = self.stiffness.sqrt()
        basis, coordinates = torch.linalg.qr((self.features / root).mT)
        optimum = start = (self.attractors * root) @ basis
        small = replace(self, features=coordinates.mT, attractors=start, stiffness=root.new_ones(1))
        lengths = 0.5 ** torch.arange(8, device=optimum.device).view(-1, 1, 1, 1)
        for _ in range(newton_steps):
            direction = small._inverse_hessian(optimum, small.gradient(optimum), cg_steps)
            best = small.value(optimum - lengths * direction).argmin(0)
            optimum = optimum - lengths[best, 0] * direction
        minimiser: Tensor = self.attractors + (optimum - start) @ basis.mT / root
        return minimiser

    def _log_probabilities(self, weights: Tensor) -> Tensor:
        logits = self.features @ weights.mT
        return logits - torch.logaddexp(logits.logsumexp(-1, keepdim=True), self.rivals)

    @torch.no_grad()
    def _inverse_hessian(self, weights: Tensor, vector: Tensor, steps: int) -> Tensor:
        """H⁻¹ · vector, by conjugate gradients."""
        probabilities, tiny = self._log_probabilities(weights).exp(), torch.finfo(vector.dtype).tiny

        def hessian(direction: Tensor) -> Tensor:
            change = probabilities * (self.features @ direction.mT)
            change = change - probabilities * change.sum(-1, keepdim=True)
            return (self.shares * change).mT @ self.features + 2 * self.stiffness * direction

        def dot(first: Tensor, second: Tensor) -> Tensor:
            return (first * second).sum((1, 2), keepdim=True)

        solution, residual, direction = torch.zeros_like(vector), vector, vector
        error = dot(residual, residual)
        for _ in range(steps):
            curved = hessian(direction)
            length = error / dot(direction, curved).clamp(min=tiny)
            solution, residual = solution + length * direction, residual - length * curved
            error, previous = dot(residual, residual), error
            direction = residual + error / previous.clamp(min=tiny) * direction
        return solution
