"""What a sweep file may say, and reading one."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, ValidationError

from fsl_core.components.options import Options, Several
from fsl_core.errors import UserError, suggest
from fsl_core.recipe.catalogue import builtin_sweeps
from fsl_core.recipe.library import builtin_recipes, find_recipe
from fsl_core.recipe.load import explain_mistake
from fsl_core.recipe.reading import read_with_bases
from fsl_core.recipe.settings import Settings

Grid = dict[str, Annotated[Several[Any], Field(min_length=1)]]


class Variant(Options):
    """One named row of the table, or one for each point of the grid."""

    name: str = Field(min_length=1, coerce_numbers_to_str=True)
    """Labels its runs."""
    recipe: str | None = None
    """In place of the sweep's."""
    overrides: dict[str, Any] = {}
    """Settings by dotted name, which go over the sweep's."""
    grid: Grid = {}
    """Further axes, for this variant alone."""
    needs_gpu: bool = False
    """Leave it out where the sweep would run on this machine's CPU, unless `--only` names it."""


class Sweep(Options):
    """Every variant is run at every point of the grid, with every seed."""

    name: str
    """Names the parent run in MLflow, and the default folder. By default, the file's name."""
    recipe: str | None = None
    """The base recipe: a path from the sweep file, or a built-in's name."""
    overrides: dict[str, Any] = {}
    """Settings by dotted name, for every run."""
    variants: list[Variant] = []
    """The first is the baseline of the comparison."""
    grid: Grid = {}
    """The values to try, by dotted name. Names joined by commas take each value together."""
    seeds: Several[NonNegativeInt] = []
    """By default, each recipe's own."""
    launcher: str | dict[str, Any] | None = None
    """What carries the runs out, with its options. By default, `local`."""


def find_sweep(source: str | Path) -> Path:
    """A file, or else a built-in sweep or recipe by name."""
    path, sweeps = Path(source).expanduser(), builtin_sweeps()
    if not path.is_file() and str(source).removesuffix(".yaml") in sweeps:
        return sweeps[path.stem]
    try:
        return find_recipe(source)
    except UserError:
        hint = suggest(path.stem, [*sweeps, *builtin_recipes()])
        raise UserError(f"there is no sweep or recipe {source}. {hint}") from None


def read_sweep_file(path: Path) -> Sweep:
    """A recipe stands for a sweep that has only that recipe."""
    given = read_with_bases(path)
    if not given.values.keys() & (Sweep.model_fields.keys() - {"name"}):
        return Sweep(name=path.stem, recipe=path.name)
    given.values.setdefault("name", path.stem)
    return validate_sweep(given)


def validate_sweep(given: Settings) -> Sweep:
    try:
        sweep = Sweep.model_validate(given.values)
    except ValidationError as error:
        mistakes = [explain_mistake(item) for item in error.errors()]
        problems = [f"{given.origin(key)}: {text}" for key, text in mistakes]
        raise UserError(*given.problems, *problems) from None
    if given.problems:
        raise UserError(*given.problems)
    return sweep
