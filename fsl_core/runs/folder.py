"""A run's folder. No run writes into another's."""

import itertools
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fsl_core import distributed
from fsl_core.components.options import flatten
from fsl_core.components.sources import copy_plugins
from fsl_core.errors import UserError
from fsl_core.files import is_leftover, write_text
from fsl_core.migrations import current_format, read_stored, write_stored
from fsl_core.migrations.recipes import public_name, respell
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
        if make_folder(folder):
            break
    return folder


def check_usable(folder: Path, resume: bool, kind: str = "run") -> None:
    """Refuse a folder that has anything in it, unless that is a run or a sweep to be resumed."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a new folder.")
    if all(map(is_leftover, folder.glob("*"))):
        return
    if not (folder / f"{kind}.json").exists():
        raise UserError(f"{folder} is not empty. Give --out a new folder.")
    if not resume:
        raise UserError(
            f"{folder} already holds a {kind}. Add --resume, or give --out a new folder."
        )


def model_folder(run_folder: Path, draw: int) -> Path:
    return run_folder / (f"model_draw{draw + 1}" if draw else "model")


def is_of_other_release(folder: Path) -> bool:
    """Tell whether a folder has a run that another release began, whose defaults may differ."""
    path = folder / "run.json"
    return path.exists() and read_stored("run", path)["version"] != VERSION


def load_resumed(
    given: Settings, folder: Path, trust_code: bool = False, sections: Collection[str] = ()
) -> Recipe:
    """Put what the user gives over a stored run's recipe, so that no newer default gets in.

    Args:
        given: The settings of the command that goes on with the run.
        folder: The run's folder.
        trust_code: As for `load_recipe`.
        sections: The only ones to take from the run. By default, all.

    Returns:
        The stored recipe, unless `given` contradicts it, which `lock` then reports.
    """
    stored = read_settings_file(folder / "recipe.yaml").values
    free, values = (*FREE_TO_CHANGE, "plugins"), given.values
    kept = {k: v for k, v in stored.items() if k not in free and k in (sections or stored)}
    if (dataset := kept["dataset"]["name"]) != public_name(dataset) or is_of_other_release(folder):
        # Another release's built-in recipes may have said something else.
        own = {key: value for key, value in given.own_values.items() if key in kept}
        values = respell({k: v for k, v in values.items() if k not in kept} | own, kept)
    return validate(replace(given, values=merge_sections(kept, values)), trust_code)


@contextmanager
def hold(folder: Path, resume: bool, kind: str = "run") -> Iterator[None]:
    """Keep other processes out of a run's or a sweep's folder, which is made if need be."""
    make_folder(folder)
    try:
        held = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise UserError(f"another {kind} is running in {folder}.") from None
    with held:
        check_usable(folder, resume, kind)
        yield


@contextmanager
def lock(folder: Path, recipe: Recipe, facts: dict[str, Any], resume: bool) -> Iterator[None]:
    """Hold `folder` for one run. `facts` are what must stay the same besides the recipe."""
    if not distributed.is_leader():
        yield
        return
    with hold(folder, resume):
        if not (folder / "recipe.yaml").exists():
            write_stored("run", folder / "run.json", facts | {"version": VERSION})
            stored = {"format": current_format("recipe"), **recipe.plain()}
            stored["plugins"] = copy_plugins(recipe.plugins, folder)
            stored["tracker"] = without_credentials(stored["tracker"])
            write_text(folder / "recipe.yaml", dump(stored))
        elif changes := list_changes(folder, recipe, facts):
            raise UserError(*changes)
        elif not (folder / "results.json").exists():
            copy_plugins(recipe.plugins, folder)  # a fault in one may have been mended
        yield


def make_folder(folder: Path) -> bool:
    """Make a folder unless it exists, and return whether it is new."""
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        if not folder.is_dir():
            raise UserError(f"can't make the folder {folder}: a file is in the way.") from None
        return False
    except OSError as error:
        raise UserError(f"can't make the folder {folder}: {error.strerror}.") from error
    return True


def list_changes(folder: Path, recipe: Recipe, facts: dict[str, Any]) -> list[str]:
    """List how a recipe, its code and some of a run's `facts` differ from the stored ones."""

    def select(settings: dict[str, Any], facts: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in settings.items() if key not in FREE_TO_CHANGE}
        kept["plugins"] = [Path(file).name for file in settings.get("plugins", ())]
        return flatten(kept | facts | {"the order of stages": list(settings.get("stages", ()))})

    known = read_stored("run", folder / "run.json")
    before = select(read_settings_file(folder / "recipe.yaml").values, known)
    now = select(recipe.plain(), known | facts)
    changes = [
        f"{key} was {before[key]}, and is now {now.get(key, 'different')}."
        for key in before
        if key not in now or before[key] != now[key]
    ]
    if not changes:  # an option that its plugin has gained since, or a key of a mapping
        given, added = flatten(recipe.as_given().own_values), now.keys() - before
        changes = [f"{k} wasn't set, and is now {now[k]}." for k in given if k in added]
    if (folder / "results.json").exists():
        code = read_stored("results", folder / "results.json")["provenance"]["code"]
        changes += [
            f"the code of the {name} has changed since the run finished."
            for name, found in recipe.identify_code().items()
            if found.startswith("source") and code.get(name, found) != found
        ]
    return [f"can't resume {folder}: {change}" for change in changes]
