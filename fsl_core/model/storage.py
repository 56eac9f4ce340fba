"""A model's folder: model.json, its tensors, its gallery, and any plugin files that it needs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import PositiveFloat, PositiveInt, ValidationError

from fsl_core.components.choice import Choice
from fsl_core.components.code import identify_code
from fsl_core.components.options import Options, absolute
from fsl_core.components.registry import Registry, installed
from fsl_core.components.sources import copy_plugins
from fsl_core.components.trust import copy_if_trusted
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError
from fsl_core.files import atomic, read_json, write_json
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.migrations import current_format, upgrade, write_stored
from fsl_core.migrations.plugins import upgrade_source
from fsl_core.model.calibration import Calibration
from fsl_core.model.gallery import Gallery
from fsl_core.model.handover import BACKBONE, load_fitting
from fsl_core.model.limits import check_sizes
from fsl_core.weights import Weights, read_weights, save_weights

GALLERY_FORMAT = 1


class Architecture(Options):
    """What builds a method, before any weights are loaded."""

    backbone: Choice[Backbone]
    method: Choice[Method]
    preprocess: Preprocess

    def build(
        self, counts: ClassCounts, weights: Weights | None = None, own: bool = True
    ) -> Method:
        """Build the method on a backbone that is already loaded, since the method may change it.

        Args:
            counts: The classes that it is trained on.
            weights: Tensors by their names in a method. Those that fit are loaded.
            own: Whether this same method left them. If not, what it changes in the backbone stays.

        Returns:
            The method, on the CPU.
        """
        backbone, weights = self.backbone.build(self.preprocess), weights or {}
        given = load_fitting(backbone, weights, BACKBONE)
        method = self.method.build(backbone, counts)
        load_fitting(method, {n: each for n, each in weights.items() if own or n not in given})
        return method

    def is_installed(self) -> bool:
        """Whether it can be built again with no plugin file."""
        try:
            again = self.model_validate(self.plain())
        except ValidationError:
            return False
        return identify_code(again) == identify_code(self)


class Description(Options):
    """model.json. `Model` explains the fields."""

    architecture: Architecture
    seen_classes: tuple[str, ...]
    novel_classes: tuple[str, ...]
    trained_shots: int | list[int] | None
    calibration: Calibration
    few_shot_classes: tuple[str, ...]
    removed: tuple[str, ...]
    favour: PositiveFloat | None
    plugins: tuple[Path, ...] = ()
    class_count: int
    """Of the three lists together, since not every method's tensors would show one missing."""

    @classmethod
    def read(cls, folder: Path, registry: Registry | None, trust_code: bool) -> Self:
        """Without a `registry`, this runs the plugin files that the model needs, if trusted."""
        path = folder / "model.json"
        content = read_json(path, current_format("model"))
        if not all(
            file.is_relative_to(absolute(folder)) for file in _list_plugins(folder, content)
        ):
            raise UserError(f"{path} is damaged: it names a plugin outside its folder.")
        content = upgrade("model", content, path)
        files = _list_plugins(folder, content)
        if registry is None:
            files = copy_if_trusted(files, trust_code, upgrade_source)
        found = cls._valid(folder, content, registry or installed().with_files(files))
        check_sizes(found.architecture.plain(), path)
        lists = found.seen_classes, found.novel_classes, found.few_shot_classes
        repeats = any(len(set(each)) < len(each) for each in lists)
        if repeats or found.class_count != sum(map(len, lists)):
            raise UserError(f"{path} is damaged: a class is missing or repeated.")
        return found.changed(plugins=tuple(files))

    @classmethod
    def _valid(cls, folder: Path, content: dict[str, Any], registry: Registry) -> Self:
        try:
            return cls.model_validate(content, context=registry)
        except ValidationError as error:
            first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        if where.startswith(("architecture.backbone", "architecture.method")):
            raise UserError(f"{folder} needs a plugin that is missing or differs: {first['msg']}")
        raise UserError(f"{folder / 'model.json'} is damaged at {where}: {first['msg']}.")


def _list_plugins(folder: Path, content: dict[str, Any]) -> list[Path]:
    names = content.get("plugins")
    return [absolute(folder / str(name)) for name in names] if isinstance(names, list) else []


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
    folder: Path,
    description: Description,
    weights: Weights,
    features: Weights,
    gallery: Gallery | None,
) -> None:
    refuse_existing(folder)
    needed = description.plugins and not description.architecture.is_installed()
    with atomic(folder.resolve()) as partial:
        plugins = copy_plugins(description.plugins, partial) if needed else []
        write_stored("model", partial / "model.json", description.plain() | {"plugins": plugins})
        save_weights(partial / "weights.safetensors", weights)
        stored = {name: tensor.cpu().contiguous().clone() for name, tensor in features.items()}
        save_weights(partial / "features.safetensors", stored)
        if gallery:
            tensors = {"features": gallery.features.cpu().contiguous(), "hashes": gallery.hashes}
            if gallery.signatures is not None:
                tensors["signatures"] = gallery.signatures.contiguous()
            save_weights(partial / "gallery.safetensors", tensors)
            about = {name: getattr(gallery, name) for name in _GalleryFile.model_fields}
            write_json(partial / "gallery.json", about, GALLERY_FORMAT)


def read_tensors(folder: Path) -> tuple[Weights, Weights]:
    """The weights and the features that `write_model` was given."""
    weights, features = (folder / f"{name}.safetensors" for name in ("weights", "features"))
    return read_weights(weights), read_weights(features)


class _GalleryFile(Options):
    most: PositiveInt
    left_out: int
    labels: tuple[Any, ...]
    names: tuple[Any, ...]
    """`str` would refuse a file's name that isn't valid text."""


def read_gallery(folder: Path, classes: Sequence[str], device: torch.device) -> Gallery | None:
    if not (folder / "gallery.safetensors").exists():
        return None
    tensors = read_weights(folder / "gallery.safetensors")
    content = read_json(folder / "gallery.json", GALLERY_FORMAT)
    del content["format"]
    try:
        about = dict(_GalleryFile.model_validate(content))
        about["signatures"] = tensors.get("signatures")
        gallery = Gallery(tensors["features"].to(device), hashes=tensors["hashes"], **about)
        if not len(gallery.features) == len(gallery.labels) == len(gallery.names):
            raise ValueError("it doesn't list as many photos as there are features")
        if strangers := set(gallery.labels) - set(classes):
            raise ValueError(f'the model has no class "{min(strangers)}". Rename it in both files')
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / 'gallery.json'} is damaged: {error}.") from error
    return gallery
