"""Queries' scores for the seen classes, which are most of the numbers in a generalized task."""

from functools import cached_property

import torch
from torch import Tensor


class SeenScores:
    """Scores [T,Q,S], held in full."""

    def __init__(self, scores: Tensor) -> None:
        self._scores = scores
        self.classes = scores.shape[-1]

    def dense(self) -> Tensor:
        """[T,Q,S]"""
        return self._scores

    def best(self) -> tuple[Tensor, Tensor]:
        """Each query's highest score [T,Q], and its class [T,Q]."""
        values, classes = self._scores.max(-1)
        return values, classes

    def at(self, classes: Tensor) -> Tensor:
        """Each query's score for one class: [T,Q] → [T,Q]."""
        return self._scores.gather(-1, classes[..., None])[..., 0]

    def count_at_least(self, values: Tensor) -> Tensor:
        """How many of each query's scores reach a value: [T,Q] → [T,Q]."""
        return (self._scores >= values[..., None]).sum(-1)


class SeenTable:
    """Scores [M,S] that depend on the image alone, with summaries that all tasks share."""

    def __init__(self, scores: Tensor) -> None:
        self.scores = scores
        self.best_values, self.best_classes = scores.max(-1)

    @cached_property
    def descending(self) -> Tensor:
        """Sorted a block at a time, since a sort's indices are twice the size of its values."""
        ordered = self.scores.clone()
        for block in ordered.split(4096):
            block.copy_(block.sort(-1, descending=True).values)
        return ordered


class SharedSeenScores(SeenScores):
    """Rows [T,Q] of a table. No summary costs S operations a query."""

    def __init__(self, table: SeenTable, rows: Tensor) -> None:
        self._table, self._rows = table, rows
        self.classes = table.scores.shape[-1]

    def dense(self) -> Tensor:
        return self._table.scores[self._rows]

    def best(self) -> tuple[Tensor, Tensor]:
        return self._table.best_values[self._rows], self._table.best_classes[self._rows]

    def at(self, classes: Tensor) -> Tensor:
        return self._table.scores[self._rows, classes]

    def count_at_least(self, values: Tensor) -> Tensor:
        """A binary search, which settles one bit of the count at a time."""
        before_row, count = self._rows * self.classes - 1, torch.zeros_like(self._rows)
        for bit in reversed(range(self.classes.bit_length())):
            trial = (count + (1 << bit)).clamp(max=self.classes)
            reached = self._table.descending.take(before_row + trial) >= values
            count = torch.where(reached, trial, count)
        return count
