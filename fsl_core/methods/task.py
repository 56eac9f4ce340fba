"""What a method is given: a task's support set, or a training batch. Both hold features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Support:
    """The labelled shots of T tasks."""

    features: Tensor
    """[T,N,K,...], as `Method.encode` made them."""
    mask: Tensor
    """[T,N,K], false for the padding of classes with fewer than K shots."""
    classes: Tensor
    """[T,N]: each class's label in training, or -1 for a class that was never trained on."""

    @classmethod
    def of(cls, features: Tensor, classes: Tensor | None = None) -> Self:
        """A support set with K shots of every class. By default the classes are new."""
        mask = features.new_ones(features.shape[:3], dtype=torch.bool)
        new = features.new_full(features.shape[:2], -1, dtype=torch.long)
        return cls(features, mask, new if classes is None else classes)

    @property
    def ways(self) -> int:
        return self.features.shape[1]

    def mean(self, values: Tensor | None = None) -> Tensor:
        """Each class's mean of `values`, or of the features: [T,N,K,...] → [T,N,...]."""
        values = self.features if values is None else values
        weights = self.mask / self.mask.sum(2, keepdim=True)
        return (values * weights.view(*weights.shape, *[1] * (values.ndim - 3))).sum(2)

    def flat(self) -> tuple[Tensor, Tensor, Tensor]:
        """The shots in one row: features [T,NK,...], places among the N [NK], and mask [T,NK]."""
        _, ways, shots = self.mask.shape
        targets = torch.arange(ways * shots, device=self.mask.device) // shots
        return self.features.flatten(1, 2), targets, self.mask.flatten(1)


@dataclass(frozen=True)
class Batch:
    """One training step."""

    objective: str
    """Which of the method's `stages` is being trained."""
    support: Support
    query: Tensor
    """[T,Q,...]"""
    labels: Tensor
    """[T,Q] among all training classes."""

    @property
    def targets(self) -> Tensor:
        """[T,Q]: each query's place among its task's N classes, or -1 if it is of none."""
        found, place = (self.labels[:, :, None] == self.support.classes[:, None]).max(2)
        return torch.where(found, place, -1)


@dataclass(frozen=True)
class ClassCounts:
    """How many classes a method is trained on. Labels count the seen ones first."""

    seen: int
    novel: int = 0
    """Unseen classes whose few shots join the training set, as in GCR."""

    @property
    def total(self) -> int:
        return self.seen + self.novel


Examples = Callable[[int | None], tuple[Tensor, Tensor]]
"""Encodes at most so many training images of each class, or all: features [M,...], labels [M]."""
