"""A chunk of scored tasks: what metrics and evaluator hooks see."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from fsl_core.episodes.sampler import Draw
from fsl_core.evaluation import reductions
from fsl_core.evaluation.seen_scores import SeenScores

UNKNOWN = -1
"""The label of a query that is of none of its task's classes."""


@dataclass
class Scored:
    """Scores and labels of T tasks with Q queries each. Seen classes come first."""

    unseen: Tensor
    """[T,Q,N]"""
    seen: SeenScores | None
    labels: Tensor
    """[T,Q], below S+N, or -1 for a query of none of the classes."""
    tasks: Draw | None = None
    """Which classes and images these were. Image indices count the unseen split, then the seen."""
    diagnostics: dict[str, Tensor] = field(default_factory=dict)
    bias: float = 0.0
    """Calibration, subtracted from the seen scores. `calibrated` changes it."""
    unknown_scores: Tensor | None = None
    """[T,Q], from a method that has `score_unknown`."""

    @classmethod
    def of(cls, scores: Tensor, labels: Tensor, n_seen: int) -> Self:
        """Wrap the scores of all classes together.

        Args:
            scores: [T,Q,S+N], with the seen classes first.
            labels: [T,Q] among those classes.
            n_seen: S.

        Returns:
            The scored tasks.
        """
        seen = SeenScores(scores[..., :n_seen]) if n_seen else None
        return cls(scores[..., n_seen:], seen, labels)

    def calibrated(self, bias: float) -> Self:
        """Shift the seen classes' scores.

        Args:
            bias: What is taken off them.

        Returns:
            A copy with that bias.
        """
        other = copy.copy(self)
        other.bias = bias
        vars(other).pop("rank", None)
        return other

    @property
    def n_seen(self) -> int:
        """S, the number of seen classes that compete. It is 0 in plain few-shot tasks."""
        return self.seen.classes if self.seen else 0

    @property
    def scores(self) -> Tensor:
        """[T,Q,S+N]. This is large: prefer the summaries below."""
        if self.seen is None:
            return self.unseen
        return torch.cat([self.seen.dense() - self.bias, self.unseen], -1)

    @cached_property
    def is_seen(self) -> Tensor:
        """[T,Q]: whether the query is of a seen class."""
        return (self.labels < self.n_seen) & (self.labels != UNKNOWN)

    @cached_property
    def is_unseen(self) -> Tensor:
        """[T,Q]: whether the query is of one of the task's N classes."""
        return self.labels >= self.n_seen

    @property
    def is_unknown(self) -> Tensor:
        """[T,Q]: whether the query is of neither kind."""
        return self.labels == UNKNOWN

    @property
    def unknownness(self) -> Tensor:
        """[T,Q], higher for a likelier unknown: the method's own score, or minus its best one."""
        if self.unknown_scores is not None:
            return self.unknown_scores
        return -torch.maximum(self._best_seen[0] - self.bias, self._best_unseen[0])

    @property
    def margin(self) -> Tensor:
        """[T,Q]: the best seen score minus the best unseen one."""
        return self._best_seen[0] - self._best_unseen[0] - self.bias

    @property
    def predictions(self) -> Tensor:
        """[T,Q] among all S+N classes. A tie goes to the first."""
        return torch.where(self.margin >= 0, self._best_seen[1], self._best_unseen[1])

    @cached_property
    def right_in_group(self) -> Tensor:
        """[T,Q]: right when offered only the classes of its own group, seen or unseen."""
        return torch.where(self.is_seen, self._best_seen[1], self._best_unseen[1]) == self.labels

    @property
    def right(self) -> Tensor:
        """[T,Q]: right among all S+N classes."""
        return self.predictions == self.labels

    @cached_property
    def rank(self) -> Tensor:
        """[T,Q]: the true class's place among all S+N, from 1. A tie counts against it."""
        own = self.unseen.gather(-1, (self.labels - self.n_seen).clamp(min=0)[..., None])[..., 0]
        if self.seen is None:
            return reductions.count_at_least(self.unseen, own)
        own_seen = self.seen.at(self.labels.clamp(0, self.n_seen - 1))
        on_seen_scale = torch.where(self.is_seen, own_seen, own + self.bias)
        on_unseen_scale = torch.where(self.is_seen, own_seen - self.bias, own)
        unseen_above = reductions.count_at_least(self.unseen, on_unseen_scale)
        return self.seen.count_at_least(on_seen_scale) + unseen_above

    def seen_mean(self, values: Tensor) -> Tensor:
        """Average over each task's queries of seen classes.

        Args:
            values: [T,Q].

        Returns:
            [T].
        """
        return (values * self.is_seen).sum(-1) / self.is_seen.sum(-1)

    def unseen_mean(self, values: Tensor) -> Tensor:
        """Average over each task's queries of its N unseen classes.

        Args:
            values: [T,Q].

        Returns:
            [T].
        """
        return (values * self.is_unseen).sum(-1) / self.is_unseen.sum(-1)

    @cached_property
    def _best_seen(self) -> tuple[Tensor, Tensor]:
        if self.seen is None:
            lowest = self.unseen.new_full(self.labels.shape, -torch.inf)
            return lowest, torch.zeros_like(self.labels)
        return self.seen.best()

    @cached_property
    def _best_unseen(self) -> tuple[Tensor, Tensor]:
        values, classes = reductions.best(self.unseen)
        return values, classes + self.n_seen
