"""tuned.yaml: a sweep of each row's best settings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fsl_core.files import write_text
from fsl_core.privacy import without_credentials
from fsl_core.recipe.library import BUILTIN, builtin_recipes
from fsl_core.recipe.reading import read_overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.recipe.yaml_text import dump
from fsl_core.runs.sweeps.grid import as_text
from fsl_core.runs.sweeps.schema import Sweep, read_sweep_file
from fsl_core.runs.tuning.search import Search

HEADING = "# Settings chosen on validation classes:  fsl sweep tuned.yaml --seeds 0,1,2\n"


def write_winners(path: Path, sweep: Sweep, searches: Sequence[Search]) -> None:
    """Write a sweep on the test split, which runs from any folder.

    A row that an earlier command tuned keeps its place, as it does in search.json.
    """
    earlier = read_sweep_file(path).variants if path.exists() else []
    variants = {each.name: each.model_dump(exclude_defaults=True) for each in earlier}
    variants |= {each.label: _describe_variant(each) for each in searches}
    content = {"name": sweep.name, "variants": list(variants.values())}
    content |= sweep.model_dump(include={"seeds", "launcher"}, exclude_defaults=True)
    write_text(path, HEADING + dump(content))


def _describe_variant(search: Search) -> dict[str, Any]:
    chosen: dict[str, Any] = {"evaluate.split": "test"}
    if search.finished:
        chosen = search.finished[0].settings | chosen | {"tuning_trials": search.budget}
    given = read_overrides([*search.point.overrides, *as_text(chosen)]).values
    overrides = dict(_list_leaves(given)) | _list_paths(search.load(chosen, as_trial=False))
    recipe = _name_recipe(search.point.file.absolute())
    return {"name": search.label, "recipe": recipe, "overrides": without_credentials(overrides)}


def _list_paths(recipe: Recipe) -> dict[str, Any]:
    """List the settings that name files, which may have been given from the working directory."""
    plain = recipe.plain()
    paths: dict[str, Any] = {}
    if not Path(os.environ.get("FSL_DATA", "")).expanduser().is_absolute():
        tested = recipe.dataset, recipe.evaluate.dataset
        for section, choice in zip(
            (plain["dataset"], plain["evaluate"]["dataset"]), tested, strict=True
        ):
            if choice and choice.component.folder:
                section["root"] = str(choice.build().root)
    for name, value in _list_leaves(plain):
        values = value if isinstance(value, list) else [value]
        if any(isinstance(each, str) and Path(each).is_absolute() for each in values):
            # Another name would drop the component's options.
            paths |= {"backbone": plain["backbone"]} if name == "backbone.name" else {name: value}
    return paths


def _list_leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Give settings by dotted name. Unlike `flatten`, it keeps what such names can't say."""
    for key, value in values.items():
        if isinstance(value, Mapping) and value and not any("." in name for name in value):
            yield from _list_leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _name_recipe(file: Path) -> str:
    if file in builtin_recipes().values():
        return file.stem
    return file.relative_to(BUILTIN).as_posix() if file.is_relative_to(BUILTIN) else str(file)
