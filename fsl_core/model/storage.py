"""A model's folder: model.json, weights.safetensors and features.safetensors."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveFloat, ValidationError

from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError
from fsl_core.files import atomic, read_json, write_json
from fsl_core.methods.backbone import Backbone
from fsl_core.methods.method import Method
from fsl_core.methods.task import ClassCounts
from fsl_core.model.scaling import Scaling
from fsl_core.model.weights import Weights, read_weights, save_weights
from fsl_core.plugins.choice import Choice
from fsl_core.plugins.options import Options
from fsl_core.plugins.registry import Registry

MODEL_FORMAT = 1


class Architecture(Options):
    """What builds a method, before any weights are loaded."""

    backbone: Choice[Backbone]
    method: Choice[Method]
    preprocess: Preprocess

    def build(self, counts: ClassCounts) -> Method:
        return self.method.build(self.backbone.build(self.preprocess), counts)


class Description(Options):
    """model.json. `Model` explains the fields."""

    architecture: Architecture
    seen_classes: tuple[str, ...]
    novel_classes: tuple[str, ...]
    trained_shots: int | None
    calibration: dict[str, float]
    scaling: Scaling
    few_shot_classes: tuple[str, ...]
    removed: tuple[str, ...]
    favour: PositiveFloat | None

    @classmethod
    def read(cls, folder: Path, registry: Registry | None) -> Self:
        content: dict[str, Any] = read_json(folder / "model.json", MODEL_FORMAT)
        del content["format"]
        try:
            return cls.model_validate(content, context=registry)
        except ValidationError as error:
            first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        if where.startswith(("architecture.backbone", "architecture.method")):
            raise UserError(f"{folder} needs a plugin that is missing or differs: {first['msg']}")
        raise UserError(f"{folder / 'model.json'} is damaged at {where}: {first['msg']}.")


def find_model(path: Path) -> Path:
    """A model's folder, given it or a run's."""
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return folder
    raise UserError(f"{path} is not a model or a finished run: it has no model.json.")


def refuse_existing(path: Path) -> None:
    """Nothing is ever written over. An empty folder is fine."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise UserError(f"{path} already exists. Choose a new name, or remove it.")
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if not parent.is_dir():
        raise UserError(f"can't make {path}: {parent} is a file.")
    if not os.access(parent, os.W_OK):
        raise UserError(f"can't make {path}: you may not write in {parent}.")


def write_model(
    folder: Path, description: Description, weights: Weights, features: Weights
) -> None:
    refuse_existing(folder)
    with atomic(folder.resolve()) as partial:
        write_json(partial / "model.json", description.plain(), MODEL_FORMAT)
        save_weights(partial / "weights.safetensors", weights)
        stored = {name: tensor.cpu().contiguous().clone() for name, tensor in features.items()}
        save_weights(partial / "features.safetensors", stored)


def read_tensors(folder: Path) -> tuple[Weights, Weights]:
    """The weights and the features that `write_model` was given."""
    weights, features = (folder / f"{name}.safetensors" for name in ("weights", "features"))
    return read_weights(weights), read_weights(features)
