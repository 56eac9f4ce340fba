"""One fold of a validation: adding held-out classes, whose answers are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.split import Indices
from fsl_core.episodes.sampler import PADDING, Draw
from fsl_core.evaluation.scored import Scored
from fsl_core.evaluation.scorer import Scorer
from fsl_core.interfaces.method import Method
from fsl_core.model.classifier import make_blank_support, queries_at_once
from fsl_core.runtime import Runtime

WAYS, QUERIES = 5, 5
SHOTS = (1, 1, 2, 3, 3, 5, 10, 20)
"""Each class of a task draws its image count from these."""
Task = tuple[Indices, list[list[int]], list[int]]
"""Its classes [N], each one's shots, and its queries."""


@dataclass(frozen=True)
class Labelled:
    """The features of M images, and their classes."""

    features: Tensor
    """[M,...]"""
    labels: Indices
    names: tuple[str, ...] = ()
    """The classes' readable names."""

    def take(self, index: Indices) -> "Labelled":
        return Labelled(self.features[torch.from_numpy(index)], self.labels[index], self.names)


@dataclass(frozen=True)
class Trials:
    """R queries of tasks with N new classes. The old classes are summed up, as they may be many."""

    n_old: int
    scores: Tensor
    """[R,N]"""
    shots: Tensor
    """[R,N]"""
    targets: Tensor
    """[R] among the N, or N for a query of an old class."""
    old_total: Tensor
    """[R]: the log-sum-exp of the old classes' logits."""

    @classmethod
    def of(cls, scored: Scored, seen_scale: float = 1.0, hides_new: bool = False) -> Self:
        """Sum up scored tasks. With `hides_new`, a task's classes are taken out of the old ones."""
        assert scored.tasks is not None
        scores, labels, n_seen = scored.unseen.cpu(), scored.labels.cpu(), scored.n_seen
        old = scored.seen.dense().cpu() * seen_scale if scored.seen else scores[..., :1] - torch.inf
        classes, ways = torch.from_numpy(scored.tasks.classes)[:, None], scores.shape[2]
        if hides_new:
            old.scatter_(2, classes.expand_as(scores), -torch.inf)
        shots = torch.from_numpy((scored.tasks.support != PADDING).sum(2))[:, None]
        targets = torch.where(labels < n_seen, ways, labels - n_seen)
        parts = scores, shots.expand_as(scores), targets, old.logsumexp(2)
        return cls(n_seen - ways if hides_new else n_seen, *(each.flatten(0, 1) for each in parts))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join trials that have the same numbers of classes."""
        _, *columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(parts[0].n_old, *map(torch.cat, columns))


@dataclass(frozen=True)
class Fold:
    """A method, and features that it was not fitted on."""

    method: Method
    new: Labelled
    """Classes to add."""
    old: Labelled | None
    """Images of its seen classes, if it has a classifier for them."""
    pretend: bool = False
    """`new` has seen classes too, for want of others. A task hides the ones that it adds."""

    @cached_property
    def old_scores(self) -> Tensor:
        """[M,S] for `old`."""
        assert self.old
        return seen_scores(self.method, self.old.features)

    def with_old(self, tasks: int, seen_scale: float) -> Iterator[Trials]:
        """Score tasks that have as many queries of old classes as of new ones."""
        assert self.old
        n_seen, random = self.method.counts.seen, np.random.default_rng(0)
        ways = min(WAYS, n_seen // 2) if self.pretend else WAYS
        drawn, every = [], np.arange(len(self.old.labels))
        for classes, support, query in self._draw(tasks, ways, random):
            others = every[~np.isin(self.old.labels, classes)] if self.pretend else every
            if len(others):
                old = len(self.new.labels) + others[random.integers(len(others), size=len(query))]
                drawn.append((classes, support, query + old.tolist()))
        jointly = type(self.method).score_all is not Method.score_all
        for scored in self._joint_scorer.score(_stack(drawn), jointly=jointly):
            yield Trials.of(scored, seen_scale, self.pretend)

    def alone(self, tasks: int) -> Iterator[Trials]:
        """Score tasks of new classes only."""
        drawn = self._draw(tasks, WAYS, np.random.default_rng(0))
        draws = _stack([task for task in drawn if len(task[0]) > 1])
        return map(Trials.of, self._make_scorer(self.new.features, self.new.labels).score(draws))

    @cached_property
    def _joint_scorer(self) -> Scorer:
        assert self.old
        labels = np.concatenate([self.new.labels, self.new.labels.max() + 1 + self.old.labels])
        return self._make_scorer(torch.cat([self.new.features, self.old.features]), labels)

    def _make_scorer(self, features: Tensor, labels: Indices) -> Scorer:
        """Make a scorer that probes nothing, since the run's evaluation does."""
        runtime, n_new = Runtime(features.device), int(self.new.labels.max()) + 1

        def look_up(index: Indices) -> Tensor:
            return features.index_select(0, runtime.tensor(index))

        return Scorer(
            self.method, runtime, look_up, labels, n_new, self.new.names, needs_probe=False
        )

    def _draw(self, tasks: int, ways: int, random: np.random.Generator) -> Iterator[Task]:
        counts = np.bincount(self.new.labels)
        own = np.split(np.argsort(self.new.labels, kind="stable"), counts.cumsum()[:-1])
        usable = np.flatnonzero(counts > min(SHOTS))
        for _ in range(tasks if len(usable) and ways else 0):
            classes, support = random.permutation(usable)[:ways], []
            queries: list[int] = []
            for label in classes:
                images = random.permutation(own[label]).tolist()
                count = min(SHOTS[int(random.integers(len(SHOTS)))], len(images) - 1)
                support.append(images[:count])
                queries += images[count : count + QUERIES]
            yield classes, support, queries


def _stack(tasks: list[Task]) -> list[Draw]:
    """Pad tasks into one draw, with those of equal length together, to be scored in batches."""
    if not tasks:
        return []
    classes, support, query = zip(*sorted(tasks, key=lambda task: len(task[2])), strict=True)
    shots = _pad([each for task in support for each in task])
    return [Draw(np.stack(classes), shots.reshape(len(tasks), -1, shots.shape[1]), _pad(query))]


def _pad(rows: Sequence[list[int]]) -> Indices:
    return np.array([*zip_longest(*rows, fillvalue=PADDING)]).T.copy()


@torch.no_grad()
def seen_scores(method: Method, features: Tensor) -> Tensor:
    """[M,...] → [M,S] on the CPU, as a model with no added classes scores them."""
    blank = make_blank_support(method, features.new_zeros(features.shape[1:]))
    state, n_seen = method.adapt(blank), method.counts.seen
    pieces = features.split(queries_at_once(features, n_seen))
    scores = (method.score_all(state, piece[None])[0, :, :n_seen] for piece in pieces)
    return torch.cat([each.cpu() for each in scores])
