"""A trial as a job, which stops itself once it is hopeless."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch

from fsl_core.components.hooks import hookimpl
from fsl_core.errors import Diverged
from fsl_core.evaluation.results import Results
from fsl_core.files import read_json, write_json
from fsl_core.reporting.records import CURVES_FORMAT, read_curves
from fsl_core.runs.context import Run
from fsl_core.runs.execute import execute
from fsl_core.runs.launching import Job
from fsl_core.runs.plan import Plan
from fsl_core.runs.tuning.optimizer import is_hopeless
from fsl_core.runs.tuning.search import State, choose_watched_metric, list_objective_keys
from fsl_core.training.loop import Curve

DROPPED_FILE, DROPPED_FORMAT = "dropped.json", 1
TRIAL = "-trial"
"""In a trial's folder name, between its row and its number."""


class Hopeless(Exception):
    """Ends a trial that is far behind the finished ones."""


@dataclass(eq=False)
class TrialJob(Job):
    """A trial's outcome is in its folder, so that it is known even if the search was killed."""

    metric: str | None = None
    """What the search optimises, if not the headline."""

    @property
    def is_finished(self) -> bool:
        return super().is_finished or (self.folder / DROPPED_FILE).exists()

    def read_drop(self) -> tuple[State, str] | None:
        """Return the state and the cause, if the trial ended without results for being bad."""
        if not (path := self.folder / DROPPED_FILE).exists():
            return None
        content = read_json(path, DROPPED_FORMAT)
        return content["state"], content["cause"]

    def _execute(self, plan: Plan) -> None:
        if self.is_finished:
            return
        pruner = _Pruner(self.metric)
        try:
            execute(plan, self.folder, True, self.stages, [pruner])
        except (Hopeless, Diverged, torch.linalg.LinAlgError) as error:  # type: ignore[attr-defined]
            state = "stopped early" if isinstance(error, Hopeless) else "diverged"
            write_json(self.folder / "curves.json", {"stages": pruner.curves}, CURVES_FORMAT)
            write_json(
                self.folder / DROPPED_FILE, {"state": state, "cause": str(error)}, DROPPED_FORMAT
            )


class _Pruner:
    """Compares each validation of the last stage with those of its row's finished trials.

    It stops none by a validation that doesn't foretell what the search optimises.
    """

    def __init__(self, objective: str | None) -> None:
        self.objective = objective
        self.curves: dict[str, Curve] = defaultdict(list)

    @hookimpl
    def fsl_train_metrics(self, run: Run, stage: str, step: int, metrics: dict[str, float]) -> None:
        self.curves[stage].append({"step": step, **metrics})
        last = run.recipe.last_stage
        if not (
            last and last is run.recipe.stages.get(stage) and last.select and last.select.metric
        ):
            return
        metric = last.select.metric.component
        if (name := f"val_{metric.name}") not in metrics or step == last.steps:
            return

        def follow(curve: Curve, steps: float) -> dict[int, float]:
            sign = 1 if metric.higher_is_better else -1
            return {round(100 * p["step"] / steps): sign * p[name] for p in curve if name in p}

        if not (finished := _list_finished_peers(run.folder)):
            return
        keys = list_objective_keys(self.objective, Results.load(finished[0]))
        if choose_watched_metric(keys) != metric.name:
            return
        curves = (read_curves(each).get(stage) for each in finished)
        peers = [follow(curve, curve[-1]["step"]) for curve in curves if curve]
        if is_hopeless(follow(self.curves[stage], last.steps), peers):
            raise Hopeless(
                f"its {name} was only {metrics[name]:.1f} at step {step} of {last.steps}."
            )


def _list_finished_peers(folder: Path) -> list[Path]:
    row = folder.name.rpartition(TRIAL)[0]
    finished = (each.parent for each in folder.parent.glob("*/results.json"))
    return [each for each in finished if each.name.rpartition(TRIAL)[0] == row]
