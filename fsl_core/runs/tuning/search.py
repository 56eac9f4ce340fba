"""One variant's search, and what became of each trial."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from fsl_core.errors import UserError, suggest
from fsl_core.evaluation.results import Results
from fsl_core.recipe.load import read_recipe, validate
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.plan import Listings, Plan, plan_run
from fsl_core.runs.sweeps.grid import Point, as_text
from fsl_core.runs.tuning.space import Space

State = Literal["running", "finished", "stopped early", "diverged", "impossible", "failed"]
DROPPED = ("stopped early", "diverged", "impossible")
"""The states in which a trial counts as bad. One that `failed` says nothing of its settings."""


@dataclass
class Trial:
    """One try of some settings, on validation classes."""

    folder: str
    """Its name in the search's folder."""
    settings: dict[str, Any]
    state: State = "running"
    value: float | None = None
    """Of the metric, once it is finished."""
    cause: str | None = None
    """Why it isn't finished, if it has ended."""


@dataclass
class Search:
    """The trials of one row of a sweep."""

    label: str
    point: Point
    space: Space
    own: dict[str, Any] | None
    """The recipe's own values, if the first trial is to have them."""
    for_trials: list[str]
    """The overrides that put its recipe on the validation classes."""
    smoke: bool = False
    listings: Listings = field(default_factory=Listings)
    trials: list[Trial] = field(default_factory=list)
    metric: str | None = None
    """The keys whose mean is a trial's value, once a trial has shown which there are."""
    higher_is_better: bool = True

    def load(self, settings: dict[str, Any], as_trial: bool = True) -> Recipe:
        """Read the row's recipe with other settings."""
        overrides = [*self.point.overrides, *(self.for_trials if as_trial else ())]
        return validate(read_recipe(self.point.file, [*overrides, *as_text(settings)]))

    def plan(self, settings: dict[str, Any]) -> Plan:
        """Plan a trial, which checks its settings against the data."""
        return plan_run(self.load(settings), self.smoke, listings=self.listings)

    @property
    def plain_space(self) -> dict[str, Any]:
        return {name: values.plain() for name, values in self.space.items()}

    @property
    def finished(self) -> list[Trial]:
        """The trials that have a value, the best first."""
        sign = -1 if self.higher_is_better else 1
        trials = (each for each in self.trials if each.value is not None)
        return sorted(trials, key=lambda each: sign * (each.value or 0))

    @property
    def budget(self) -> int:
        """How many trials have told something of their settings."""
        return sum(each.state in ("finished", *DROPPED) for each in self.trials)

    def score(self, trial: Trial, folder: Path, metric: str | None) -> None:
        """Give a trial the value of `metric` in its results, or else of their headline."""
        results = Results.load(folder / trial.folder)
        keys = list_objective_keys(metric, results)
        directions = {results.descriptions[key].higher_is_better for key in keys}
        if len(directions) > 1:
            raise UserError(f"--metric {metric} mixes losses and gains. Name one metric.")
        self.metric, self.higher_is_better = ", ".join(keys), directions.pop()
        trial.state, trial.value = "finished", fmean(results.metrics[key]["mean"] for key in keys)

    def describe_edges(self) -> Iterator[str]:
        """Name each setting whose best value is at an edge, past which the recipe could go."""
        best = self.finished[0].settings if self.finished else {}
        for name, value in best.items():
            tried = [each.settings.get(name) for each in self.trials]
            if end := self.space[name].find_edge(value, tried):
                is_low = end == min(self.space[name].extremes)
                further = value + (-1 if is_low else 1) if isinstance(value, int) else None
                with suppress(UserError):
                    self.load(best | {name: further or end + abs(end) / (-100 if is_low else 100)})
                    yield (
                        f'For "{self.label}", the best {name}, {value}, is at the '
                        f"{'lower' if is_low else 'upper'} edge of its range. Try a wider --space."
                    )


def list_objective_keys(metric: str | None, results: Results) -> list[str]:
    """List the keys of a trial's results whose mean is its value."""
    return match_keys(metric or results.headline or "u_to_u", list(results.metrics))


def choose_watched_metric(objective: list[str]) -> str | None:
    """Name the metric by which a stage's validations foretell some keys, if they have one name."""
    name, *others = {key.rpartition("/")[2] for key in objective}
    # Validations aren't calibrated, and no bias changes the area under the seen-unseen curve.
    return None if others else "ausuc" if name == "hm_calibrated" else name


def match_keys(metrics: str, keys: list[str]) -> list[str]:
    """Find the validation results that names, keys or patterns, joined by commas, stand for."""
    found = (key for each in metrics.split(",") for key in _match_one(each.strip(), keys))
    return list(dict.fromkeys(found))


def _match_one(metric: str, keys: list[str]) -> list[str]:
    pattern = metric.removeprefix("test/").removeprefix("val/")
    pattern = f"val/{pattern}" if "/" in pattern else f"val/*/{pattern}"
    pattern = metric if metric.count("/") == 2 and metric.startswith("*") else pattern
    if found := [key for key in keys if fnmatchcase(key, pattern)]:
        return found
    known = keys if "/" in metric else {key.rpartition("/")[2] for key in keys}
    raise UserError(f'--metric: a trial has no result "{metric}". {suggest(metric, known)}')
