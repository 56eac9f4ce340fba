"""Running a sweep: what `fsl sweep` does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fsl_core import distributed
from fsl_core.console import note, warn
from fsl_core.errors import UserError
from fsl_core.files import write_json
from fsl_core.migrations.recipes import public_name
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.comparison import Comparison, compare
from fsl_core.reporting.records import SWEEP_FORMAT, read_sweep
from fsl_core.runs.execute import record
from fsl_core.runs.folder import RUNS, check_usable, hold, list_changes, make_folder, new_folder
from fsl_core.runs.launching import Job, Launcher, choose_launcher, split_overrides
from fsl_core.runs.sweeps.grid import as_text
from fsl_core.runs.sweeps.plan import PlannedRun, command_line, plan_sweep
from fsl_core.runs.sweeps.sharing import describe_work, discard_unshared, order_by_stage


@dataclass
class SweepResult:
    """A sweep's folder, with the runs that finished and those that failed."""

    folder: Path
    finished: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    """The cause, by the run's folder."""
    comparison: Comparison | None = None
    """Of the finished runs, if there are any."""
    work: list[str] = field(default_factory=list)
    """Of a dry run: lines that list the runs, the stages that they share, and what is done."""


def sweep(
    source: str | Path,
    overrides: Overrides = (),
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    only: Sequence[str] = (),
    out: Path | str | None = None,
    stages: Path | str | None = None,
    jobs: int | None = None,
    launcher: str | Mapping[str, Any] | None = None,
    resume: bool = False,
    smoke: bool = False,
    dry_run: bool = False,
) -> SweepResult:
    """Run a grid of methods, options and seeds, and compare them. A failed run doesn't end it.

    Args:
        source: A sweep file or a recipe, by path or by a built-in's name.
        overrides: Settings for every run, as `["a.b=1"]` or `{"a.b": 1}`.
        grid: Further axes: the values to try, by dotted name.
        seeds: In place of the file's seeds.
        only: The variants or rows to run. By default, all.
        out: The sweep's folder. By default, a new one in `runs/`.
        stages: A folder in which several sweeps share the stages that they have in common.
        jobs: Runs at a time, each in its own process. By default, the launcher decides.
        launcher: `local` or `slurm`, or a mapping with its `name` and options.
        resume: Go on with the sweep in `out`, or start it.
        smoke: Do only a few steps and tasks of every stage.
        dry_run: Only check the sweep, and list its `work`.

    Returns:
        The sweep's folder, its finished and failed runs, and their comparison.

    Example:
        >>> grid = {"method": ["protonet", "mc_knn"]}
        >>> len(sweep("quickstart", ["tracker=none"], grid=grid, smoke=True).finished)
        2
    """
    check_start(out, resume, dry_run, "sweep")
    listed = (read_sweep(Path(out)) if out else None) or {"runs": []}
    stored = [(each["label"], Path(str(out), each["folder"])) for each in listed["runs"]]
    overrides, launcher_options = split_overrides(as_text(overrides))
    given, runs = plan_sweep(
        source,
        overrides,
        grid=grid,
        seeds=seeds,
        only=only,
        smoke=smoke,
        launcher=launcher,
        stored=stored,
    )
    plans, name = [each.plan for each in runs], given.name
    chosen = choose_launcher([given.launcher, launcher], jobs, launcher_options, plans)
    command = command_line(source, overrides, grid, seeds, only)
    result = SweepResult(choose_folder(out, name, dry_run))
    shared = Path(stages or result.folder / "stages")
    work = [
        Job(replace(run.plan, tracks_live=not chosen.is_remote), result.folder / run.folder, shared)
        for run in runs
    ]
    if dry_run:
        _refuse_changes(result.folder, runs)
        return replace(result, work=describe_work(work))
    with hold(result.folder, resume, "sweep"):
        _refuse_changes(result.folder, runs)
        _describe(result, name, command, runs)
        make_folder(shared)
        try:
            with advising_to_resume(result.folder), closing(chosen):
                for job, cause in _launch(chosen, work):
                    if cause is None:
                        result.finished.append(job.folder)
                    else:
                        result.failed[job.folder] = cause
                        warn(f"{job.folder} failed, and the sweep goes on: {cause}")
                    _describe(result, name, command, runs)
            if not stages:
                discard_unshared(work)
            if result.finished:
                result.comparison = compare(result.folder)
                _save(result.comparison, result.folder)
        finally:
            record(runs[0].plan.recipe, result.folder)
    return result


def check_start(out: Path | str | None, resume: bool, dry_run: bool, kind: str) -> None:
    """Refuse to start a `sweep` or a `search` under torchrun, or in another's folder."""
    if distributed.is_launched():
        raise UserError(
            f"a {kind} runs in one process. Use torchrun with `fsl run`, for each recipe."
        )
    if out is not None:
        if kind == "sweep" and Path(out, "search.json").exists():
            raise UserError(f"{out} holds a search. Give --out a new folder.")
        check_usable(Path(out), resume or dry_run, kind)
    elif resume:
        raise UserError(f"--resume needs --out, with the folder of the {kind} to go on with.")


def choose_folder(out: Path | str | None, name: str, dry_run: bool) -> Path:
    """Return `out`, or else a new folder in `runs/`, which a dry run doesn't make."""
    if out is not None:
        return Path(out)
    return RUNS / f"(a new folder for {name})" if dry_run else new_folder(name)


@contextmanager
def advising_to_resume(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note(f"To go on, repeat the command with --out {folder} --resume.")
        raise


def _launch(launcher: Launcher, jobs: list[Job]) -> Iterator[tuple[Job, str | None]]:
    """Yield each job as it ends, with the cause of any failure."""
    order_by_stage(jobs)
    launcher.submit(jobs)
    ended = 0
    while ended < len(jobs):
        for job, cause in launcher.wait():
            ended += 1
            note(f"ended {ended} of {len(jobs)}: {job.folder.name}")
            if cause is None and launcher.is_remote:
                record(job.plan.recipe, job.folder)
            yield job, cause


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
    write_sweep(folder, name, runs[0].plan.recipe, listed)


def write_sweep(folder: Path, name: str, first: Recipe, runs: list[dict[str, Any]]) -> None:
    """Write sweep.json, by which `compare` and trackers find a folder's runs."""
    content = {"name": name, "dataset": public_name(first.dataset.name), "runs": runs}
    write_json(folder / "sweep.json", content, SWEEP_FORMAT)


def _save(comparison: Comparison, folder: Path) -> None:
    try:
        comparison.save(folder)
    except Exception as error:
        warn(f"couldn't make the sweep's report; no result is lost. {error}")
