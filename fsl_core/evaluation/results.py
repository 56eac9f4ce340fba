"""Results: means with intervals in results.json, and the values behind them in values.npz."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from fsl_core.errors import UserError
from fsl_core.evaluation.measurement import Description, Values
from fsl_core.evaluation.statistics import estimate
from fsl_core.files import atomic
from fsl_core.migrations import current_format, read_stored, write_stored


def with_interval(value: Mapping[str, Any]) -> str:
    """Write a `mean` with its `ci95`, which a single value lacks."""
    interval = "" if value["ci95"] is None else f" ± {value['ci95']:.2f}"
    return f"{value['mean']:.2f}{interval}"


@dataclass(frozen=True)
class Results:
    """What a run measured, and how: its results.json and values.npz."""

    FORMAT: ClassVar[int] = current_format("results")
    metrics: dict[str, dict[str, Any]]
    """`mean` and `ci95` in percent, by key, such as `test/5w1s/hm`. One value has no `ci95`."""
    provenance: dict[str, Any]
    values: dict[str, Values]
    """By key, [draws, tasks]. Runs with the same data and protocol can be compared task by task."""
    descriptions: dict[str, Description]
    """By key: the split, setting and metric, and how it is shown."""

    def __str__(self) -> str:
        return "\n".join(f"{key}: {with_interval(value)}" for key, value in self.metrics.items())

    @property
    def headline(self) -> str | None:
        """The key of the first setting's first main metric, a calibrated one if there is such."""
        main = [each for key in self.metrics if (each := self.descriptions[key]).headline]
        calibrated = [each for each in main if each.calibrated and each.group == main[0].group]
        return next((each.key for each in (*calibrated, *main)), None)

    @classmethod
    def of(
        cls,
        draws: Sequence[Mapping[str, Values]],
        provenance: dict[str, Any],
        descriptions: Mapping[str, Description],
    ) -> Self:
        """Sum measured values up. The intervals are over the draws and the tasks.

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
            found = estimate(rows[None])
            metrics[key] = {"mean": found.mean, "ci95": found.ci95}
            if len(rows) > 1:
                metrics[key]["draws"] = rows.mean(1, dtype=np.float64).tolist()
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
