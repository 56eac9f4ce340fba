"""One fold of a validation: adding held-out classes, whose answers are known."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fsl_core.data.split import Indices
from fsl_core.methods.method import Method
from fsl_core.methods.task import Support
from fsl_core.model.classifier import blank_support, queries_at_once, uneven_support
from fsl_core.model.scaling import ShotScaling, default_favour

WAYS, QUERIES = 5, 5
SHOTS = (1, 1, 2, 3, 3, 5, 10, 20)
"""Each class of a task draws its image count from these."""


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
    def join(cls, parts: Sequence[Self]) -> Self:
        """Parts must have the same numbers of classes."""
        columns = zip(*(list(vars(part).values())[:-1] for part in parts), strict=True)
        scores, shots, targets, total, best, right = (torch.cat(each).cpu() for each in columns)
        return cls(scores, shots, targets, total, best, right, parts[0].n_old)

    def accuracies(self, scaling: ShotScaling) -> tuple[float, float, float]:
        """Percentages: old classes before adding, old classes after, and new classes."""
        ways, (scale, bias) = self.scores.shape[1], scaling.at(self.shots)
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
        """Tasks with as many queries of old classes as of new ones."""
        assert self.old
        n_seen, random = self.method.counts.seen, np.random.default_rng(0)
        ways = min(WAYS, n_seen // 2) if self.pretend else WAYS
        drawn = []
        for classes, support, query in self._draw(tasks, ways, shots, random):
            hidden = classes if self.pretend else classes[:0]
            if len(others := np.flatnonzero((self.old.labels[:, None] != hidden).all(1))):
                old = self.old.take(random.choice(others, len(query.labels)))
                drawn.append((classes, hidden, support, query, old))
        asked = [(s, torch.cat([query.features, old.features])) for _, _, s, query, old in drawn]
        for task, scores in zip(drawn, self._scores(asked, True), strict=True):
            classes, hidden, support, query, old = task
            logits = scores[:, :n_seen] * seen_scale
            logits[:, hidden] = -torch.inf
            best, places = logits.max(1)
            truth = np.concatenate([np.full(len(query.labels), -1), old.labels])
            targets = np.concatenate([query.labels, np.full(len(old.labels), len(classes))])
            yield Trials(
                scores[:, n_seen:],
                _counts(support, len(scores)),
                torch.from_numpy(targets),
                logits.logsumexp(1),
                best,
                places == torch.from_numpy(truth),
                n_seen - len(hidden),
            )

    def alone(self, tasks: int) -> Iterator[Trials]:
        """Tasks of new classes only."""
        every = self._draw(tasks, WAYS, SHOTS, np.random.default_rng(0))
        drawn = [(support, query) for classes, support, query in every if len(classes) > 1]
        found = self._scores([(support, query.features) for support, query in drawn], False)
        for (support, query), scores in zip(drawn, found, strict=True):
            none, targets = torch.full([len(scores)], -torch.inf), torch.tensor(query.labels)
            yield Trials(scores, _counts(support, len(scores)), targets, none, none, none > 0, 0)

    def _draw(
        self, tasks: int, ways: int, shots: Sequence[int], random: np.random.Generator
    ) -> Iterator[tuple[Indices, list[Tensor], Labelled]]:
        """Each task's classes [N], their shots, and queries labelled by place among the N."""
        own = members(self.new.labels)
        usable = np.flatnonzero(np.bincount(self.new.labels) > min(shots))
        for _ in range(tasks if len(usable) and ways else 0):
            classes, support, queries = random.permutation(usable)[:ways], [], []
            for label in classes:
                images = random.permutation(own[label])
                count = min(shots[int(random.integers(len(shots)))], len(images) - 1)
                given, asked = self.apart(images, count)
                support.append(self.new.features[torch.from_numpy(given)])
                queries.append(asked[:QUERIES])
            places = np.repeat(np.arange(len(classes)), [len(each) for each in queries])
            yield (
                classes,
                support,
                Labelled(self.new.take(np.concatenate(queries)).features, places),
            )

    def apart(self, images: Indices, count: int) -> tuple[Indices, Indices]:
        """Up to `count` shots of a class's `images`, and queries that share no group with them."""
        groups = images if self.new.groups is None else self.new.groups[images]
        if not len(others := np.flatnonzero(groups != groups[-1])):
            return images[:count], images[count:]
        taken = set(groups[others[:count]].tolist())
        return images[others[:count]], images[[group not in taken for group in groups.tolist()]]

    def _scores(
        self, tasks: list[tuple[list[Tensor], Tensor]], with_seen: bool
    ) -> Iterator[Tensor]:
        """For each task's shots and queries, [Q,S+N] or [Q,N] on the CPU. They go in batches."""
        if not tasks:
            return
        method, (shots, queries) = self.method, tasks[0]
        room = queries_at_once(queries, method.counts.seen * with_seen + len(shots))
        together = method.tags.cacheable and not method.tags.transductive
        step = max(room // (2 * WAYS * QUERIES), 1) if together else 1
        for start in range(0, len(tasks), step):
            batch = tasks[start : start + step]
            scores = self._score(batch, method.score_all if with_seen else method.score, room)
            yield from (each[: len(asked)] for each, (_, asked) in zip(scores, batch, strict=True))

    @torch.no_grad()
    def _score(
        self, tasks: list[tuple[list[Tensor], Tensor]], score: Callable[..., Tensor], room: int
    ) -> Tensor:
        one = uneven_support([each for shots, _ in tasks for each in shots])
        parts = (
            part[0].unflatten(0, (len(tasks), -1)) for part in (one.features, one.mask, one.classes)
        )
        state = self.method.adapt(Support(*parts))
        queries = pad_sequence([each for _, each in tasks], batch_first=True)
        return torch.cat([score(state, piece).cpu() for piece in queries.split(room, 1)], 1)


@torch.no_grad()
def seen_scores(method: Method, features: Tensor) -> Tensor:
    """[M,...] → [M,S] on the CPU, as a model with no added classes scores them."""
    score, n_seen = (
        partial(method.score_all, method.adapt(blank_support(method))),
        method.counts.seen,
    )
    pieces = features.split(queries_at_once(features, n_seen))
    return torch.cat([score(piece[None])[0, :, :n_seen].cpu() for piece in pieces])


def members(labels: Indices) -> list[Indices]:
    """The images of each class."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _counts(shots: list[Tensor], queries: int) -> Tensor:
    """[Q,N]"""
    return torch.tensor([len(each) for each in shots]).expand(queries, -1)
