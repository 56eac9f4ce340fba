"""The rows of a sweep that a command asks for, by label."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch

from fsl_core.console import note
from fsl_core.errors import UserError, suggest
from fsl_core.recipe.reading import Overrides, read_overrides
from fsl_core.recipe.settings import Settings
from fsl_core.runs.sweeps.grid import Point, as_text, expand, list_values
from fsl_core.runs.sweeps.schema import Sweep, find_sweep, read_sweep_file, validate_sweep


def list_points(
    source: str | Path,
    overrides: Overrides,
    grid: Mapping[str, Sequence[Any]] | None,
    seeds: Sequence[int],
    only: Sequence[str],
    stored: Collection[str] = (),
    launcher: str | Mapping[str, Any] | None = None,
    smoke: bool = False,
) -> tuple[Sweep, dict[str, Point]]:
    """Read a sweep with the seeds that apply, and its rows by label. `stored` has known labels."""
    path = find_sweep(source)
    sweep = _narrowed(read_sweep_file(path), only)
    if not (only or smoke or _may_have_gpu(launcher or sweep.launcher)):
        sweep = _without_gpu_variants(sweep)
    values = {"name": sweep.name, "grid": list_axes(grid), "seeds": list_values(seeds)}
    given = validate_sweep(Settings(values, {(): "the arguments"}))
    settings = as_text(overrides)
    sets_seed = "seed" in read_overrides(settings).values
    listed = given.seeds or ([] if sets_seed else sweep.seeds)
    expanded = expand(sweep, path, given.grid, settings, len(listed) or 1)
    return sweep.changed(seeds=listed), _choose_rows(_label_points(list(expanded), stored), only)


def list_axes(grid: Mapping[str, Sequence[Any]] | None) -> dict[str, list[Any]]:
    return {axis: list_values(values) for axis, values in (grid or {}).items()}


def _narrowed(sweep: Sweep, only: Sequence[str]) -> Sweep:
    """Keep the variants that may have the rows asked for, so that no other needs to be sound."""
    if not (only and sweep.variants):
        return sweep
    names = [variant.name.partition(", ")[0] for variant in sweep.variants]
    wanted = [name.partition(", ")[0] for name in only]
    _check_known("variant", wanted, names)
    kept = [each for each, name in zip(sweep.variants, names, strict=True) if name in wanted]
    return sweep.changed(variants=kept)


def _choose_rows(points: dict[str, Point], only: Sequence[str]) -> dict[str, Point]:
    """Keep the rows whose labels begin with one of `only`, as `castle, shots=1` with `castle`."""
    names = {label: set(accumulate(label.split(", "), "{}, {}".format)) for label in points}
    _check_known("row", only, set().union(*names.values()))
    return {label: points[label] for label in points if not only or names[label] & set(only)}


def _check_known(kind: str, wanted: Sequence[str], known: Collection[str]) -> None:
    if unknown := [name for name in wanted if name not in known]:
        raise UserError(*(f'the sweep has no {kind} "{n}". {suggest(n, known)}' for n in unknown))


def _may_have_gpu(launcher: str | Mapping[str, Any] | None) -> bool:
    name = launcher.get("name") if isinstance(launcher, Mapping) else launcher
    return name not in (None, "local") or torch.cuda.is_available()


def _without_gpu_variants(sweep: Sweep) -> Sweep:
    """Leave out the variants that would take a CPU weeks, and say so."""
    if not (names := dict.fromkeys(each.name for each in sweep.variants if each.needs_gpu)):
        return sweep
    left_out = f"{', '.join(names)}. Name one with --only to run it on the CPU."
    if not (kept := [each for each in sweep.variants if not each.needs_gpu]):
        raise UserError(f"every variant of {sweep.name} needs a GPU: {left_out}")
    note(f"There is no GPU, so these variants are left out: {left_out}")
    return sweep.changed(variants=kept)


def _label_points(points: list[Point], stored: Collection[str]) -> dict[str, Point]:
    """Give each row its label. A stored row keeps its own, in whatever order the axes now are."""
    by_words = defaultdict(list)
    for label in stored:
        by_words[frozenset(label.split(", "))].append(label)

    def choose(point: Point) -> str:
        for parts in (point.shared_parts, point.parts):
            written = ", ".join(parts)
            if written in stored:
                return written
            for label in by_words[frozenset(written.split(", "))]:
                if len(label) == len(written) and all(f", {p}, " in f", {label}, " for p in parts):
                    return label
        return ", ".join(point.shared_parts)

    labels = [choose(point) for point in points]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise UserError(f'the sweep has "{repeated[0]}" twice. Rename or remove one.')
    return dict(zip(labels, points, strict=True))
