"""What a method is given: a task's support set, or a training batch. Both hold features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from fsl_core.episodes.sampler import Draw


@dataclass(frozen=True)
class Support:
    """The support sets of T tasks: the features of K labelled shots of each of N classes.

    Example:
        >>> import torch
        >>> features = torch.tensor([[[[1.0], [3.0]], [[5.0], [9.0]]]])  # [T,N,K,D] = [1,2,2,1]
        >>> Support.of(features).mean().tolist()
        [[[2.0], [7.0]]]
        >>> mask = torch.tensor([[[True, True], [True, False]]])  # the second class has one shot
        >>> Support.padded(features, mask).mean().tolist()
        [[[2.0], [5.0]]]
    """

    features: Tensor
    """The shots' features [T,N,K,...], as `Method.encode` made them."""
    mask: Tensor
    """Which shots are real [T,N,K]: false for the padding of classes with fewer than K."""
    classes: Tensor
    """Each class's label in training [T,N], or -1 for a class that was never trained on."""
    names: np.ndarray | None = None
    """Each class's readable name [T,N], for a method that is tagged `uses_names`."""
    text: Tensor | None = None
    """The text features of those names [T,N,D], for a `TextMethod`."""

    def __getitem__(self, tasks: Any) -> Self:
        parts: Any = (None if part is None else part[tasks] for part in vars(self).values())
        return type(self)(*parts)

    @classmethod
    def of(cls, features: Tensor, classes: Tensor | None = None) -> Self:
        """Make a support set in which every class has K shots.

        Args:
            features: The shots' features [T,N,K,...].
            classes: Each class's label in training [T,N]. By default the classes are new.

        Returns:
            The support set, with no padding.
        """
        mask = features.new_ones(features.shape[:3], dtype=torch.bool)
        new = features.new_full(features.shape[:2], -1, dtype=torch.long)
        return cls(features, mask, new if classes is None else classes)

    @classmethod
    def padded(cls, features: Tensor, mask: Tensor, classes: Tensor | None = None) -> Self:
        """Make a support set in which classes have different numbers of shots.

        Args:
            features: The shots' features [T,N,K,...].
            mask: Which of them are real [T,N,K].
            classes: Each class's label in training [T,N]. By default the classes are new.

        Returns:
            The support set, whose padding has features of zero.
        """
        kept = features * mask.view(*mask.shape, *[1] * (features.ndim - 3))
        return replace(cls.of(kept, classes), mask=mask)

    @property
    def ways(self) -> int:
        """The number of classes N in each task."""
        return self.features.shape[1]

    def mean(self, values: Tensor | None = None) -> Tensor:
        """Average over each class's shots, leaving out the padding.

        Args:
            values: A value for each shot [T,N,K,...]. By default, its features.

        Returns:
            The class means [T,N,...], which are zero for a class that has only its name.
        """
        values = self.features if values is None else values
        weights = self.mask / self.mask.sum(2, keepdim=True).clamp(min=1)
        return (values * weights.view(*weights.shape, *[1] * (values.ndim - 3))).sum(2)

    def flat(self) -> tuple[Tensor, Tensor, Tensor]:
        """Put each task's shots in one row, class by class.

        Returns:
            The features [T,NK,...], each shot's class from 0 to N − 1 [NK], and the mask [T,NK].
        """
        _, ways, shots = self.mask.shape
        targets = torch.arange(ways * shots, device=self.mask.device) // max(shots, 1)
        return self.features.flatten(1, 2), targets, self.mask.flatten(1)

    def one_hot(self) -> Tensor:
        """Encode the class of each shot, in the order of `flat`.

        Returns:
            One-hot labels [T,NK,N], which are all zero for padding.
        """
        features, targets, mask = self.flat()
        own = targets[:, None] == torch.arange(self.ways, device=mask.device)
        return (own & mask[..., None]).to(features.dtype)


class Views(Protocol):
    """A training step's images, as `Method.encode` takes them. They are made on demand."""

    def drawn(self) -> tuple[Tensor, Tensor]:
        """Return the shots [T,N,K,C,H,W] and the queries [T,Q,C,H,W]."""

    def again(self) -> Tensor:
        """Return the queries [T,Q,C,H,W], augmented anew."""

    def encode(self, images: Tensor) -> Tensor:
        """Turn images [B,C,H,W] into features [B,...]."""


@dataclass(frozen=True)
class Batch:
    """What `Method.loss` is given for one training step: T tasks, as features.

    A plain mini-batch is one task whose queries are the images, and whose support set is empty.
    """

    objective: str
    """Which of the method's `stages` is being trained."""
    support: Support
    """The tasks' labelled shots."""
    query: Tensor
    """The queries' features [T,Q,...]."""
    labels: Tensor
    """The queries' labels [T,Q], among all training classes."""
    draw: Draw | None = None
    """Which of the stage's images these are."""
    views: Views | None = field(default=None, repr=False)
    """The source of `images`, `support_images` and `another_view`."""

    @property
    def images(self) -> Tensor:
        """The queries' images [T,Q,C,H,W], as the backbone saw them."""
        return self._views.drawn()[1]

    @property
    def support_images(self) -> Tensor:
        """The shots' images [T,N,K,C,H,W], as the backbone saw them."""
        return self._views.drawn()[0]

    def another_view(self) -> Tensor:
        """Augment the queries again, as for a contrastive loss.

        Returns:
            Their images [T,Q,C,H,W], under another draw of the stage's augmentation.
        """
        return self._views.again()

    def encode(self, images: Tensor) -> Tensor:
        """Pass further images through the method's `encode`, at the run's precision.

        Args:
            images: Normalised images [...,C,H,W].

        Returns:
            Their features [...,D].
        """
        features = self._views.encode(images.flatten(0, -4))
        return features.view(*images.shape[:-3], *features.shape[1:])

    @property
    def _views(self) -> Views:
        if self.views is None:
            raise ValueError("this batch was made from features, and has no images")
        return self.views

    @property
    def targets(self) -> Tensor:
        """Each query's class within its task [T,Q]: from 0 to N − 1, or -1 if it is of none."""
        found, place = (self.labels[:, :, None] == self.support.classes[:, None]).max(2)
        return torch.where(found, place, -1)


@dataclass(frozen=True)
class ClassCounts:
    """How many classes a method is trained on. Labels count the seen ones first."""

    seen: int
    """Seen (base) classes, which have many training images."""
    novel: int = 0
    """Unseen classes whose few shots join the training set, as in GCR."""
    names: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Their readable names. A saved model is opened without them, so keep what you need."""

    @property
    def total(self) -> int:
        """The number of seen and novel classes together."""
        return self.seen + self.novel


Examples = Callable[[int | None], tuple[Tensor, Tensor]]
"""A function that encodes training images, which `Method.begin` and `Method.prepare` are given.

`examples(100)` takes at most 100 images of each class, and `examples(None)` takes all. It returns
their features [M,...] and their labels [M].
"""
