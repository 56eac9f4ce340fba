"""What a method is given: a task's support set, or a training batch. Both hold features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import torch
from torch import Tensor

from fsl_core.episodes.sampler import Draw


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

    @classmethod
    def padded(cls, features: Tensor, mask: Tensor, classes: Tensor | None = None) -> Self:
        """A support set with the shots that `mask` [T,N,K] allows, and zeros for the others."""
        kept = features * mask.view(*mask.shape, *[1] * (features.ndim - 3))
        return replace(cls.of(kept, classes), mask=mask)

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

    def one_hot(self) -> Tensor:
        """[T,NK,N]: the class of each shot of `flat`. Padding has none."""
        features, targets, mask = self.flat()
        own = targets[:, None] == torch.arange(self.ways, device=mask.device)
        return (own & mask[..., None]).to(features.dtype)


class Views(Protocol):
    """A training step's images, as `Method.encode` takes them. They are made on demand."""

    def drawn(self) -> tuple[Tensor, Tensor]:
        """The shots [T,N,K,C,H,W] and the queries [T,Q,C,H,W]."""

    def again(self) -> Tensor:
        """The queries, augmented anew."""

    def encode(self, images: Tensor) -> Tensor:
        """[B,C,H,W] → [B,...]"""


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
    draw: Draw | None = None
    """Which of the stage's images these are."""
    views: Views | None = field(default=None, repr=False)

    @property
    def images(self) -> Tensor:
        """[T,Q,C,H,W]: the queries as the backbone saw them."""
        return self._views.drawn()[1]

    @property
    def support_images(self) -> Tensor:
        """[T,N,K,C,H,W]"""
        return self._views.drawn()[0]

    def another_view(self) -> Tensor:
        """[T,Q,C,H,W]: the queries under another draw of the stage's augmentation."""
        return self._views.again()

    def encode(self, images: Tensor) -> Tensor:
        """Images [...,C,H,W] → features [...,D], at the run's precision."""
        features = self._views.encode(images.flatten(0, -4))
        return features.view(*images.shape[:-3], *features.shape[1:])

    @property
    def _views(self) -> Views:
        if self.views is None:
            raise ValueError("this batch was made from features, and has no images")
        return self.views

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
