"""Finding the stages and checkpoints of fsl 0.1, whose keys were made in another way."""

import re
import shutil
from pathlib import Path
from typing import Any

from fsl_core.files import digest
from fsl_core.migrations.recipes import (
    AUGMENTATIONS,
    OPTIMIZERS,
    SELECT,
    STAGE,
    Section,
    find_implied,
)

FIRST_REVISION = "revision 1"


def find_stage(inputs: dict[str, Any], path: Path, own: Path, checkpoints: Path) -> Path:
    """Find a stage's files, also where fsl 0.1 saved them.

    Args:
        inputs: All that goes into the stage, as the trainer hashes it.
        path: Where today's trainer saves it, in a folder that runs may share. Old keys say nothing
            of a plugin's code, so there only stages of built-in components are taken.
        own: The run's own folder of stages. Its recipe has been found unchanged, so the stage's
            name is enough there, and its files are given today's.
        checkpoints: Where today's trainer keeps those of an unfinished stage.

    Returns:
        The file that has its weights, or that is to have them.
    """
    old = re.escape(inputs["name"]) + r"-[0-9a-f]{16}(-step\d+\.pt|\.json|\.safetensors)"
    for file in sorted(own.glob("*")):
        if match := re.fullmatch(old, file.name):
            folder = checkpoints if file.suffix == ".pt" else own
            folder.mkdir(parents=True, exist_ok=True)
            shutil.move(file, folder / (path.stem + match[1]))
    shared = path.with_stem(f"{inputs['name']}-{_compute_old_key(inputs)}")
    is_built_in = set(inputs["code"].values()) == {FIRST_REVISION}
    return shared if is_built_in and shared.exists() and not path.exists() else path


def _compute_old_key(inputs: dict[str, Any]) -> str:
    stage, architecture = _without(inputs["stage"], STAGE), inputs["architecture"]
    optimizer, schedule = stage["optimizer"], stage["schedule"]
    names = {new: old for old, new in OPTIMIZERS.items()}
    optimizer = optimizer | {"name": names.get(optimizer["name"], optimizer["name"])}
    stage |= {
        "optimizer": optimizer if len(optimizer) > 1 else optimizer["name"],
        "schedule": schedule["name"],
        "decay": schedule.get("factor", 0.5),
        "decay_every": schedule.get("every", 2000),
        "compile": stage["compile"] or None,
        "select": stage["select"] and _without(stage["select"], SELECT),
    }
    if further := stage.get("augmentations"):
        stage["augmentations"] = [_without(e, AUGMENTATIONS.get(e["name"], {})) for e in further]
    implied, (seen, novel) = find_implied(architecture), inputs["classes"]
    validation = inputs["validation"] and [
        f"Protocol({', '.join(f'{k}={v!r}' for k, v in inputs['validation']['tasks'].items())})",
        inputs["validation"]["sampler"],
    ]
    return digest(
        1,
        [inputs["name"], stage, inputs["seed"], inputs["bfloat16"]],
        {name: _without(section, implied[name]) for name, section in architecture.items()},
        [inputs["weights"], inputs["data"], inputs["images"]],
        f"ClassCounts(seen={seen}, novel={novel})" if novel else repr(seen),
        validation,
    )


def _without(section: Section, implied: Section) -> Section:
    return {key: value for key, value in section.items() if (key, value) not in implied.items()}
