"""Fitting a head on grouped features, and scoring photos that it wasn't fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.split import Indices, rank_in_class
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.forecast import Trials
from fsl_core.model.names import find_names
from fsl_core.model.parts import Architecture, ModelParts

HEAD, NAMED_HEAD = "whitened_means", "blend"
"""The method of every model that is fitted on its gallery, without and with its classes' names."""
BURST_CORRELATION = 0.7
"""How much of a photo's difference from its class it is taken to share with its group."""
MAX_SAMPLED, MAX_SAMPLED_IN_CLASS = 20_000, 1000
MANY_PHOTOS = 2000
"""Beyond so many, five folds stand in for ten."""
MAX_RIVALS, MAX_SCORES = 20, 2**22


@dataclass(frozen=True)
class Grouped:
    """The features of M photos, with their classes and their groups."""

    features: Tensor
    labels: Indices
    groups: Indices
    """[M]: photos with one number are too alike to test each other."""

    def where(self, mask: np.ndarray) -> Self:
        features = self.features[torch.from_numpy(np.flatnonzero(mask))]
        return type(self)(features, self.labels[mask], self.groups[mask])

    def count_mates(self) -> Indices:
        """[M]: how many photos of its class each one's group has."""
        pairs = self.labels * (self.groups.max(initial=0) + 1) + self.groups
        _, inverse, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        return np.asarray(counts[inverse])

    def weigh(self) -> np.ndarray:
        """[M]: the share of an independent photo that each is worth (Kish's design effect)."""
        effects = np.bincount(self.labels, 1 + BURST_CORRELATION * (self.count_mates() - 1))
        return np.asarray(np.bincount(self.labels)[self.labels] / effects[self.labels])


@dataclass(frozen=True)
class Head:
    """A method that was fitted on some of C classes."""

    method: Method
    classes: Indices
    """Those that it has, among the C."""
    sizes: np.ndarray
    """[C]: how many independent photos each class's were worth."""

    @torch.no_grad()
    def score(self, features: Tensor) -> Iterator[Tensor]:
        """[M,D] → chunks of scores [m,C] on the CPU, with -inf for a class that it lacks."""
        for chunk in features.split(max(MAX_SCORES // len(self.sizes), 1)):
            scores = torch.full((len(chunk), len(self.sizes)), -torch.inf)
            scores[:, self.classes] = self.method.score_seen(None, chunk[None])[0].float().cpu()
            yield scores

    def test(self, data: Grouped, mask: np.ndarray) -> Trials:
        """Score the photos in `mask` [M] whose class it has."""
        rows = np.flatnonzero(mask := mask & (self.sizes[data.labels] > 0))
        held, found = data.where(mask), []
        own = torch.from_numpy(held.labels)[:, None]
        for scores in self.score(held.features):
            labels, own = own[: len(scores)], own[len(scores) :]
            ranked = scores.scatter(1, labels, torch.inf).topk(min(1 + MAX_RIVALS, len(self.sizes)))
            found.append((ranked.indices.numpy(), scores.gather(1, ranked.indices).numpy()))
        classes, values = map(np.concatenate, zip(*found, strict=True))
        return Trials(rows, classes, values, held.count_mates(), self.sizes[held.labels])


@dataclass(frozen=True)
class Fitter:
    """Fits heads for C classes on one loaded backbone."""

    architecture: Architecture
    backbone: Backbone
    n_classes: int
    text: Tensor | None = None
    """The features of the classes' names [C,D], if the head reads them."""

    @classmethod
    def of(cls, model: ModelParts, classes: Sequence[str]) -> Self:
        """Make a fitter of a model's `classes`. A method that is no head gives way to `HEAD`."""
        architecture, backbone = model.architecture, model.method.backbone
        if architecture.method.name == NAMED_HEAD:
            _, text = find_names(model.examples, classes, backbone.dim)
            return cls(architecture, backbone, len(classes), text)
        if architecture.method.name != HEAD:
            architecture = architecture.with_method(HEAD)
        return cls(architecture, backbone, len(classes))

    @torch.no_grad()
    def fit(self, data: Grouped, sizes: np.ndarray | None = None) -> Head:
        """Fit a head on the classes that have photos or names. By default, sizes go by groups."""
        if sizes is None:
            sizes = np.bincount(data.labels, data.weigh(), self.n_classes)
        classes = np.unique(data.labels) if self.text is None else np.arange(self.n_classes)
        labels, device = np.searchsorted(classes, data.labels), data.features.device
        method: Any = self.architecture.method.build(self.backbone, ClassCounts(len(classes)))
        if self.text is not None:
            method.seen_text = self.text.clone()
        method.to(device).eval().fit(
            data.features,
            torch.from_numpy(labels).to(device),
            torch.from_numpy(sizes[classes]).float().to(device),
        )
        return Head(method, classes, sizes)

    def cross_validate(self, data: Grouped) -> list[Trials]:
        """Score each fold by a head of the other folds. A class of one group is never scored."""
        found = (head.test(data, mask) for head, mask in self.fit_folds(data))
        return [each for each in found if len(each.rows)]

    def fit_folds(self, data: Grouped) -> Iterator[tuple[Head, np.ndarray]]:
        """Yield a head for each fold, with the mask [M] of the photos that it wasn't fitted on."""
        for mask in deal_folds(data, 5 if len(data.labels) > MANY_PHOTOS else 10):
            if not mask.all():
                yield self.fit(data.where(~mask)), mask


def deal_folds(data: Grouped, count: int) -> list[np.ndarray]:
    """Deal whole groups in turn, class by class, and return a mask [M] for each fold."""
    has_others = data.count_mates() < np.bincount(data.labels)[data.labels]
    groups = data.groups[has_others][np.argsort(data.labels[has_others], kind="stable")]
    dealt = groups[np.sort(np.unique(groups, return_index=True)[1])]
    return [np.isin(data.groups, dealt[fold::count]) for fold in range(min(count, len(dealt)))]


def sample_rows(
    labels: Indices, most: int = MAX_SAMPLED, cap: int = MAX_SAMPLED_IN_CLASS
) -> Indices:
    """Choose at most `most` photos, or one of each class. The largest classes lose their last."""
    ranks = rank_in_class(labels)
    fitting = np.sort(ranks)[most] if len(ranks) > most else cap
    return np.flatnonzero(ranks < np.clip(fitting, 1, cap))


def ungroup(data: Grouped) -> Grouped:
    """Make each photo a group of its own."""
    return replace(data, groups=np.arange(len(data.labels)))
