"""A sweep's runs, every one checked before any starts."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from fsl_core.console import progress
from fsl_core.errors import UserError
from fsl_core.files import digest
from fsl_core.privacy import shareable
from fsl_core.recipe.load import read_recipe, validate
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.recipe.settings import Settings
from fsl_core.runs.folder import is_of_other_release, load_resumed
from fsl_core.runs.plan import Listings, Plan, plan_run
from fsl_core.runs.sweeps.grid import Point, as_text, list_values
from fsl_core.runs.sweeps.rows import list_axes, list_points
from fsl_core.runs.sweeps.schema import Sweep

T = TypeVar("T")
MAX_FOLDER_LENGTH = 80
DATA = ("dataset", "backbone", "preprocess")
"""The sections that decide which pixels a run sees."""


@dataclass(frozen=True)
class PlannedRun:
    folder: str
    """Its name in the sweep's folder."""
    plan: Plan
    """Its recipe is named by its row's label."""


def plan_sweep(
    source: str | Path,
    overrides: Overrides = (),
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    only: Sequence[str] = (),
    smoke: bool = False,
    launcher: str | Mapping[str, Any] | None = None,
    stored: Sequence[tuple[str, Path]] = (),
) -> tuple[Sweep, list[PlannedRun]]:
    """Plan and check a sweep's runs.

    Args:
        source: A sweep file or a recipe, by path or by a built-in's name.
        overrides: Settings for every run.
        grid: Further axes: the values to try, by dotted name.
        seeds: In place of the file's seeds.
        only: The variants or rows to run. By default, all.
        smoke: Whether each run is cut to a few steps and tasks.
        launcher: In place of the file's.
        stored: For a sweep that is resumed, each stored run's label and folder.

    Returns:
        The sweep file, and its runs seed by seed, so that an early stop leaves a whole table.
    """
    folders = {label: folder.name.rpartition("-seed")[0] for label, folder in stored}
    sweep, points = list_points(source, overrides, grid, seeds, only, folders, launcher, smoke)
    listed = sweep.seeds
    recipes = _plan_rows(points, smoke, {label: f for label, f in stored if is_of_other_release(f)})
    problems = list(_find_equal_rows(points, recipes, ignore_seed=bool(listed)))
    if not (problems or smoke):  # a smoke run caps steps and tasks, whatever the grid says
        problems = list(_find_idle_axes(points, recipes))
    if problems:
        raise UserError(*problems)
    folders, runs = name_folders(list(points), folders), []
    for seed in dict.fromkeys(listed) or [None]:
        for label, (recipe, plan) in recipes.items():
            own = {"name": label, "seed": recipe.seed if seed is None else seed}
            folder = f"{folders[label]}-seed{own['seed']}"
            runs.append(PlannedRun(folder, replace(plan, recipe=plan.recipe.changed(**own))))
    return sweep, runs


def plan_each(labels: Collection[str], plan: Callable[[str], T]) -> dict[str, T]:
    """Plan every row by its label, or raise each problem once, with the rows that have it."""
    plans, problems = {}, defaultdict(list)
    with progress("checking the recipes", len(labels)) as advance:
        for label in labels:
            try:
                plans[label] = plan(label)
            except UserError as error:
                for problem in error.problems:
                    problems[problem].append(f'"{label}"')
            advance()
    if problems:
        named = {problem: f"in {', '.join(rows)}: " for problem, rows in problems.items()}
        common = {problem: "" for problem, rows in problems.items() if len(rows) == len(labels)}
        raise UserError(*(where + problem for problem, where in (named | common).items()))
    return plans


