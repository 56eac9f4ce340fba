"""Trackers outside a run: what `fsl log` and `fsl ui` do."""

from pathlib import Path
from typing import Any

from fsl_core.components.component import Tracker
from fsl_core.components.registry import installed
from fsl_core.console import note
from fsl_core.errors import UserError
from fsl_core.recipe.load import load_sections
from fsl_core.recipe.reading import Overrides, read_settings_file
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.records import read_sweep, run_folders

DEFAULT_TRACKER: dict[str, Any] = Recipe.model_fields["tracker"].default


def log(folder: Path | str, overrides: Overrides = ()) -> None:
    """Record a finished run, or a sweep and its finished runs. Repeating it adds nothing twice.

    Args:
        folder: The run's or the sweep's.
        overrides: They can name a tracker. By default it is the run's own, or MLflow if that was
            none or came from a plugin file.
    """
    runs = [Path(run) for run in run_folders([folder])[0]]
    if not (runs and (runs[0] / "results.json").is_file()):
        raise UserError(f"{folder} is not a finished run, or a sweep that has one.")
    stored = read_settings_file(runs[0] / "recipe.yaml").values.get("tracker", DEFAULT_TRACKER)
    name = stored.get("name") if isinstance(stored, dict) else stored
    usable = any(t.name == name and t.records_folders() for t in installed().components("tracker"))
    # No other setting of the run is read, so none of its plugin files is run.
    tracker = stored if usable else DEFAULT_TRACKER
    choice = load_sections({"tracker": tracker}, overrides).tracker
    if not choice.component.records_folders():
        raise UserError(f"the tracker {choice.name} can't record a run afterwards. Name another.")
    for each in [*runs, Path(folder)] if read_sweep(Path(folder)) else runs:
        choice.build().record(each)
        note(f"{each} is recorded in {choice.name}.")


def ui(port: int = 5000, *, browser: bool = True, tracker: str | None = None) -> None:
    """Serve a tracker's user interface on loopback, until interrupted.

    Args:
        port: The port to listen on.
        browser: Whether to open a browser on it.
        tracker: Its name. By default, MLflow.
    """
    component: type[Tracker] = installed().find("tracker", tracker or DEFAULT_TRACKER["name"])
    component(component.Options()).serve(port, browser)
