"""Migrations of model.json, and of the features that a model keeps."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from fsl_core.errors import UserError
from fsl_core.migrations.recipes import complete_architecture

HELD_OUT, SHOT = 1, 2
"""Roles in a gallery."""


def upgrade_1_to_2(model: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Count the classes, and name the plugin files, which only the run's recipe did."""
    lists = (model[f"{kind}_classes"] for kind in ("seen", "novel", "few_shot"))
    return model | {"class_count": sum(map(len, lists)), "plugins": _find_plugins(folder.parent)}


def upgrade_2_to_3(model: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Spell out the options that format 2 left to their defaults.

    Its `calibration` was the evaluation's bias, which no answer used. `scaling` takes that name.
    Added classes were favoured by default, and go on being so until the classes change.
    """
    kept = {key: value for key, value in model.items() if key != "scaling"}
    architecture = complete_architecture(model["architecture"])
    trained = {*model["seen_classes"], *model["novel_classes"]} - set(model.get("removed", ()))
    added = [name for name in model["few_shot_classes"] if name not in trained]
    favour = min(max(0.4 / 0.6 * len(trained) / len(added), 1.0), 8.0) if added else 1.0
    calibration = model["scaling"] | ({"favour": favour} if trained else {})
    return kept | {"architecture": architecture, "calibration": calibration, "added_classes": added}


def upgrade_gallery_1_to_2(gallery: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Drop the cap on a gallery's photos."""
    return {key: value for key, value in gallery.items() if key != "most"}


def read_old_examples(
    folder: Path,
    seen_classes: Sequence[str],
    few_shot_classes: Sequence[str],
    has_gallery: bool,
    read_weights: Callable[[Path], dict[str, Any]],
) -> list[dict[str, Any]]:
    """Read features.safetensors, which had a model's shots and probes, as parts of its gallery.

    Beside a gallery the probes were some of its own photos, and would pass for validation ones.
    """
    import torch  # which commands that read no model needn't wait for

    if not (folder / "features.safetensors").exists():
        return []
    tensors, parts = read_weights(folder / "features.safetensors"), []

    def make_part(features: Any, labels: list[str], role: int) -> dict[str, Any]:
        hashes = torch.arange(len(labels)) + (role << 32)  # of unknown pixels, so any that differ
        rows = {"features": features, "hashes": hashes, "roles": torch.full_like(hashes, role)}
        return rows | {"labels": tuple(labels), "names": ("",) * len(labels)}

    if count := sum(name.startswith("shots.") for name in tensors):
        shots = [tensors[f"shots.{place}"] for place in range(count)]
        if count != len(few_shot_classes):
            raise UserError(f"the shots in {folder} don't fit its model.json.")
        named = zip(few_shot_classes, shots, strict=True)
        labels = [name for name, features in named for _ in features]
        parts.append(make_part(torch.cat(shots), labels, SHOT))
    if "probes.features" in tensors and not has_gallery:
        labels = [seen_classes[label] for label in tensors["probes.labels"].tolist()]
        probes = make_part(tensors["probes.features"], labels, HELD_OUT)
        parts.append(probes | {"handicaps": tensors["probes.handicap"]})
    return parts


def _find_plugins(run: Path) -> list[str]:
    try:
        names = yaml.safe_load((run / "recipe.yaml").read_bytes())["plugins"]
        files = [run / name for name in names]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []
    return [str(file.absolute()) for file in files if file.is_file()]
