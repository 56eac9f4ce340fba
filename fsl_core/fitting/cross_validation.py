"""Cross-validation of a method that needs no training, on features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.split import Indices, rank_in_class
from fsl_core.fitting.fold import Fold, Labelled, seen_scores
from fsl_core.methods.method import Method

FOLDS = 5
FEWEST_TO_SPARE = 5
"""With fewer classes, a method fitted without two of them is too unlike the final one."""
MOST_OLD_QUERIES = 1000

Prepare = Callable[[Labelled], Method]
"""Fits a method to classes labelled from 0."""


@dataclass(frozen=True)
class CrossValidation:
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
            for held in self._held_out(2):
                method, unused = prepare(self._where(~held)), self._where(held)
                yield Fold(method, unused, unused, pretend=True)
            return
        order, count = random.permutation(self.n_classes), max(self.n_classes // FOLDS, 2)
        for fold, held in enumerate(self._held_out(FOLDS)):
            spared = np.isin(np.arange(self.n_classes), np.roll(order, -fold * count)[:count])
            kept = Labelled(self.data.features, ((~spared).cumsum() - 1)[labels])
            old = random.permutation(np.flatnonzero(held & ~spared[labels]))[:MOST_OLD_QUERIES]
            method = prepare(kept.take(np.flatnonzero(~held & ~spared[labels])))
            yield Fold(method, self._where(spared[labels]), kept.take(old) if len(old) else None)

    def held_out_scores(self, prepare: Prepare) -> tuple[Indices, Tensor, Tensor]:
        """Images [M], each one's score for its own class [M], and whether that was best [M].

        Each is scored among all classes, by a method that was fitted without it.
        """
        images, own, right = [], [], []
        for held in self._held_out(FOLDS):
            unused = self._where(held)
            scores = seen_scores(prepare(self._where(~held)), unused.features)
            labels = torch.from_numpy(unused.labels)
            images.append(np.flatnonzero(held))
            own.append(scores.gather(1, labels[:, None])[:, 0])
            right.append(scores.argmax(1) == labels)
        return np.concatenate(images), torch.cat(own), torch.cat(right)

    def _held_out(self, folds: int) -> list[np.ndarray]:
        """A mask [M] for each fold. A class's only image is in none."""
        labels = self.data.labels
        order = np.random.default_rng(0).permutation(len(labels))
        fold = np.empty_like(labels)
        fold[order] = (rank_in_class(labels[order]) + labels[order]) % folds
        fold[np.bincount(labels)[labels] < 2] = -1
        return [fold == each for each in np.unique(fold[fold >= 0])]

    def _where(self, mask: np.ndarray) -> Labelled:
        return self.data.take(np.flatnonzero(mask))
