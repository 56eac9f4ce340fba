"""The difference between two rows, task by task wherever they met the same tasks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from fsl_core.reporting.records import Record
from fsl_core.reporting.rows import Row, samples


def difference(row: Row, against: Row, key: str) -> dict[str, Any]:
    """`row` minus `against`: the `mean`, `ci95`, and whether that interval is `paired`."""
    ours, theirs = row.values(key).mean(0), against.values(key).mean(0)
    paired = len(ours) == len(theirs) and _tasks(row.first, key) == _tasks(against.first, key)
    if paired:
        common = min(ours.shape[1], theirs.shape[1])  # task t is the same however many follow
        gaps = samples(ours[:, :common] - theirs[:, :common])
        return {"mean": float(gaps.mean()), "ci95": _half_width(gaps), "paired": True}
    ci95 = _half_width(samples(ours), samples(theirs))
    return {"mean": float(ours.mean() - theirs.mean()), "ci95": ci95, "paired": False}


def _tasks(record: Record, key: str) -> list[Any]:
    """All that decides the tasks behind `key`, besides its split and setting."""
    about = record.about
    return [
        about["data"]["fingerprint"],
        about["protocol"]["seed"],
        record.results.descriptions[key].tasks,
    ]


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
