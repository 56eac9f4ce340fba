"""What results.json records about how its figures came about."""

import platform
from collections.abc import Iterator
from typing import Any

import numpy
import PIL
import timm
import torch
import torchvision

from fsl_core.data.decoded import Data
from fsl_core.data.quality.leaks import leaks
from fsl_core.errors import counted
from fsl_core.migrations.recipes import public_name
from fsl_core.model.model import Model
from fsl_core.privacy import shareable
from fsl_core.runs.context import Run
from fsl_core.version import VERSION

PACKAGES = {"torch": torch, "torchvision": torchvision, "timm": timm, "numpy": numpy, "pillow": PIL}


def model_caveats(model: Model, tested_shots: list[int]) -> Iterator[str]:
    """Yield what readers of a model's results must be told of how it was trained and tested."""
    unlike, trained = "so it isn't comparable with inductive methods.", model.trained_shots
    if model.novel_classes:
        yield f"The model was trained on the shots of the unseen classes, {unlike}"
    if model.method.tags.transductive:
        yield f"The method is transductive: it sees all of a task's queries at once, {unlike}"
    if model.method.tags.uses_names:
        yield "The method reads the classes' names, so it isn't comparable with those that don't."
    counts = [trained] if isinstance(trained, int) else trained
    if counts and (others := [str(shots) for shots in tested_shots if shots not in counts]):
        shown = ", ".join([*map(str, counts[:-1]), counted(counts[-1], "shot")])
        yield (
            f"The model was meta-trained at {shown}, and is tested at "
            f"{' and '.join(others)}. The papers train one model for each shot count."
        )


def provenance(run: Run, model: Model, seconds: float) -> dict[str, Any]:
    recipe, backbone = run.recipe, run.recipe.backbone
    name = " to ".join(public_name(each.name) for each in recipe.datasets)
    return {
        "versions": {
            "python": platform.python_version(),
            "fsl-core": VERSION,
            **{name: str(module.__version__) for name, module in PACKAGES.items()},
        },
        "code": recipe.identify_code(),
        "device": model.runtime.describe(),
        "seconds": round(seconds, 1),
        "name": shareable(recipe.name),
        "seed": recipe.seed,
        "smoke": run.smoke,
        "method": recipe.method.name,
        "backbone": shareable(backbone.name),
        "pretrained": backbone.component.is_pretrained(backbone.options),
        "trained_shots": model.trained_shots,
        "trained_on_novel": bool(model.novel_classes),
        "transductive": model.method.tags.transductive,
        "uses_names": model.method.tags.uses_names,
        "data": {"name": name, **_about(run.tested if recipe.evaluate.dataset else run.data)},
        "protocol": shareable(recipe.evaluate.plain()),
        "caveats": shareable(run.caveats),
    }


def _about(data: Data) -> dict[str, Any]:
    about = {
        "fingerprint": data.fingerprint,
        "seen_test": shareable(data.splits.seen_source),
        "splits": {
            name: {"classes": len(images.classes), "images": len(images)}
            for name, images in data.items()
        },
        "leaks": leaks(data),
    }
    return about | ({"class_split": data.splits.class_names()} if data.splits.split_by_fsl else {})
