"""Migrations of model.json."""

from pathlib import Path
from typing import Any

import yaml

from fsl_core.migrations.recipes import complete_architecture


def upgrade_1_to_2(model: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Count the classes, and name the plugin files, which only the run's recipe did."""
    lists = (model[f"{kind}_classes"] for kind in ("seen", "novel", "few_shot"))
    return model | {"class_count": sum(map(len, lists)), "plugins": _find_plugins(folder.parent)}


def upgrade_2_to_3(model: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Spell out the options that format 2 left to their defaults.

    Its `calibration` was the evaluation's bias, which no answer used. `scaling` takes that name.
    """
    kept = {key: value for key, value in model.items() if key != "scaling"}
    architecture = complete_architecture(model["architecture"])
    return kept | {"architecture": architecture, "calibration": model["scaling"]}


def complete_gallery(tensors: dict[str, Any]) -> dict[str, Any]:
    """Give empty signatures to a gallery from before format 3, which kept none."""
    return {"signatures": tensors["hashes"].new_zeros(len(tensors["hashes"]), 0).float()} | tensors


def _find_plugins(run: Path) -> list[str]:
    try:
        names = yaml.safe_load((run / "recipe.yaml").read_bytes())["plugins"]
        files = [run / name for name in names]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []
    return [str(file.absolute()) for file in files if file.is_file()]
