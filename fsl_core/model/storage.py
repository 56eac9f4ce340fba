"""A model's folder: model.json, its tensors, its gallery, and any plugin files that it needs."""

from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveFloat, ValidationError

from fsl_core.components.choice import Choice
from fsl_core.components.options import Options, absolute
from fsl_core.components.registry import Registry, installed
from fsl_core.components.sources import copy_plugins
from fsl_core.components.trust import copy_if_trusted
from fsl_core.errors import UserError
from fsl_core.files import atomic, read_json, refuse_existing
from fsl_core.interfaces.task import ClassCounts
from fsl_core.migrations import current_format, read_stored, upgrade, write_stored
from fsl_core.migrations.models import read_old_examples
from fsl_core.migrations.plugins import upgrade_source
from fsl_core.model.adapter import stores_adapter_alone
from fsl_core.model.calibration import Calibration
from fsl_core.model.forecast import Forecast
from fsl_core.model.gallery import TENSORS, Gallery, Role
from fsl_core.model.limits import AllocationLimit, check_sizes
from fsl_core.model.parts import AnyModel, Architecture, ModelParts
from fsl_core.runtime import Runtime
from fsl_core.weights import read_weights, save_weights, snapshot


class _ModelFile(Options):
    """model.json. `ModelParts` explains the fields."""

    architecture: Architecture
    seen_classes: tuple[str, ...]
    novel_classes: tuple[str, ...]
    trained_shots: int | list[int] | None
    calibration: Calibration
    few_shot_classes: tuple[str, ...]
    removed: tuple[str, ...]
    added_classes: tuple[str, ...] = ()
    favour: PositiveFloat | None
    forecast: Forecast | None = None
    plugins: tuple[Path, ...] = ()
    class_count: int
    """Of the three lists together, since not every method's tensors would show one missing."""


class _GalleryFile(Options):
    """gallery.json. `Gallery` explains the fields."""

    left_out: NonNegativeInt
    labels: tuple[Any, ...]
    names: tuple[Any, ...]
    """`str` would refuse a file's name that isn't valid text."""


_SHARED_FIELDS = _ModelFile.model_fields.keys() & {each.name for each in fields(ModelParts)}


def write_model(model: ModelParts, folder: Path) -> None:
    """Write a model to a new folder, whole or not at all."""
    refuse_existing(folder)
    backbone = model.architecture.backbone
    if not stores_adapter_alone(backbone):
        backbone = backbone.changed(weights=None)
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
    with atomic(folder.resolve()) as partial:
        plugins = copy_plugins(model.plugins, partial) if needs_plugins else []
        write_stored("model", partial / "model.json", saved.plain() | {"plugins": plugins})
        save_weights(partial / "weights.safetensors", snapshot(model.method))
        if model.examples:
            _write_gallery(model.examples, partial)


def read_model(
    kind: type[AnyModel], path: Path, runtime: Runtime, registry: Registry | None, trust_code: bool
) -> AnyModel:
    """Read a model's folder, or a run's. Without a `registry`, its trusted plugin files run."""
    folder = next((f for f in (path, path / "model") if (f / "model.json").is_file()), None)
    if folder is None:
        raise UserError(f"{path} is not a model or a finished run: it has no model.json.")
    saved = _read_model_file(folder, registry, trust_code)
    weights = read_weights(folder / "weights.safetensors")
    counts = ClassCounts(len(saved.seen_classes), len(saved.novel_classes))
    try:
        with AllocationLimit(weights, folder / "model.json"):
            method = saved.architecture.build(counts, weights)
        method.load_state_dict(weights)
    except (RuntimeError, KeyError, ValueError, TypeError) as error:
        raise UserError(f"the tensors in {folder} don't fit its model.json: {error}") from error
    stored: dict[str, Any] = {name: getattr(saved, name) for name in _SHARED_FIELDS}
    stored["removed"] = frozenset(saved.removed)
    stored["examples"] = _read_gallery(folder, saved, runtime.device)
    return kind(method=runtime.place(method).eval(), runtime=runtime, **stored)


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
    tensors = {name: getattr(gallery, name).cpu() for name in TENSORS}
    # Columns of zeros share their memory, which safetensors refuses.
    tensors |= {name: each.clone() for name, each in tensors.items() if each.ndim == 1}
    save_weights(folder / "gallery.safetensors", {n: t.contiguous() for n, t in tensors.items()})
    about = {name: getattr(gallery, name) for name in _GalleryFile.model_fields}
    write_stored("gallery", folder / "gallery.json", about)


def _read_gallery(folder: Path, saved: _ModelFile, device: torch.device) -> Gallery:
    path = folder / "gallery.json"
    parts: list[dict[str, Any]] = []
    try:
        if path.with_suffix(".safetensors").exists():
            about = dict(_GalleryFile.model_validate(read_stored("gallery", path)))
            parts.append(about | read_weights(path.with_suffix(".safetensors")))
        classes = saved.seen_classes, saved.few_shot_classes
        parts += read_old_examples(folder, *classes, bool(parts), read_weights)
        galleries = [Gallery(**each | {"features": each["features"].to(device)}) for each in parts]
        gallery = reduce(Gallery.joined, galleries, Gallery())
        if any(len(getattr(gallery, name)) != len(gallery) for name in (*TENSORS, "names")):
            raise ValueError("it doesn't list as many photos as there are features")
        if strangers := set(gallery.labels) - {*saved.seen_classes, *saved.few_shot_classes}:
            raise ValueError(f'the model has no class "{min(strangers)}". Rename it in both files')
    except (ValueError, LookupError, TypeError, RuntimeError) as error:
        raise UserError(f"{path} is damaged: {error}.") from error
    if tuple(dict.fromkeys(gallery.in_role(Role.SHOT).labels)) != saved.few_shot_classes:
        raise UserError(f"the shots in {folder} don't fit its model.json.")
    return gallery
