"""A model's folder: model.json, its tensors, its gallery, and any plugin files that it needs."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt, ValidationError

from fsl_core.components.choice import Choice
from fsl_core.components.options import Options, absolute
from fsl_core.components.registry import Registry, installed
from fsl_core.components.sources import copy_plugins
from fsl_core.components.trust import copy_if_trusted
from fsl_core.errors import UserError
from fsl_core.files import atomic, read_json, refuse_existing, write_json
from fsl_core.interfaces.task import ClassCounts
from fsl_core.migrations import current_format, upgrade, write_stored
from fsl_core.migrations.models import complete_gallery
from fsl_core.migrations.plugins import upgrade_source
from fsl_core.model.calibration import Calibration
from fsl_core.model.gallery import TENSORS, Gallery
from fsl_core.model.held_out import HeldOut
from fsl_core.model.limits import AllocationLimit, check_sizes
from fsl_core.model.parts import AnyModel, Architecture, ModelParts
from fsl_core.runtime import Runtime
from fsl_core.weights import read_weights, save_weights, snapshot

GALLERY_FORMAT = 1


class _ModelFile(Options):
    """model.json. `ModelParts` explains the fields."""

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


class _GalleryFile(Options):
    """gallery.json. `Gallery` explains the fields."""

    most: PositiveInt
    left_out: int
    labels: tuple[Any, ...]
    names: tuple[Any, ...]
    """`str` would refuse a file's name that isn't valid text."""


_SHARED_FIELDS = _ModelFile.model_fields.keys() & {each.name for each in fields(ModelParts)}


def write_model(model: ModelParts, folder: Path) -> None:
    """Write a model to a new folder, whole or not at all."""
    refuse_existing(folder)
    backbone = model.architecture.backbone.changed(weights=None)
    if Path(backbone.name).is_absolute():  # a private folder, whose options now say all of it
        backbone = Choice(backbone.component.__mro__[1], backbone.options)
    content = {name: getattr(model, name) for name in _SHARED_FIELDS} | {
        "architecture": model.architecture.changed(backbone=backbone),
        "few_shot_classes": tuple(model.shots),
        "removed": sorted(model.removed),
        "class_count": len(model.seen_classes) + len(model.novel_classes) + len(model.shots),
    }
    saved = _ModelFile.model_validate(content)
    needs_plugins = model.plugins and not saved.architecture.is_installed()
    features = {f"shots.{place}": shots for place, shots in enumerate(model.shots.values())}
    if model.probes:
        features |= {f"probes.{name}": part for name, part in vars(model.probes).items()}
    with atomic(folder.resolve()) as partial:
        plugins = copy_plugins(model.plugins, partial) if needs_plugins else []
        write_stored("model", partial / "model.json", saved.plain() | {"plugins": plugins})
        save_weights(partial / "weights.safetensors", snapshot(model.method))
        stored = {name: tensor.cpu().contiguous().clone() for name, tensor in features.items()}
        save_weights(partial / "features.safetensors", stored)
        if model.gallery:
            _write_gallery(model.gallery, partial)


def read_model(
    kind: type[AnyModel], path: Path, runtime: Runtime, registry: Registry | None, trust_code: bool
) -> AnyModel:
    """Read a model's folder, or a run's. Without a `registry`, its trusted plugin files run."""
    folder = next((f for f in (path, path / "model") if (f / "model.json").is_file()), None)
    if folder is None:
        raise UserError(f"{path} is not a model or a finished run: it has no model.json.")
    saved = _read_model_file(folder, registry, trust_code)
    weights, features = (read_weights(folder / f"{n}.safetensors") for n in ("weights", "features"))
    features = {name: tensor.to(runtime.device) for name, tensor in features.items()}
    counts = ClassCounts(len(saved.seen_classes), len(saved.novel_classes))
    try:
        with AllocationLimit(weights, folder / "model.json"):
            method, probes = saved.architecture.build(counts, weights), None
        method.load_state_dict(weights)
        shots = {name: features[f"shots.{i}"] for i, name in enumerate(saved.few_shot_classes)}
        if f"shots.{len(shots)}" in features:
            raise KeyError("a few-shot class is missing")
        if "probes.features" in features:
            probes = HeldOut(*(features[f"probes.{each.name}"] for each in fields(HeldOut)))
    except (RuntimeError, KeyError, ValueError, TypeError) as error:
        raise UserError(f"the tensors in {folder} don't fit its model.json: {error}") from error
    stored: dict[str, Any] = {name: getattr(saved, name) for name in _SHARED_FIELDS}
    stored["removed"] = frozenset(saved.removed)
    stored["gallery"] = _read_gallery(folder, [*saved.seen_classes, *shots], runtime.device)
    method = runtime.place(method).eval()
    return kind(method=method, runtime=runtime, shots=shots, probes=probes, **stored)


def _read_model_file(folder: Path, registry: Registry | None, trust_code: bool) -> _ModelFile:
    path = folder / "model.json"
    content = read_json(path, current_format("model"))
    if not all(file.is_relative_to(absolute(folder)) for file in _list_plugins(folder, content)):
        raise UserError(f"{path} is damaged: it names a plugin outside its folder.")
    content = upgrade("model", content, path)
    files = _list_plugins(folder, content)
    if registry is None:
        files = copy_if_trusted(files, trust_code, upgrade_source)
        registry = installed().with_files(files)
    try:
        saved = _ModelFile.model_validate(content, context=registry)
    except ValidationError as error:
        first = error.errors()[0]
        where, cause = ".".join(map(str, first["loc"])), first["msg"]
        if where.startswith(("architecture.backbone", "architecture.method")):
            problem = f"{folder} needs a plugin that is missing or differs: {cause}"
            raise UserError(problem) from None
        raise UserError(f"{path} is damaged at {where}: {cause}.") from None
    check_sizes(saved.architecture.plain(), path)
    lists = saved.seen_classes, saved.novel_classes, saved.few_shot_classes
    repeats = any(len(set(each)) < len(each) for each in lists)
    if repeats or saved.class_count != sum(map(len, lists)):
        raise UserError(f"{path} is damaged: a class is missing or repeated.")
    return saved.changed(plugins=tuple(files))


def _list_plugins(folder: Path, content: dict[str, Any]) -> list[Path]:
    names = content.get("plugins")
    return [absolute(folder / str(name)) for name in names] if isinstance(names, list) else []


def _write_gallery(gallery: Gallery, folder: Path) -> None:
    tensors = {name: getattr(gallery, name).cpu().contiguous() for name in TENSORS}
    save_weights(folder / "gallery.safetensors", tensors)
    about = {name: getattr(gallery, name) for name in _GalleryFile.model_fields}
    write_json(folder / "gallery.json", about, GALLERY_FORMAT)


def _read_gallery(folder: Path, classes: Sequence[str], device: torch.device) -> Gallery | None:
    if not (folder / "gallery.safetensors").exists():
        return None
    tensors = read_weights(folder / "gallery.safetensors")
    content = read_json(folder / "gallery.json", GALLERY_FORMAT)
    del content["format"]
    try:
        about = dict(_GalleryFile.model_validate(content)) | complete_gallery(tensors)
        about["features"] = about["features"].to(device)
        gallery = Gallery(**about)
        if not len(gallery.features) == len(gallery.labels) == len(gallery.names):
            raise ValueError("it doesn't list as many photos as there are features")
        if strangers := set(gallery.labels) - set(classes):
            raise ValueError(f'the model has no class "{min(strangers)}". Rename it in both files')
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / 'gallery.json'} is damaged: {error}.") from error
    return gallery
