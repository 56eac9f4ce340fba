"""Expands a sweep's variants and grid into rows, each with its recipe and overrides."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsl_core.components.options import flatten
from fsl_core.errors import UserError
from fsl_core.files import digest
from fsl_core.privacy import shareable
from fsl_core.recipe.library import find_recipe
from fsl_core.recipe.reading import Overrides, read_overrides, read_with_bases
from fsl_core.runs.sweeps.schema import Sweep, Variant

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Point:
    """One row of a sweep: a variant at one point of its grid."""

    parts: list[str]
    """Its variant's name, and a value such as `lr=0.01` for each axis."""
    shared_parts: list[str]
    """The same parts without absolute paths or credentials."""
    variant: str
    places: dict[str, int]
    """By axis, which of its values the row has."""
    file: Path
    overrides: list[str]
    fixed: set[str]
    """The settings that make the row what it is, which no search may change unasked: those of its
    axes and the command line, and the method's options that its variant sets."""


def expand(
    sweep: Sweep, path: Path, grid: Mapping[str, list[Any]], last: list[str], seeds: int = 1
) -> Iterator[Point]:
    """Yield a sweep's rows, unless they would make over `MAX_RUNS` runs.

    Args:
        sweep: The sweep file's content.
        path: That file, beside which recipes are looked for.
        grid: Further axes, which go over the file's.
        last: The command line's overrides. One that sets an axis's option replaces the axis.
        seeds: How many runs each row has.

    Returns:
        The rows, variant by variant.
    """
    fixed = _settings_given(last)
    variants = [
        (variant, _free_axes({**sweep.grid, **variant.grid, **grid}, fixed))
        for variant in sweep.variants or [Variant(name=sweep.name)]
    ]
    if seeds * sum(math.prod(map(len, axes.values())) for _, axes in variants) > MAX_RUNS:
        raise UserError(
            f"the sweep {sweep.name} has over {MAX_RUNS:,} runs, counting every variant, point of "
            "the grid and seed. Try fewer values, or split it into several sweeps."
        )
    for variant, axes in variants:
        file = _find_recipe(sweep, variant, path)
        for places in itertools.product(*(range(len(values)) for values in axes.values())):
            place = dict(zip(axes, places, strict=True))
            values = {axis: axes[axis][place[axis]] for axis in axes}
            named = [variant.name] if sweep.variants or not axes else []
            parts = [_label(axis, value, list(axes)) for axis, value in values.items()]
            shared = [_shared_label(axis, value, list(axes)) for axis, value in values.items()]
            earlier = [*as_text(sweep.overrides), *as_text(variant.overrides)]
            overrides = _keep_options(file, [*earlier, *_interleave(values, last, fixed)])
            own = {
                n for n in _settings_given(as_text(variant.overrides)) if n.startswith("method.")
            }
            own |= _settings_given(_interleave(values, last, fixed))
            labels = [*named, *parts], [*named, *shared]
            yield Point(*labels, variant.name, place, file, overrides, own)


def as_text(overrides: Overrides) -> list[str]:
    """Write overrides as on the command line. Values become JSON, which is YAML."""
    if not isinstance(overrides, Mapping):
        return list(overrides)
    return [f"{name}={_to_json(value)}" for name, value in overrides.items()]


def list_values(values: Any) -> list[Any]:
    """Make a plain list of an axis's values or the seeds: one value, or any array or sequence.

    Only one value past `MAX_RUNS` is read, which is enough to refuse the sweep.
    """
    is_single = isinstance(values, str | Mapping) or getattr(values, "ndim", 1) == 0
    several = values if isinstance(values, Iterable) and not is_single else [values]
    return list(json.loads(_to_json(list(itertools.islice(several, MAX_RUNS + 1)))))


def _to_json(value: Any) -> str:
    def simplify(other: Any) -> Any:
        if hasattr(other, "tolist"):  # NumPy's and torch's arrays and scalars
            return other.tolist()
        if isinstance(other, Mapping):
            return dict(other)
        return list(other) if isinstance(other, range) else str(other)

    return json.dumps(value, ensure_ascii=False, default=simplify)


def _find_recipe(sweep: Sweep, variant: Variant, path: Path) -> Path:
    if not (recipe := variant.recipe or sweep.recipe):
        raise UserError(f'{path}: "{variant.name}" has no recipe. Add `recipe: NAME`.')
    try:
        return find_recipe(recipe, path.parent)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _settings_given(overrides: list[str]) -> set[str]:
    """List the dotted names that overrides set. `method` and `method.name` are one setting."""

    leaves = flatten(read_overrides(overrides).values)
    spellings = (each for n in leaves for each in (n, n.removesuffix(".name"), f"{n}.name"))
    return {*map(_name, overrides), *spellings}


def _free_axes(axes: dict[str, list[Any]], fixed: set[str]) -> dict[str, list[Any]]:
    free = {axis: values for axis, values in axes.items() if not fixed >= set(_names(axis))}
    if any("seed" in _names(axis) for axis in free):
        raise UserError("seed can't be an axis of the grid. Use seeds, or --seeds.")
    return free


def _interleave(values: dict[str, Any], last: list[str], fixed: set[str]) -> list[str]:
    """Order a point's values and the command line so that a component's name precedes its options.

    The other way round, naming the component would drop them.
    """
    chosen = {name: value for axis, value in values.items() for name in _names(axis)}
    names = sorted(chosen.keys() - fixed, key=lambda name: (name.count("."), name))
    leaves = flatten(read_overrides(last).values)
    components = [f"{k.removesuffix('.name')}." for k, v in leaves.items() if isinstance(v, str)]
    after = {name: chosen[name] for name in names if name.startswith(tuple(components))}
    before = {name: chosen[name] for name in names if name not in after}
    return [*as_text(before), *last, *as_text(after)]


def _keep_options(file: Path, overrides: list[str]) -> list[str]:
    """Rewrite `method=castle` as `method.name=castle` where that is the method already.

    The bare name would drop the options that earlier overrides gave it.
    """
    settings, kept = read_with_bases(file), []
    for override in overrides:
        name, given = _name(override), read_overrides([override])
        value = flatten(given.values).get(name)
        if isinstance(value, str) and flatten(settings.values).get(f"{name}.name") == value:
            kept += as_text({f"{name}.name": value})
        else:
            kept.append(override)
        settings = given.over(settings)
    return kept


def _label(axis: str, value: Any, axes: list[str]) -> str:
    """`castle` for a method, and `lr=0.01` where no other axis ends in `lr`."""
    text = value if isinstance(value, str) else _to_json(value)
    ends = [_names(each)[0].rpartition(".")[2] for each in axes]
    end = ends[axes.index(axis)]
    if axis == "method":
        return text
    return f"{end if ends.count(end) == 1 and end != 'name' else _names(axis)[0]}={text}"


def _shared_label(axis: str, value: Any, axes: list[str]) -> str:
    """Label a value without its paths. A hash tells apart paths that end alike."""
    label = _label(axis, shareable(value), axes)
    return label if shareable(value) == value else f"{label} ({digest(value)[:6]})"


def _names(axis: str) -> list[str]:
    return [name.strip() for name in axis.split(",")]


def _name(override: str) -> str:
    return override.partition("=")[0].strip()
