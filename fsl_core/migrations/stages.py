"""Finding the stages and checkpoints of fsl 0.1, whose keys were made in another way."""

import re
from pathlib import Path
from typing import Any

from fsl_core.files import digest
from fsl_core.migrations.recipes import STAGE, Section, find_implied

FIRST_REVISION = "revision 1"


def adopt_stage(inputs: dict[str, Any], stem: str, checkpoints: Path, finished: Path) -> Path:
    """Find a stage's files, also where fsl 0.1 saved them.

    Args:
        inputs: All that goes into the stage, as the trainer hashes it.
        stem: What today's files are called.
        checkpoints: The run's own folder of stages. Its recipe has been found unchanged, so the
            stage's name is enough there, and its files are given today's.
        finished: A folder that runs may share. Its old keys say nothing of a plugin's code, so
            only stages of built-in components are taken.

    Returns:
        The file that has its weights, or that is to have them.
    """
    old = re.compile(
        re.escape(inputs["name"]) + r"-[0-9a-f]{16}(-step\d+\.pt|\.json|\.safetensors)"
    )
    for path in sorted(checkpoints.glob("*")):
        if match := old.fullmatch(path.name):
            path.rename(path.with_name(stem + match[1]))
    shared = finished / f"{inputs['name']}-{_compute_old_key(inputs)}.safetensors"
    if set(inputs["code"].values()) == {FIRST_REVISION} and shared.exists():
        return shared
    return finished / f"{stem}.safetensors"


def _compute_old_key(inputs: dict[str, Any]) -> str:
    stage, architecture = _without(inputs["stage"], STAGE), inputs["architecture"]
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
