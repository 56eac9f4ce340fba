"""A sweep's runs, every one checked before any starts."""

import itertools
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsl_core.console import progress
from fsl_core.errors import UserError, suggest
from fsl_core.files import digest
from fsl_core.recipe.library import find_recipe
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.recipe.settings import Settings
from fsl_core.runs.plan import check
from fsl_core.sweeps.schema import Sweep, Variant, find_sweep, read_sweep_file, validate_sweep

LONGEST_FOLDER = 80


@dataclass(frozen=True)
class PlannedRun:
    folder: str
    """Its name in the sweep's folder."""
    recipe: Recipe
    """Named by its label."""
    resolved: Recipe
    """As its recipe.yaml will have it."""


def plan_sweep(
    source: str | Path,
    overrides: Overrides = (),
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    only: Sequence[str] = (),
    smoke: bool = False,
) -> tuple[str, list[PlannedRun]]:
    """The sweep's name, and its runs seed by seed, so that an early stop leaves a whole table."""
    path = find_sweep(source)
    sweep = _narrowed(read_sweep_file(path), only)
    values = {"name": sweep.name, "grid": dict(grid or {}), "seeds": list(seeds)}
    given = validate_sweep(Settings(values, {(): "the arguments"}))
    settings = _as_text(overrides)
    recipes = _checked(list(_points(sweep, path, given.grid, settings)), smoke)
    sets_seed = any(_name(setting) == "seed" for setting in settings)
    seeds = given.seeds or ([] if sets_seed else sweep.seeds)
    folders, runs = _folders(list(recipes)), []
    for seed in dict.fromkeys(seeds) or [None]:
        for label, (recipe, resolved) in recipes.items():
            own = {"name": label, "seed": recipe.seed if seed is None else seed}
            folder = f"{folders[label]}-seed{own['seed']}"
            runs.append(PlannedRun(folder, recipe.changed(**own), resolved.changed(**own)))
    return sweep.name, runs


def command_line(
    source: str | Path,
    overrides: Overrides,
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
    only: Sequence[str],
) -> str:
    """The command that plans these runs."""
    words = ["fsl", "sweep", str(source), *_as_text(overrides)]
    options = {"--grid": _as_text(grid), "--seeds": [",".join(map(str, seeds))], "--only": only}
    for option, values in options.items():
        words += [word for value in values if value for word in (option, value)]
    return shlex.join(words)


def _narrowed(sweep: Sweep, only: Sequence[str]) -> Sweep:
    names = [variant.name for variant in sweep.variants]
    if unknown := [name for name in only if name not in names]:
        raise UserError(*(f'the sweep has no variant "{n}". {suggest(n, names)}' for n in unknown))
    return sweep.changed(variants=[each for each in sweep.variants if each.name in (only or names)])


def _points(
    sweep: Sweep, path: Path, grid: Mapping[str, list[Any]], last: list[str]
) -> Iterator[tuple[str, Path, list[str]]]:
    """Each row's label, recipe and overrides. An override in `last` replaces an axis."""
    fixed = {_name(setting) for setting in last}
    for variant in sweep.variants or [Variant(name=sweep.name)]:
        if not (recipe := variant.recipe or sweep.recipe):
            raise UserError(f'{path}: "{variant.name}" has no recipe. Add `recipe: NAME`.')
        try:
            file = find_recipe(recipe, path.parent)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        axes = {**sweep.grid, **variant.grid, **grid}
        axes = {axis: each for axis, each in axes.items() if not fixed >= set(_names(axis))}
        if "seed" in axes:
            raise UserError("seed can't be an axis of the grid. Use seeds, or --seeds.")
        for values in itertools.product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            parts = [_label(axis, value, list(axes)) for axis, value in point.items()]
            label = ", ".join([variant.name, *parts] if sweep.variants or not parts else parts)
            # A component's name goes before its options, which renaming it would drop.
            chosen = [(name, value) for axis, value in point.items() for name in _names(axis)]
            chosen.sort(key=lambda pair: pair[0].count("."))
            sources = (sweep.overrides, variant.overrides, dict(chosen))
            yield label, file, [*(text for each in sources for text in _as_text(each)), *last]


def _checked(
    points: list[tuple[str, Path, list[str]]], smoke: bool
) -> dict[str, tuple[Recipe, Recipe]]:
    """By label, each recipe as written and as resolved; or each problem, once."""
    recipes, problems = {}, defaultdict(list)
    labels = [label for label, _, _ in points]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise UserError(f'the sweep has "{repeated[0]}" twice. Rename or remove one.')
    with progress("checking the sweep", len(points)) as advance:
        for label, file, overrides in points:
            try:
                recipe = load_recipe(file, overrides)
                recipes[label] = recipe, check(recipe, smoke=smoke).recipe
            except UserError as error:
                for problem in error.problems:
                    problems[problem].append(f'"{label}"')
            advance()
    if problems:
        raise UserError(
            *(
                problem if len(labels) == len(points) else f"in {', '.join(labels)}: {problem}"
                for problem, labels in problems.items()
            )
        )
    return recipes


def _folders(labels: list[str]) -> dict[str, str]:
    """A safe folder name for each label, distinct even where case doesn't count."""
    folders: dict[str, str] = {}
    for label in labels:
        name = re.sub(r"[^a-z0-9_.=+]+", "-", label.lower())[:LONGEST_FOLDER].strip("-.") or "run"
        folders[label] = f"{name}-{digest(label)[:6]}" if name in folders.values() else name
    return folders


def _label(axis: str, value: Any, axes: list[str]) -> str:
    """`castle` for a method, and `lr=0.01` where no other axis ends in `lr`."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    ends = [_names(each)[0].rpartition(".")[2] for each in axes]
    end = ends[axes.index(axis)]
    if axis == "method":
        return text
    return f"{end if ends.count(end) == 1 and end != 'name' else _names(axis)[0]}={text}"


def _as_text(overrides: Overrides) -> list[str]:
    """As on the command line. JSON is YAML."""
    if not isinstance(overrides, Mapping):
        return list(overrides)
    return [
        f"{name}={json.dumps(value, ensure_ascii=False, default=str)}"
        for name, value in overrides.items()
    ]


def _names(axis: str) -> list[str]:
    return [name.strip() for name in axis.split(",")]


def _name(override: str) -> str:
    return override.partition("=")[0].strip()