def command_line(
    source: str | Path,
    overrides: Overrides,
    grid: Mapping[str, Sequence[Any]] | None,
    seeds: Sequence[int],
    only: Sequence[str],
    verb: str = "sweep",
    further: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """Write the command that plans these runs, for sharing: absolute paths keep their last part.

    Args:
        source: As for `plan_sweep`, like the other arguments.
        overrides: Settings for every run.
        grid: Further axes.
        seeds: In place of the file's seeds.
        only: The variants or rows to run.
        verb: `sweep` or `tune`.
        further: Other options of that command, each with its values.

    Returns:
        The command, quoted for a shell.
    """
    words = ["fsl", verb, str(source), *as_text(overrides)]
    options = {
        "--grid": as_text(shareable(list_axes(grid))),
        "--seeds": [",".join(map(str, list_values(seeds)))],
        "--only": only,
        **(further or {}),
    }
    for option, values in options.items():
        words += [word for value in values if value for word in (option, value)]
    return shlex.join(shareable(words))


def _plan_rows(
    points: dict[str, Point], smoke: bool, older: dict[str, Path]
) -> dict[str, tuple[Recipe, Plan]]:
    """Give each row's recipe and plan by its label, or raise each problem once.

    `older` has a run of each row that another release began. Such a row keeps its recipe, and a
    new row that asks for the same data gets it as that release's defaults gave it.
    """

    listings = Listings()

    @cache
    def read(label: str) -> Settings:
        return read_recipe(points[label].file, points[label].overrides)

    def plan(label: str) -> tuple[Recipe, Plan]:
        for other in sorted(older.keys() & points, key=label.__ne__):
            if all(read(other).values.get(key) == read(label).values.get(key) for key in DATA):
                sections = () if other == label else DATA
                recipe = load_resumed(read(label), older[other], sections=sections)
                return recipe, replace(plan_run(recipe, smoke, True, listings))
        recipe = validate(read(label))
        return recipe, replace(
            plan_run(recipe, smoke, False, listings)
        )  # without its listing of the data

    return plan_each(points, plan)


def _find_equal_rows(
    points: dict[str, Point], recipes: dict[str, tuple[Recipe, Plan]], ignore_seed: bool
) -> Iterator[str]:
    """Describe rows whose labels promise different settings, but which have the same recipe."""
    alike = defaultdict(list)
    for label, (recipe, _) in recipes.items():
        seed = 0 if ignore_seed else recipe.seed
        alike[digest(recipe.changed(name="", seed=seed).plain())].append(label)
    for labels in alike.values():
        if len({(points[label].file, *points[label].overrides) for label in labels}) > 1:
            yield (
                f'the rows "{labels[0]}" and "{labels[-1]}" have the same settings, so whatever '
                "was to set them apart has no effect. The grid goes over a variant's overrides, "
                "and the command line over both. Change one of those, or leave a row out."
            )


def _find_idle_axes(
    points: dict[str, Point], recipes: dict[str, tuple[Recipe, Plan]]
) -> Iterator[str]:
    """Describe each axis that changes no run at all, as one over a skipped stage's options."""
    outcomes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for label, point in points.items():
        resolved = recipes[label][1].recipe
        outcome = digest(resolved.changed(name="", stages=resolved.active_stages).plain())
        for axis in point.places:
            elsewhere = digest(point.variant, point.places | {axis: None})
            outcomes[axis][elsewhere].append(outcome)
    for axis, lines in outcomes.items():
        varied = [line for line in lines.values() if len(line) > 1]
        if varied and all(len(set(line)) == 1 for line in varied):
            yield (
                f"the grid over {axis} has no effect: every value gives the same run. An override "
                "may replace it, or its stage may have no steps or be skipped by the method. "
                "Remove that axis, or what cancels it."
            )


def name_folders(labels: list[str], stored: Mapping[str, str]) -> dict[str, str]:
    """Give each new label a safe folder name, distinct even where case doesn't count."""
    folders, taken = dict(stored), set(stored.values())
    for label in (label for label in labels if label not in stored):
        name = re.sub(r"[^a-z0-9_.=+]+", "-", label.lower())[:MAX_FOLDER_LENGTH]
        name = name.strip("-.") or "run"
        folders[label] = f"{name}-{digest(label)[:6]}" if name in taken else name
        taken.add(folders[label])
    return folders
