"""The rows of a comparison, and their differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from fsl_core.evaluation.measurement import Description
from fsl_core.evaluation.results import summarise
from fsl_core.reporting.labels import label_rows
from fsl_core.reporting.records import Record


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
        """`mean`; `ci95` over tasks, with seeds averaged; and `seed_sd`, with tasks averaged."""
        values = self.values(key)
        seed_sd = float(values.mean((1, 2)).std(ddof=1)) if len(values) > 1 else None
        return {**summarise(_samples(values.mean(0))), "seed_sd": seed_sd}


def difference(row: Row, against: Row, key: str) -> dict[str, Any]:
    """Subtract `against` from `row`, task by task if they met the same tasks.

    Returns the `mean`, `ci95`, and whether that interval is `paired`.
    """
    ours, theirs = row.values(key).mean(0), against.values(key).mean(0)
    paired = len(ours) == len(theirs) and _tasks(row.first, key) == _tasks(against.first, key)
    if paired:
        common = min(ours.shape[1], theirs.shape[1])  # task t is the same however many follow
        gaps = _samples(ours[:, :common] - theirs[:, :common])
        return {"mean": float(gaps.mean()), "ci95": _half_width(gaps), "paired": True}
    ci95 = _half_width(_samples(ours), _samples(theirs))
    return {"mean": float(ours.mean() - theirs.mean()), "ci95": ci95, "paired": False}


def _tasks(record: Record, key: str) -> list[Any]:
    """All that decides the tasks behind `key`, besides its split and setting."""
    about, described = record.about, record.results.descriptions[key]
    return [about["data"]["fingerprint"], about["protocol"]["seed"], described.tasks]


def _half_width(*groups: NDArray[np.float64]) -> float | None:
    """Of the 95% interval: Student's for one group's mean, Welch's for two means' difference."""
    sizes = np.array([len(group) for group in groups])
    if sizes.min() < 2:
        return None
    variances = np.array([group.var(ddof=1) for group in groups]) / sizes
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))


def _samples(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The independent values in [draws, tasks]: the draws' means if there are several."""
    return np.asarray(values.mean(1) if len(values) > 1 else values[0])


def rows_of(records: Sequence[Record]) -> list[Row]:
    groups: list[list[Record]] = []
    for record in records:
        if home := next((group for group in groups if _is_another_seed(record, group)), None):
            home.append(record)
        else:
            groups.append([record])
    labels = label_rows([group[0] for group in groups])
    return [Row(label, group) for label, group in zip(labels, groups, strict=True)]


def _is_another_seed(record: Record, group: list[Record]) -> bool:
    first = group[0]
    return (
        all(record.about["seed"] != each.about["seed"] for each in group)
        and record.essentials == first.essentials
        and record.about["data"]["fingerprint"] == first.about["data"]["fingerprint"]
        and all(_has_same_code(record, each) for each in group)
    )


def _has_same_code(record: Record, other: Record) -> bool:
    ours, theirs = record.code, other.code
    return all(ours[component] == theirs[component] for component in ours.keys() & theirs.keys())
