"""The rows of a comparison, their differences, and the best of them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fsl_core.evaluation.measurement import Description
from fsl_core.evaluation.statistics import ALPHA, correct, estimate
from fsl_core.reporting.labels import label_rows
from fsl_core.reporting.records import Record

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Row:
    """Runs that differ only in their seed."""

    label: str
    records: Sequence[Record]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def marked_label(self) -> str:
        return " ".join([self.label, *self.first.marks])

    @property
    def trials(self) -> int:
        """How many trials of `fsl tune` chose its settings."""
        return int(self.first.settings.get("tuning_trials", 0))

    @cached_property
    def keys(self) -> list[str]:
        own = self.first.results.metrics
        return [key for key in own if all(key in each.results.values for each in self.records)]

    @cached_property
    def descriptions(self) -> list[Description]:
        return [self.first.results.descriptions[key] for key in self.keys]

    def values(self, key: str) -> NDArray[np.float64]:
        """[seeds, draws, tasks]"""
        return np.stack([record.results.values[key] for record in self.records], dtype=np.float64)

    def summary(self, key: str) -> dict[str, Any]:
        """Return the `mean`, its `ci95`, and `seed_sd`, the deviation of the seeds' means."""
        values = self.values(key)
        seed_sd = float(values.mean((1, 2)).std(ddof=1)) if len(values) > 1 else None
        found = estimate(values)
        return {"mean": found.mean, "ci95": found.ci95, "seed_sd": seed_sd}


def subtract(rows: Sequence[Row], against: Row, key: str) -> list[dict[str, Any]]:
    """Subtract `against` from each row, task by task if they met the same tasks.

    Returns each `mean`, `ci95`, whether it is `paired`, and a `p` corrected for their number.
    """
    found = []
    for row in rows:
        ours, theirs = row.values(key), against.values(key)
        same_draws = ours.shape[1] == theirs.shape[1]
        if paired := same_draws and _tasks(row.first, key) == _tasks(against.first, key):
            common = min(ours.shape[2], theirs.shape[2])  # task t is the same however many follow
            ours, theirs = ours[..., :common], theirs[..., :common]
        found.append(asdict(estimate(ours, theirs, paired=paired)) | {"paired": paired})
    corrected = correct([each["p"] for each in found])
    return [each | {"p": p} for each, p in zip(found, corrected, strict=True)]


def find_best(rivals: Sequence[Row], key: str) -> list[Row]:
    """Return the best row, and those that can't be told from it.

    There is none if a row has one seed, since nothing then says how much its method varies.
    """
    if len(rivals) < 2 or any(len(row.records) < 2 for row in rivals):
        return []
    choose = max if rivals[0].first.results.descriptions[key].higher_is_better else min
    best = choose(rivals, key=lambda row: row.values(key).mean())
    others = [row for row in rivals if row is not best]
    gaps = zip(others, subtract(others, best, key), strict=True)
    return [best, *(row for row, gap in gaps if gap["p"] >= ALPHA)]


def _tasks(record: Record, key: str) -> list[Any]:
    """All that decides the tasks behind `key`, besides its split and setting."""
    about, described = record.about, record.results.descriptions[key]
    return [about["data"]["fingerprint"], about["protocol"]["seed"], described.tasks]


def rows_of(records: Sequence[Record]) -> list[Row]:
    groups = partition(records, _is_another_seed)
    labels = label_rows([group[0] for group in groups])
    return [Row(label, group) for label, group in zip(labels, groups, strict=True)]


def partition(items: Sequence[T], belong_together: Callable[[T, T], bool]) -> list[list[T]]:
    """Put each item into the first group with all of whose members it belongs, or a new one."""
    groups: list[list[T]] = []
    for item in items:
        fitting = (group for group in groups if all(belong_together(item, each) for each in group))
        if home := next(fitting, None):
            home.append(item)
        else:
            groups.append([item])
    return groups


def _is_another_seed(record: Record, other: Record) -> bool:
    ours, theirs = record.code, other.code
    return (
        record.about["seed"] != other.about["seed"]
        and record.essentials == other.essentials
        and record.about["data"]["fingerprint"] == other.about["data"]["fingerprint"]
        and all(ours[component] == theirs[component] for component in ours.keys() & theirs.keys())
    )
