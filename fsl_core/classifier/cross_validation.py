"""Cross-validation of a method that needs no training, on features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.split import Indices, rank_in_class
from fsl_core.evaluation.fold import Fold, Labelled, seen_scores
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.model.parts import Architecture, fit_method

FOLDS = 5
FEWEST_TO_SPARE = 5
"""With fewer classes, a method fitted without two of them is too unlike the final one."""
MAX_OLD_QUERIES = 1000
MAX_VALIDATED, MAX_VALIDATED_IN_CLASS = 10_000, 1000

Prepare = Callable[[Labelled], Method]
"""Fits a method to classes labelled from 0."""


def make_fitter(architecture: Architecture, backbone: Backbone) -> Prepare:
    """Make the function that fits an architecture's method on a loaded backbone."""
    return lambda data: fit_method(architecture.method, backbone, data.features, data.labels)


def sample_data(data: Labelled) -> Labelled:
    """Take as much of large data as is worth making folds of."""
    order = np.random.default_rng(0).permutation(len(data.labels))
    ranks = rank_in_class(data.labels[order])
    most = np.sort(ranks)[MAX_VALIDATED] if len(ranks) > MAX_VALIDATED else len(ranks)
    return data.take(np.sort(order[ranks < np.clip(most, 2, MAX_VALIDATED_IN_CLASS)]))


@dataclass(frozen=True)
class CrossValidation:
    """Deals labelled features into folds. A group of images is never split."""

    data: Labelled

    @cached_property
    def n_classes(self) -> int:
        return int(self.data.labels.max()) + 1

    @property
    def spares_classes(self) -> bool:
        return self.n_classes >= FEWEST_TO_SPARE

    def folds(self, prepare: Prepare) -> Iterator[Fold]:
        """Each holds out a fifth of the classes, and a fifth of the others' images."""
        labels, random = self.data.labels, np.random.default_rng(0)
        if not self.spares_classes:
            for held in self.held_out(2):
                method, unused = _restrict(prepare(self._where(~held)), self._where(held))
                yield Fold(method, unused, unused, pretend=True)
            return
        order, count = random.permutation(self.n_classes), max(self.n_classes // FOLDS, 2)
        for fold, held in enumerate(self.held_out(FOLDS)):
            spared = np.isin(np.arange(self.n_classes), np.roll(order, -fold * count)[:count])
            kept = replace(self.data, labels=((~spared).cumsum() - 1)[labels])
            old = random.permutation(np.flatnonzero(held & ~spared[labels]))[:MAX_OLD_QUERIES]
            method = prepare(kept.take(np.flatnonzero(~held & ~spared[labels])))
            new = np.flatnonzero(spared[labels])
            method, asked = _restrict(method, self.data.take(np.concatenate([new, old])))
            seen = Labelled(asked.features[len(new) :], kept.labels[old]) if len(old) else None
            yield Fold(method, asked.take(np.arange(len(new))), seen)

    def held_out_scores(self, prepare: Prepare, folds: int = FOLDS) -> tuple[Indices, Tensor]:
        """Images [M], and their scores [M,C], each by a method that was fitted without it."""
        masks = self.held_out(folds)
        scores = [seen_scores(prepare(self._where(~m)), self._where(m).features) for m in masks]
        return np.concatenate([np.flatnonzero(mask) for mask in masks]), torch.cat(scores)

    def held_out(self, folds: int) -> list[np.ndarray]:
        """A mask [M] for each fold, of whole groups. Every class keeps an image outside each."""
        labels, given = self.data.labels, self.data.groups
        groups = np.unique(range(len(labels)) if given is None else given, return_inverse=True)[1]
        order = np.random.default_rng(0).permutation(len(labels))
        sizes, owner = np.bincount(groups), np.empty(groups.max() + 1, np.int64)
        owner[groups[order]] = labels[order]  # one picture may be under two labels
        dealt = np.random.default_rng(0).permutation(len(sizes))
        dealt = dealt[np.argsort(-sizes[dealt], kind="stable")]
        fold = np.empty_like(owner)
        fold[dealt] = (rank_in_class(owner[dealt]) + owner[dealt]) % folds
        fold = fold[groups]
        spread = np.bincount(np.unique([labels, fold], axis=1)[0])
        fold[spread[labels] < 2] = -1
        if (fold < 0).all() and self.data.groups is not None:
            return CrossValidation(replace(self.data, groups=None)).held_out(folds)
        return [fold == each for each in np.unique(fold[fold >= 0])]

    def _where(self, mask: np.ndarray) -> Labelled:
        return self.data.take(np.flatnonzero(mask))


def _restrict(candidate: Any, data: Labelled) -> tuple[Method, Labelled]:
    """Have a candidate do once what it would do for an image in each of a fold's many tasks."""
    method, features = candidate.restrict(data.features)
    return method, replace(data, features=features)
