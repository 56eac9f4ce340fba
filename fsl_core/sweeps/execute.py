"""Running a sweep: what `fsl sweep` does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fsl_core import distributed
from fsl_core.console import note, warn
from fsl_core.errors import UserError
from fsl_core.files import is_leftover, write_json
from fsl_core.migrations import read_stored
from fsl_core.recipe.reading import Overrides
from fsl_core.reporting.comparison import Comparison, compare
from fsl_core.reporting.records import SWEEP_FORMAT, read_sweep
from fsl_core.runs.execute import record
from fsl_core.runs.folder import claimed, new_folder, resumed_recipe
from fsl_core.runs.plan import plan_run
from fsl_core.sweeps.jobs import Job, attempt_all
from fsl_core.sweeps.plan import PlannedRun, command_line, plan_sweep
from fsl_core.version import VERSION

DATA = ("dataset", "backbone", "preprocess")
"""The settings that decide which pixels a run sees."""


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
    """Run a sweep file, a built-in sweep or a recipe, into `out` or a new folder in `runs/`.

    `grid` adds to the file's axes, `seeds` replace its seeds, and `only` names the variants to run.
    Sweeps with one `stages` folder train identical stages once. A failed run doesn't end a sweep.
    """
    if distributed.is_launched():
        raise UserError(
            "a sweep runs in one process. Use torchrun with `fsl run`, for each recipe."
        )
    if resume and out is None:
        raise UserError("--resume needs --out, with the folder of the sweep to go on with.")
    if jobs < 1:
        raise UserError(f"--jobs is {jobs}, but it should be at least 1.")
    name, runs = plan_sweep(source, overrides, grid=grid, seeds=seeds, only=only, smoke=smoke)
    command = command_line(source, overrides, grid or {}, seeds, only)
    result = SweepResult(new_folder(name) if out is None else Path(out))
    with _held(result.folder, resume):
        runs = _like_stored(result.folder, runs, smoke)
        _refuse_changes(result.folder, runs, smoke)
        _describe(result, name, command, runs)
        shared = _stages_folder(Path(stages or result.folder / "stages"))
        work = [Job(each.recipe, result.folder / each.folder, shared, smoke) for each in runs]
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
            record(runs[0].recipe, result.folder)
    return result


def _stages_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"can't make the folder {folder}: {error.strerror}.") from error
    return folder


def _like_stored(folder: Path, runs: list[PlannedRun], smoke: bool) -> list[PlannedRun]:
    """Each begun run has its stored recipe. In a sweep of another release, whose defaults may
    differ, a new run takes the recipe of its row or else the data of a row that has the same."""
    begun = [run for run in runs if (folder / run.folder / "recipe.yaml").exists()]
    older = [
        r for r in begun if read_stored("run", folder / r.folder / "run.json")["version"] != VERSION
    ]

    def like(run: PlannedRun) -> PlannedRun:
        own = [run] if run in begun else [r for r in older if r.recipe.name == run.recipe.name]
        if own:
            recipe = resumed_recipe(run.recipe.as_given(), folder / own[0].folder)
            recipe = recipe.changed(seed=run.recipe.seed)
        elif alike := [
            r for r in older if all(getattr(r.recipe, k) == getattr(run.recipe, k) for k in DATA)
        ]:
            stored = like(alike[0]).recipe
            recipe = run.recipe.changed(**{key: getattr(stored, key) for key in DATA})
        else:
            return run
        return PlannedRun(run.folder, recipe, plan_run(recipe, smoke, resumed=True).recipe)

    return [like(run) for run in runs]


def _refuse_changes(folder: Path, runs: list[PlannedRun], smoke: bool) -> None:
    """Otherwise a table could mix runs from before and after an edit."""
    problems: list[str] = []
    for planned in runs:
        if (folder / planned.folder / "recipe.yaml").exists():
            facts = read_stored("run", folder / planned.folder / "run.json") | {"smoke": smoke}
            try:
                with claimed(folder / planned.folder, planned.resolved, facts, resume=True):
                    pass
            except UserError as error:
                problems += error.problems
    if problems:
        raise UserError(*problems, "Remove those runs' folders, or give --out a new folder.")


def _describe(result: SweepResult, name: str, command: str, runs: list[PlannedRun]) -> None:
    """Write sweep.json. A finished run keeps its place, even if a resumed sweep leaves it out."""
    folder = result.folder
    now = {each.folder: {"label": each.recipe.name, "command": command} for each in runs}
    earlier = {
        each["folder"]: each
        for each in (read_sweep(folder) or {"runs": []})["runs"]
        if each["folder"] in now or (folder / each["folder"] / "results.json").exists()
    }
    listed = [
        {"folder": each, **about, "error": result.failed.get(folder / each)}
        for each, about in (now if earlier.keys() <= now.keys() else earlier | now).items()
    ]
    content = {"name": name, "dataset": runs[0].recipe.dataset.name, "runs": listed}
    write_json(folder / "sweep.json", content, SWEEP_FORMAT)


def _save(comparison: Comparison, folder: Path) -> None:
    try:
        comparison.save(folder)
    except Exception as error:
        warn(f"couldn't make the sweep's report; no result is lost. {error}")


@contextmanager
def _held(folder: Path, resume: bool) -> Iterator[None]:
    """Hold a folder that is empty, or has a sweep to be resumed."""
    if read_sweep(folder):
        if not resume:
            raise UserError(f"{folder} holds a sweep. Add --resume, or give --out a new folder.")
    elif not all(map(is_leftover, folder.glob("*"))):
        raise UserError(f"{folder} is not empty. Give --out a new folder.")
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(f"another sweep is running in {folder}.") from None
    except OSError as error:
        raise UserError(f"can't make the folder {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
