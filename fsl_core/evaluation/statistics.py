"""Every interval and test of a result: `estimate`, and the correction for several of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

ALPHA = 0.05
MIN_P = 1e-100
SOURCES = SEEDS, DRAWS, TASKS = range(3)
"""The axes of a result's values."""

Array = NDArray[np.float64]
Part = tuple[float, float]
"""A part of the variance of a mean, and the degrees of freedom with which it was measured."""


@dataclass(frozen=True)
class Estimate:
    """A mean, or a difference of two. From a single value there is no interval or test."""

    mean: float
    ci95: float | None
    """Half the width of its 95% interval."""
    p: float | None
    """The two-sided p-value of its being 0. It is under 0.05 where the interval excludes 0."""


def estimate(
    values: NDArray[Any], minus: NDArray[Any] | None = None, *, paired: bool = True
) -> Estimate:
    """Estimate a mean or a difference, allowing for all that varied: seeds, draws and tasks.

    Each of the three gets Student's interval with its own degrees of freedom, and these add in
    squares (Banerjee 1961). Pooling them instead would be too narrow whenever three seeds happen
    to agree. With one source alone, this is the one-sample, the paired or Welch's t-test.

    Args:
        values: [seeds, draws, tasks]
        minus: Another row's values, to subtract. Each row's seeds are its own.
        paired: Whether both rows met the same draws and tasks.

    Returns:
        The mean, its interval and its p-value.
    """
    rows = [np.asarray(values, np.float64)]
    if minus is not None:
        rows.append(-np.asarray(minus, np.float64))
    together = [rows] if paired else [[row] for row in rows]
    mean = float(sum(row.mean() for row in rows))
    if any(all(row.size == 1 for row in group) for group in together):
        return Estimate(mean, None, None)
    sources = [
        [
            _measure(group, source)
            for group in ([[r] for r in rows] if source == SEEDS else together)
        ]
        for source in SOURCES
    ]
    parts = [_pool(each) for each in sources if any(variance for variance, _ in each)]

    def half_width(alpha: float) -> float:
        quantiles = (special.stdtrit(freedom, alpha / 2) for _, freedom in parts)
        return float(np.sqrt(sum(t**2 * v for t, (v, _) in zip(quantiles, parts, strict=True))))

    def excess(log_alpha: float) -> float:
        return half_width(np.exp(log_alpha)) - abs(mean)

    if excess(0) >= 0:
        p = 1.0
    elif excess(np.log(MIN_P)) <= 0:
        p = 0.0
    else:
        p = float(np.exp(optimize.brentq(excess, np.log(MIN_P), 0)))
    return Estimate(mean, half_width(ALPHA), p)


def correct(p_values: Sequence[float | None]) -> list[float | None]:
    """Correct p-values by Holm's method, so that any of them is wrongly under 0.05 that seldom."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected, highest = list(p_values), 0.0
    for rank, (p, place) in enumerate(ranked):
        corrected[place] = highest = min(max(highest, p * (len(ranked) - rank)), 1.0)
    return corrected


def _measure(rows: list[Array], source: int) -> Part:
    """Measure what one source adds to the variance of the sum of the rows' means."""
    count = rows[0].shape[source]
    if count < 2:
        return 0.0, 1.0
    # [the earlier sources' levels, this source's], with the later sources averaged
    tables = [row.mean(tuple(SOURCES[source + 1 :])).reshape(-1, count) for row in rows]
    variance = np.sum([table.mean(0) for table in tables], 0).var(ddof=1) / count
    for table in (table for table in tables if len(table) > 1):
        # The earlier sources' spread already holds their interaction with this one.
        residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
        variance -= (residuals**2).sum() / ((len(table) - 1) * (count - 1) * table.size)
    return max(float(variance), 0.0), count - 1.0


def _pool(parts: list[Part]) -> Part:
    """Add the rows' parts from one source, with Welch's degrees of freedom."""
    total = sum(variance for variance, _ in parts)
    return total, 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)
