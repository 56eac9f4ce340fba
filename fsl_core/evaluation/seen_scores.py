"""Queries' scores for the seen classes, which are most of the numbers in a generalized task."""

from functools import cached_property

from torch import Tensor

from fsl_core.evaluation import reductions
from fsl_core.ops import ascending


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
        return reductions.best(self._scores)

    def at(self, classes: Tensor) -> Tensor:
        """Each query's score for one class: [T,Q] → [T,Q]."""
        return self._scores.gather(-1, classes[..., None])[..., 0]

    def count_at_least(self, values: Tensor) -> Tensor:
        """How many of each query's scores reach a value: [T,Q] → [T,Q]."""
        return reductions.count_at_least(self._scores, values)


class SeenTable:
    """Scores [M,S] that depend on the image alone, with summaries that all tasks share."""

    def __init__(self, scores: Tensor) -> None:
        self.scores = scores
        self.best_values, self.best_classes = reductions.best(scores)

    @cached_property
    def ascending(self) -> Tensor:
        """Sorted a block at a time, since a sort may need three times the memory of its values."""
        ordered = self.scores.clone()
        for block in ordered.split(4096):
            block.copy_(ascending(block))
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
        """A binary search for how many fall short, which halves its range with each look."""
        ordered, first = self._table.ascending.flatten(), self._rows.flatten() * self.classes
        place, span, least = first.clone(), self.classes, values.flatten()
        while span > 1:
            half = span // 2
            place.add_(ordered.index_select(0, place + half) < least, alpha=half)
            span -= half
        short = place - first + (ordered.index_select(0, place) < least)
        return (self.classes - short).view_as(values)
