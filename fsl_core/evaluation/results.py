"""Results: means with intervals in results.json, and the values behind them in values.npz."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fsl_core.errors import UserError
from fsl_core.evaluation.measurement import Description, Values
from fsl_core.files import atomic
from fsl_core.migrations import current_format, read_stored, write_stored


def summarise(values: NDArray[Any]) -> dict[str, float]:
    """Return the mean, and the half-width of its 95% interval: 1.96 · deviation / √n."""
    values = values.astype(np.float64)
    deviation = values.std(ddof=1) if len(values) > 1 else 0.0
    return {"mean": float(values.mean()), "ci95": float(1.96 * deviation / np.sqrt(len(values)))}


@dataclass(frozen=True)
class Results:
    """What a run measured, and how: its results.json and values.npz."""

    FORMAT: ClassVar[int] = current_format("results")
    metrics: dict[str, dict[str, Any]]
    """`mean` and `ci95` in percent, by key, such as `test/5w1s/hm`."""
    provenance: dict[str, Any]
    values: dict[str, Values]
    """By key, [draws, tasks]. Runs with the same data and protocol can be compared task by task."""
    descriptions: dict[str, Description]
    """By key: the split, setting and metric, and how it is shown."""

    def __str__(self) -> str:
        lines = (f"{k}: {v['mean']:.2f} ± {v['ci95']:.2f}" for k, v in self.metrics.items())
        return "\n".join(lines)

    @classmethod
    def of(
        cls,
        draws: Sequence[Mapping[str, Values]],
        provenance: dict[str, Any],
        descriptions: Mapping[str, Description],
    ) -> Self:
        """Sum measured values up. With several draws, the interval is over the draws' means.

        Args:
            draws: For each draw, the values by key.
            provenance: How they came about.
            descriptions: What each key is.

        Returns:
            The results.
        """
        values = {key: np.stack([draw[key] for draw in draws if key in draw]) for key in draws[0]}
        metrics: dict[str, dict[str, Any]] = {}
        for key, rows in values.items():
            means = rows.mean(1, dtype=np.float64)
            several = len(rows) > 1
            metrics[key] = summarise(means if several else rows[0])
            metrics[key] |= {"draws": means.tolist()} if several else {}
        return cls(metrics, provenance, values, dict(descriptions))

    def save(self, folder: Path) -> None:
        """Write values.npz and then results.json, which marks a run as finished.

        Args:
            folder: The run's folder.
        """
        with atomic(folder / "values.npz") as partial:
            np.savez_compressed(partial, allow_pickle=False, **self.values)
        content = {"metrics": self.metrics, "provenance": self.provenance}
        content["descriptions"] = {key: asdict(self.descriptions[key]) for key in self.metrics}
        write_stored("results", folder / "results.json", content)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Read the results of any release so far.

        Args:
            folder: A finished run's folder.

        Returns:
            The results.
        """
        folder = Path(folder)
        if not (folder / "results.json").is_file():
            raise UserError(f"{folder} is not a finished run: it has no results.json.")
        content = read_stored("results", folder / "results.json")
        descriptions = {k: Description(**v) for k, v in content["descriptions"].items()}
        try:
            with np.load(folder / "values.npz") as values:
                return cls(content["metrics"], content["provenance"], dict(values), descriptions)
        except Exception as error:  # a damaged zip raises many kinds
            raise UserError(f"{folder / 'values.npz'} is missing or damaged.") from error
