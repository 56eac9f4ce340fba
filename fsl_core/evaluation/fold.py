"""One fold of a validation: adding held-out classes, whose answers are known."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fsl_core.data.split import Indices
from fsl_core.episodes.sampler import PADDING, Draw
from fsl_core.evaluation.scored import Scored
from fsl_core.evaluation.scorer import Scorer
from fsl_core.interfaces.method import Method
from fsl_core.model.calibration import ShotCalibration, default_favour
from fsl_core.model.classifier import blank_support, queries_at_once
from fsl_core.runtime import Runtime

WAYS, QUERIES = 5, 5
SHOTS = (1, 1, 2, 3, 3, 5, 10, 20)
"""Each class of a task draws its image count from these."""
Task = tuple[Indices, list[Indices], Indices]
"""Its classes [N], each one's shots, and its queries."""


@dataclass(frozen=True)
class Labelled:
    features: Tensor
    """[M,...]"""
    labels: Indices
    groups: Indices | None = None
    """[M]: images with one number are too alike to test each other."""

    def take(self, index: Indices) -> "Labelled":
        groups = None if self.groups is None else self.groups[index]
        return Labelled(self.features[torch.from_numpy(index)], self.labels[index], groups)


@dataclass(frozen=True)
class Trials:
    """R queries of tasks with N new classes. The old classes are summed up, as they may be many."""

    scores: Tensor
    """[R,N]"""
    shots: Tensor
    """[R,N]"""
    targets: Tensor
    """[R] among the N, or N for a query of an old class."""
    old_total: Tensor
    """[R]: the log-sum-exp of the old classes' logits."""
    old_best: Tensor
    """[R]: the highest of them."""
    old_right: Tensor
    """[R]: whether that is the query's class."""
    n_old: int

    @classmethod
    def of(cls, scored: Scored, seen_scale: float = 1.0, hides_new: bool = False) -> Self:
        """Sum up scored tasks. With `hides_new`, a task's classes are taken out of the old ones."""
        assert scored.tasks is not None
        scores, labels, n_seen = scored.unseen.cpu(), scored.labels.cpu(), scored.n_seen
        old = scored.seen.dense().cpu() * seen_scale if scored.seen else scores[..., :1] - torch.inf
        if hides_new:
            old.scatter_(
                2, torch.from_numpy(scored.tasks.classes)[:, None].expand_as(scores), -torch.inf
            )
        shots = torch.from_numpy((scored.tasks.support != PADDING).sum(2))[:, None].expand_as(
            scores
        )
        ways, (best, places) = scores.shape[2], old.max(2)
        targets, is_right = torch.where(labels < n_seen, ways, labels - n_seen), places == labels
        parts = (
            each.flatten(0, 1)
            for each in (scores, shots, targets, old.logsumexp(2), best, is_right)
        )
        return cls(*parts, n_seen - ways * hides_new)  # type: ignore[call-arg,arg-type]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Parts must have the same numbers of classes."""
        columns = zip(*(list(vars(part).values())[:-1] for part in parts), strict=True)
        scores, shots, targets, total, best, right = (torch.cat(each).cpu() for each in columns)
        return cls(scores, shots, targets, total, best, right, parts[0].n_old)

    def accuracies(self, calibration: ShotCalibration) -> tuple[float, float, float]:
        """Percentages: old classes before adding, old classes after, and new classes."""
        ways, (scale, bias) = self.scores.shape[1], calibration.at(self.shots)
        favour = math.log(default_favour(self.n_old, ways))
        best, places = (self.scores * scale + bias + favour).max(1)
        is_old, says_old = self.targets == ways, self.old_best >= best
        before, after, new = (
            100 * float(right.float().mean())
            for right in (
                self.old_right[is_old],
                (self.old_right & says_old)[is_old],
                ((places == self.targets) & ~says_old)[~is_old],
            )
        )
        return before, after, new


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

    def with_old(
        self, tasks: int, seen_scale: float, shots: Sequence[int] = SHOTS
    ) -> Iterator[Trials]:
        """Score tasks that have as many queries of old classes as of new ones."""
        assert self.old
        n_seen, random = self.method.counts.seen, np.random.default_rng(0)
        ways = min(WAYS, n_seen // 2) if self.pretend else WAYS
        drawn = []
        for classes, support, query in self._draw(tasks, ways, shots, random):
            hidden = classes if self.pretend else classes[:0]
            if len(others := np.flatnonzero((self.old.labels[:, None] != hidden).all(1))):
                old = len(self.new.labels) + random.choice(others, len(query))
                drawn.append((classes, support, np.concatenate([query, old])))
        jointly = type(self.method).score_all is not Method.score_all
        for scored in self._joint_scorer.score(_stack(drawn), jointly=jointly):
            yield Trials.of(scored, seen_scale, self.pretend)

    def alone(self, tasks: int) -> Iterator[Trials]:
        """Score tasks of new classes only."""
        drawn = self._draw(tasks, WAYS, SHOTS, np.random.default_rng(0))
        draws = _stack([task for task in drawn if len(task[0]) > 1])
        return map(Trials.of, self._make_scorer(self.new.features, self.new.labels).score(draws))

    @cached_property
    def _joint_scorer(self) -> Scorer:
        assert self.old
        labels = np.concatenate([self.new.labels, self.new.labels.max() + 1 + self.old.labels])
        return self._make_scorer(torch.cat([self.new.features, self.old.features]), labels)

    def _make_scorer(self, features: Tensor, labels: Indices) -> Scorer:
        runtime, n_new = Runtime(features.device), int(self.new.labels.max()) + 1
        return Scorer(self.method, runtime, lambda i: features[runtime.tensor(i)], labels, n_new)

    def _draw(
        self, tasks: int, ways: int, shots: Sequence[int], random: np.random.Generator
    ) -> Iterator[Task]:
        own = members(self.new.labels)
        usable = np.flatnonzero(np.bincount(self.new.labels) > min(shots))
        for _ in range(tasks if len(usable) and ways else 0):
            classes, support, queries = random.permutation(usable)[:ways], [], []
            for label in classes:
                images = random.permutation(own[label])
                count = min(shots[int(random.integers(len(shots)))], len(images) - 1)
                given, asked = self._separate(images, count)
                support.append(given)
                queries.append(asked[:QUERIES])
            yield classes, support, np.concatenate(queries)

    def _separate(self, images: Indices, count: int) -> tuple[Indices, Indices]:
        """Take up to `count` shots of a class's `images`, and queries of none of their groups."""
        groups = images if self.new.groups is None else self.new.groups[images]
        if not len(others := np.flatnonzero(groups != groups[-1])):
            return images[:count], images[count:]
        is_taken = (groups[:, None] == groups[others[:count]]).any(1)
        return images[others[:count]], images[~is_taken]


def _stack(tasks: list[Task]) -> list[Draw]:
    """Pad tasks into one draw, with those of equal length together, to be scored in batches."""
    if not tasks:
        return []
    classes, support, query = zip(*sorted(tasks, key=lambda task: len(task[2])), strict=True)
    shots = _pad([each for task in support for each in task])
    return [Draw(np.stack(classes), shots.reshape(len(tasks), -1, shots.shape[1]), _pad(query))]


def members(labels: Indices) -> list[Indices]:
    """List the images of each class."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _pad(rows: Sequence[Indices]) -> Indices:
    return pad_sequence([*map(torch.from_numpy, rows)], True, PADDING).numpy()


@torch.no_grad()
def seen_scores(method: Method, features: Tensor) -> Tensor:
    """[M,...] → [M,S] on the CPU, as a model with no added classes scores them."""
    score, n_seen = (
        partial(method.score_all, method.adapt(blank_support(method))),
        method.counts.seen,
    )
    pieces = features.split(queries_at_once(features, n_seen))
    return torch.cat([score(piece[None])[0, :, :n_seen].cpu() for piece in pieces])
