"""A run's folder. No run writes into another's."""

import itertools
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fsl_core import distributed
from fsl_core.errors import UserError
from fsl_core.files import is_leftover, write_text
from fsl_core.migrations import current_format, read_stored, write_stored
from fsl_core.migrations.recipes import respell
from fsl_core.plugins.code import identify_code
from fsl_core.plugins.options import flatten
from fsl_core.plugins.sources import copy_plugins
from fsl_core.privacy import without_credentials
from fsl_core.recipe.load import validate
from fsl_core.recipe.reading import read_settings_file
from fsl_core.recipe.schema import Recipe
from fsl_core.recipe.settings import Settings, merge_sections
from fsl_core.recipe.yaml_text import dump
from fsl_core.version import VERSION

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


def resumed_recipe(given: Settings, folder: Path, trust_code: bool = False) -> Recipe:
    """Put what the user gives over a stored run's recipe, so that no newer default gets in.

    Args:
        given: The settings of the command that goes on with the run.
        folder: The run's folder.
        trust_code: As for `load_recipe`.

    Returns:
        The stored recipe, unless `given` contradicts it, which `claimed` then reports.
    """
    stored = read_settings_file(folder / "recipe.yaml").values
    free = (*FREE_TO_CHANGE, "plugins")
    values = given.values
    if read_stored("run", folder / "run.json")["version"] != VERSION:
        values = given.own_values | {key: values[key] for key in free if key in values}
    kept = {key: value for key, value in stored.items() if key not in free}
    return validate(
        replace(given, values=merge_sections(kept, respell(values, stored))), trust_code
    )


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
            write_stored("run", folder / "run.json", facts | {"version": VERSION})
            plugins = copy_plugins(recipe.plugins, folder)
            stored = {"format": current_format("recipe"), **recipe.plain(), "plugins": plugins}
            stored["tracker"] = without_credentials(stored["tracker"])
            write_text(folder / "recipe.yaml", dump(stored))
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

    stored = read_settings_file(folder / "recipe.yaml").values
    before = compared(stored, read_stored("run", folder / "run.json") | {"version": VERSION})
    now = compared(recipe.plain(), facts | {"version": VERSION})
    changes = [
        f"can't resume {folder}: {key} was {before[key]}, and is now {now.get(key, 'different')}."
        for key in before
        if key not in now or before[key] != now[key]
    ]
    if not changes:  # an option that its plugin has gained since, or a key of a mapping
        given = flatten(recipe.as_given().own_values)
        new = (key for key in now if key not in before and key in given)
        changes = [
            f"can't resume {folder}: {key} wasn't set, and is now {now[key]}." for key in new
        ]
    if (folder / "results.json").exists():
        code = read_stored("results", folder / "results.json")["provenance"]["code"]
        changes += [
            f"can't resume {folder}: the code of the {name} has changed since the run finished."
            for name, found in identify_code(recipe.changed(tracker=None, callbacks=[])).items()
            if found.startswith("source") and code.get(name, found) != found
        ]
    if changes:
        raise UserError(*changes)
