"""Running the searches: what `fsl tune` does."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fsl_core.console import note, warn
from fsl_core.errors import RunError, UserError
from fsl_core.privacy import shareable
from fsl_core.recipe.reading import Overrides
from fsl_core.reporting.formats import Table
from fsl_core.runs.execute import record
from fsl_core.runs.folder import hold, make_folder
from fsl_core.runs.launching import choose_launcher, split_overrides
from fsl_core.runs.plan import Plan
from fsl_core.runs.sweeps.execute import advising_to_resume, check_start, choose_folder
from fsl_core.runs.sweeps.grid import MAX_RUNS, as_text
from fsl_core.runs.sweeps.plan import command_line
from fsl_core.runs.sweeps.rows import list_points
from fsl_core.runs.sweeps.sharing import discard_unshared
from fsl_core.runs.tuning.ledger import Ledger
from fsl_core.runs.tuning.plan import plan_searches
from fsl_core.runs.tuning.report import tabulate_settings, write_report
from fsl_core.runs.tuning.space import read_space
from fsl_core.runs.tuning.tuner import Tuner
from fsl_core.runs.tuning.winners import write_winners


@dataclass
class TuneResult:
    """A search's folder, with each row's best settings."""

    folder: Path
    best: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By row, the best trial's settings."""
    values: dict[str, float] = field(default_factory=dict)
    """By row, the best trial's value of the metric, on validation classes."""
    failed: dict[Path, str] = field(default_factory=dict)
    """The cause, by the trial's folder. A trial that diverged or was stopped hasn't failed."""
    tables: list[Table] = field(default_factory=list)
    """For each row, its settings' best values and importance."""
    work: list[str] = field(default_factory=list)
    """Of a dry run: lines that list the spaces, the trials that are known, and what is done."""

    @property
    def tuned(self) -> Path:
        """The sweep file of the best settings, for `sweep`."""
        return self.folder / "tuned.yaml"


def tune(
    source: str | Path,
    overrides: Overrides = (),
    *,
    space: Mapping[str, Any] | None = None,
    metric: str | None = None,
    trials: int = 20,
    grid: Mapping[str, Sequence[Any]] | None = None,
    only: Sequence[str] = (),
    out: Path | str | None = None,
    stages: Path | str | None = None,
    jobs: int | None = None,
    launcher: str | Mapping[str, Any] | None = None,
    resume: bool = False,
    smoke: bool = False,
    dry_run: bool = False,
) -> TuneResult:
    """Choose each row's settings on validation classes, with as many trials for every row.

    Args:
        source: A sweep file or a recipe, by path or by a built-in's name.
        overrides: Settings for every trial and for tuned.yaml, as `["a.b=1"]` or `{"a.b": 1}`.
        space: By dotted name, a list of choices or `{"low": 1e-4, "high": 0.1, "log": True}`.
            It replaces the spaces that the methods declare.
        metric: A key such as `val/5w1s/hm`, or a name such as `hm` for its mean over the settings.
            By default, the headline result.
        trials: For each row.
        grid: Further axes, as for `sweep`. Each point of the grid is a row.
        only: The variants or rows to tune. By default, all.
        out: The search's folder. By default, a new one in `runs/`.
        stages: A folder in which searches and sweeps share the stages that they have in common.
        jobs: Trials at a time, each in its own process. By default, the launcher decides.
        launcher: `local` or `slurm`, or a mapping with its `name` and options.
        resume: Go on with the search in `out`, or start it.
        smoke: Do only a few steps and tasks of every stage.
        dry_run: Only check the search, and list its `work`.

    Returns:
        The search's folder, the best settings, and the path of tuned.yaml.

    Example:
        >>> settings = ["tracker=none", "method=centred_cosine"]
        >>> found = tune("quickstart", settings, space={"method.centring": [0.5]}, smoke=True)
        >>> found.best
        {'quickstart': {'method.centring': 0.5}}
    """
    check_start(out, resume, dry_run, "search")
    if not 1 <= trials <= MAX_RUNS:
        raise UserError(f"--trials is {trials}, but it should be from 1 to {MAX_RUNS:,}.")
    given = read_space(space or {}, "--space")
    overrides, launcher_options = split_overrides(as_text(overrides))
    sweep, points = list_points(source, overrides, grid, (), only, (), launcher, smoke)
    rows = plan_searches(points, given, metric, next(iter(sweep.seeds), None), smoke)
    searches = [each for each in rows if each.space]
    plans = [Plan(each.load({})) for each in searches]
    chosen = choose_launcher([sweep.launcher, launcher], jobs, launcher_options, plans)
    for each in (each for each in rows if not each.space):
        note(f'"{each.label}" has nothing to tune, and goes into tuned.yaml as it is.')
    folder = choose_folder(out, f"{sweep.name}-tune", dry_run)
    options = {"--space": as_text(shareable(space or {})), "--metric": [metric or ""]}
    command = command_line(
        source, overrides, grid, (), only, "tune", options | {"--trials": [str(trials)]}
    )
    ledger = Ledger(folder, sweep.name, command, metric, searches, plans[0].recipe)
    tuner = Tuner(ledger, trials, Path(stages or folder / "stages"))
    if dry_run:
        ledger.restore()
        return TuneResult(folder, work=tuner.describe())
    with hold(folder, resume, "search"):
        ledger.restore()
        ledger.write()
        make_folder(tuner.stages)
        try:
            with advising_to_resume(folder), closing(chosen):
                tuner.run(chosen)
            if not stages:
                discard_unshared(tuner.list_jobs())
            result = _conclude(ledger)
            write_winners(result.tuned, sweep, rows)
        finally:
            record(plans[0].recipe, folder)
    return result


def _conclude(ledger: Ledger) -> TuneResult:
    """Write the report, and gather each row's best trial. A row without one is an error."""
    result, searches = TuneResult(ledger.folder), ledger.searches
    edges = [edge for each in searches for edge in each.describe_edges()]
    for edge in edges:
        warn(edge)
    try:
        write_report(ledger.folder, ledger.name, searches, edges)
        result.tables = [tabulate_settings(each) for each in searches if each.finished]
    except Exception as error:
        warn(f"couldn't make the search's report; no result is lost. {error}")
    for search in searches:
        if not search.finished:
            last = search.trials[-1]
            raise RunError(
                f'no trial of "{search.label}" finished. The last {last.state}: {last.cause}'
            )
        best = search.finished[0]
        result.best[search.label], result.values[search.label] = best.settings, best.value or 0
        failed = (each for each in search.trials if each.state == "failed")
        result.failed |= {ledger.folder / each.folder: str(each.cause) for each in failed}
    return result
