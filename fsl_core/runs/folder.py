"""A run's folder. No run writes into another's."""

import itertools
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fsl_core import distributed
from fsl_core.errors import UserError
from fsl_core.files import is_leftover, read_json, write_json, write_text
from fsl_core.plugins.local import copy_plugins
from fsl_core.plugins.options import flatten
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.reading import read_settings_file
from fsl_core.recipe.schema import Recipe
from fsl_core.recipe.yaml_text import dump

RUN_FORMAT = 1
RUNS = Path("runs")
FREE_TO_CHANGE = ("name", "tracker", "callbacks", "device", "precision", "checkpoint_seconds")
"""Settings that a resumed run may differ in. The precision in effect is compared apart."""


def new_folder(name: str) -> Path:
    """Make a folder in `runs/` that no other run has."""
    stem = re.sub(r"[^\w.-]+", "_", name) + time.strftime("-%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        if _make(folder):
            break
    return folder


def check_usable(folder: Path, resume: bool) -> None:
    """Refuse a folder that has anything in it, unless it is a run to be resumed."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a new folder.")
    if all(map(is_leftover, folder.glob("*"))):
        return
    if not (folder / "run.json").exists():
        raise UserError(f"{folder} is not empty. Give --out a new folder.")
    if not resume:
        raise UserError(f"{folder} already holds a run. Add --resume, or give --out a new folder.")


def model_folder(run_folder: Path, draw: int) -> Path:
    return run_folder / (f"model_draw{draw + 1}" if draw else "model")


def as_stored(recipe: Recipe, folder: Path) -> Recipe:
    """`recipe` with any old defaults that the run in `folder` began with."""
    if not (folder / "recipe.yaml").is_file():
        return recipe
    stored = flatten(read_settings_file(folder / "recipe.yaml").values)
    supplied: dict[str, Any] = {}
    for kind in ("dataset", "backbone"):
        choice = getattr(recipe, kind)
        defaults = choice.component.recipe_defaults(choice.options)
        supplied |= defaults.get("preprocess", {})
        # Options that are newer than the run, and that a recipe now turns on by default.
        fields = choice.component.Options.model_fields
        old = {name: fields[name].default for name in defaults.get(kind, {}) if name in fields}
        old |= choice.component.stored_defaults
        old = {name: value for name, value in old.items() if f"{kind}.{name}" not in stored}
        if old and stored.get(f"{kind}.name") == choice.name:
            recipe = recipe.changed(**{kind: choice.changed(**old)})
    now = recipe.preprocess
    kept = {
        name: first
        for name, first in {"square": "crop", "interpolation": "bicubic"}.items()
        if getattr(now, name) == supplied.get(name)
        and stored.get(f"preprocess.{name}", first) == first
    }
    kept |= {} if "preprocess.value_range" in stored else {"value_range": None}  # type: ignore[dict-item]
    return recipe.changed(preprocess=now.changed(**kept))


@contextmanager
def claimed(folder: Path, recipe: Recipe, facts: dict[str, Any], resume: bool) -> Iterator[None]:
    """Hold `folder` for one run. `facts` are what must stay the same besides the recipe."""
    if not distributed.is_leader():
        yield
        return
    _make(folder)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"another process is running in {folder}.") from None
    try:
        check_usable(folder, resume)
        if (folder / "recipe.yaml").exists():
            _refuse_changes(folder, recipe, facts)
            if not (folder / "results.json").exists():
                copy_plugins(recipe.plugins, folder)  # a fault in one may have been mended
        else:
            write_json(folder / "run.json", facts, RUN_FORMAT)
            plugins = copy_plugins(recipe.plugins, folder)
            write_text(folder / "recipe.yaml", dump(recipe.plain() | {"plugins": plugins}))
        yield
    finally:
        lock.release()


def _make(folder: Path) -> bool:
    """Whether the folder is new."""
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        if not folder.parent.is_dir():
            raise UserError(f"can't make {folder}: {folder.parent} is a file.") from None
        return False
    except OSError as error:
        raise UserError(f"can't make the folder {folder}: {error.strerror}.") from error
    return True


def _refuse_changes(folder: Path, recipe: Recipe, facts: dict[str, Any]) -> None:
    def compared(settings: dict[str, Any], facts: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in settings.items() if key not in FREE_TO_CHANGE}
        kept["plugins"] = [Path(file).name for file in settings.get("plugins", ())]
        return flatten(kept | facts | {"the order of stages": list(settings.get("stages", ()))})

    before = compared(
        read_settings_file(folder / "recipe.yaml").values,
        read_json(folder / "run.json", RUN_FORMAT),
    )
    now = compared(recipe.plain(), facts | {"format": before["format"]})
    changes = [
        f"can't resume {folder}: {key} was {before[key]}, and is now {now.get(key, 'different')}."
        for key in before
        if key not in now or before[key] != now[key]
    ]
    if not changes and now.keys() - before.keys():  # options that the stored recipe leaves out
        plugins = {"plugins": list(map(str, recipe.plugins))}
        defaults = flatten(as_stored(load_recipe(folder / "recipe.yaml", plugins), folder).plain())
        changes = [
            f"can't resume {folder}: {key} wasn't set, and is now {value}."
            for key, value in flatten(recipe.plain()).items()
            if key in now and key not in before and defaults.get(key) != value
        ]
    if changes:
        raise UserError(*changes)
