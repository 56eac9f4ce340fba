"""Running a sweep: what `fsl sweep` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fsl_core import distributed
from fsl_core.console import note, warn
from fsl_core.errors import UserError
from fsl_core.files import write_json
from fsl_core.migrations.recipes import public_name
from fsl_core.recipe.reading import Overrides
from fsl_core.reporting.comparison import Comparison, compare
from fsl_core.reporting.records import SWEEP_FORMAT, read_sweep
from fsl_core.runs.execute import record
from fsl_core.runs.folder import check_usable, hold, list_changes, make_folder, new_folder
from fsl_core.runs.sweeps.jobs import Job, attempt_all
from fsl_core.runs.sweeps.plan import PlannedRun, command_line, plan_sweep


@dataclass
class SweepResult:
    """A sweep's folder, with the runs that finished and those that failed."""

    folder: Path
    finished: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    """The cause, by the run's folder."""
    comparison: Comparison | None = None
    """Of the finished runs, if there are any."""


def sweep(
    source: str | Path,
    overrides: Overrides = (),
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    only: Sequence[str] = (),
    out: Path | str | None = None,
    stages: Path | str | None = None,
    jobs: int = 1,
    resume: bool = False,
    smoke: bool = False,
) -> SweepResult:
    """Run a grid of methods, options and seeds, and compare them. A failed run doesn't end it.

    Args:
        source: A sweep file or a recipe, by path or by a built-in's name.
        overrides: Settings for every run, as `["a.b=1"]` or `{"a.b": 1}`.
        grid: Further axes: the values to try, by dotted name.
        seeds: In place of the file's seeds.
        only: The variants to run. By default, all.
        out: The sweep's folder. By default, a new one in `runs/`.
        stages: A folder in which several sweeps share the stages that they have in common.
        jobs: Runs at a time, each in its own process.
        resume: Go on with the sweep in `out`, or start it.
        smoke: Do only a few steps and tasks of every stage.

    Returns:
        The sweep's folder, its finished and failed runs, and their comparison.

    Example:
        >>> grid = {"method": ["protonet", "mc_knn"]}
        >>> len(sweep("quickstart", ["tracker=none"], grid=grid, smoke=True).finished)
        2
    """
    if distributed.is_launched():
        raise UserError(
            "a sweep runs in one process. Use torchrun with `fsl run`, for each recipe."
        )
    if resume and out is None:
        raise UserError("--resume needs --out, with the folder of the sweep to go on with.")
    if jobs < 1:
        raise UserError(f"--jobs is {jobs}, but it should be at least 1.")
    if out is not None:
        check_usable(Path(out), resume, "sweep")
    listed = (read_sweep(Path(out)) if out else None) or {"runs": []}
    stored = [(each["label"], Path(str(out), each["folder"])) for each in listed["runs"]]
    name, runs = plan_sweep(
        source, overrides, grid=grid, seeds=seeds, only=only, smoke=smoke, stored=stored
    )
    command = command_line(source, overrides, grid, seeds, only)
    result = SweepResult(new_folder(name) if out is None else Path(out))
    with hold(result.folder, resume, "sweep"):
        _refuse_changes(result.folder, runs)
        _describe(result, name, command, runs)
        make_folder(shared := Path(stages or result.folder / "stages"))
        work = [Job(each.plan, result.folder / each.folder, shared) for each in runs]
        try:
            for folder, cause in attempt_all(work, jobs):
                if cause is None:
                    result.finished.append(folder)
                else:
                    result.failed[folder] = cause
                    warn(f"{folder} failed, and the sweep goes on: {cause}")
                _describe(result, name, command, runs)
            if result.finished:
                result.comparison = compare(result.folder)
                _save(result.comparison, result.folder)
        except KeyboardInterrupt:
            note(f"To go on, repeat the command with --out {result.folder} --resume.")
            raise
        finally:
            record(runs[0].plan.recipe, result.folder)
    return result


def _refuse_changes(folder: Path, runs: list[PlannedRun]) -> None:
    """Otherwise a table could mix runs from before and after an edit."""
    begun = [run for run in runs if (folder / run.folder / "recipe.yaml").exists()]
    found = (list_changes(folder / r.folder, r.plan.recipe, {"smoke": r.plan.smoke}) for r in begun)
    if problems := [problem for changes in found for problem in changes]:
        raise UserError(*problems, "Remove those runs' folders, or give --out a new folder.")


def _describe(result: SweepResult, name: str, command: str, runs: list[PlannedRun]) -> None:
    """Write sweep.json. A finished run keeps its place, even if a resumed sweep leaves it out."""
    folder = result.folder
    now = {each.folder: {"label": each.plan.recipe.name, "command": command} for each in runs}
    earlier = {
        each["folder"]: each
        for each in (read_sweep(folder) or {"runs": []})["runs"]
        if each["folder"] in now or (folder / each["folder"] / "results.json").exists()
    }
    listed = [
        {"folder": each, **about, "error": result.failed.get(folder / each)}
        for each, about in (now if earlier.keys() <= now.keys() else earlier | now).items()
    ]
    dataset = public_name(runs[0].plan.recipe.dataset.name)
    content = {"name": name, "dataset": dataset, "runs": listed}
    write_json(folder / "sweep.json", content, SWEEP_FORMAT)


def _save(comparison: Comparison, folder: Path) -> None:
    try:
        comparison.save(folder)
    except Exception as error:
        warn(f"couldn't make the sweep's report; no result is lost. {error}")
