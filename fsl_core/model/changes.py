"""Changing the rows of a model's gallery. Each change makes a new model."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import torch

from fsl_core.data.class_names import ClassNames
from fsl_core.errors import UserError
from fsl_core.interfaces.backbone import TEXT_BACKBONE
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.folds import NAMED_HEAD
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.names import complete_names
from fsl_core.model.parts import AnyModel, ModelParts

SAME_IMAGE = 1e-4
"""Features this close, relative to their length, differ by rounding alone."""


def change_classes(
    model: AnyModel, new: Gallery, removed: Collection[str] = (), names: Mapping[str, str] = {}
) -> AnyModel:
    """Take the `removed` classes out, and put `new` photos and `names` in.

    A photo that comes again moves. A model that has what it was fitted on is fitted again. Any
    other keeps its weights, and its method adapts to the new photos as shots.
    """
    removed = set(removed)
    staying = [name for name in model.classes if name not in removed]
    spell, is_refitted = ClassNames(staying).spelling, model.is_refitted
    new = replace(new, labels=tuple(map(spell, new.labels)))
    old = model.examples.without(removed) if staying else Gallery()
    if not is_refitted:
        new = _make_shots(new.in_role(Role.TRAINING), old.photos)
    model = _start_reading_names(model) if names else model
    names = {spell(name): description for name, description in names.items()}
    role = Role.TRAINING if is_refitted else Role.SHOT
    examples = complete_names(model.method, _merge(old, new), names, role)

    gone = model.removed | (removed & {*model.seen_classes, *model.novel_classes})
    learned = set(examples.where(examples.roles != Role.HELD_OUT).labels)
    added = tuple(sorted(learned - (set(staying) - set(model.added_classes))))
    changed = replace(model, examples=examples, added_classes=added, removed=gone, forecast=None)
    if is_refitted:
        return fit_gallery(changed)
    order = examples.places(list(dict.fromkeys([*model.shots, *examples.labels])))
    examples = examples.take(np.argsort(order, kind="stable"))
    return replace(changed, examples=examples, calibration=model.calibration.changed(favour=1))


def check_reads_names(model: ModelParts) -> None:
    """Refuse a model that can't be given classes by name."""
    method = model.method
    if method.tags.uses_names:
        return
    if not method.backbone.has_text:
        raise UserError(
            f"the model's backbone, {method.backbone.name}, has no text side, so it can't read "
            f"class names. Give photos, or fit a model with --backbone {TEXT_BACKBONE}."
        )
    if not model.is_refitted:
        raise UserError(
            f"the model's method, {method.name}, doesn't read class names. Give photos, or make a "
            "model with `fsl fit --names`."
        )


def _start_reading_names(model: AnyModel) -> AnyModel:
    """Give a fitted model the head that reads names, unless its method does."""
    check_reads_names(model)
    if model.method.tags.uses_names:
        return model
    architecture = model.architecture.with_method(NAMED_HEAD)
    head = architecture.method.build(model.method.backbone, ClassCounts(1))
    return replace(model, architecture=architecture, method=head.to(model.runtime.device).eval())


def _merge(old: Gallery, new: Gallery) -> Gallery:
    """Join photos. One that is learned again loses its old row, but not that row's group."""
    groups = dict(zip(old.hashes.tolist(), old.groups.tolist(), strict=True))
    known = new.groups.new_tensor([groups.get(each, 0) for each in new.hashes.tolist()])
    new = replace(new, groups=torch.where(new.groups != 0, new.groups, known))
    return old.where(~torch.isin(old.hashes, new.hashes[new.roles != Role.HELD_OUT])).joined(new)


def _make_shots(new: Gallery, old: Gallery) -> Gallery:
    """Make photos into shots, each once. A shot is shipped, so it has no name and no signature.

    Not every old shot's pixels are known, so a repeat is also told by its features.
    """
    rows = {photo: row for row, photo in enumerate(new.identify())}
    new = new.take(np.array(list(rows.values()), np.int64))
    hashes, old = new.hashes.clone(), old.in_role(Role.SHOT)
    classes = sorted(set(new.labels) & set(old.labels))
    places = [each.places(classes) for each in (new, old)]
    for label in range(len(classes)):
        ours, theirs = (torch.from_numpy(np.flatnonzero(each == label)) for each in places)
        given, had = new.features[ours].flatten(1), old.features[theirs].flatten(1)
        nearest = torch.cdist(given, had, compute_mode="donot_use_mm_for_euclid_dist").min(1)
        is_repeat = (nearest.values <= SAME_IMAGE * given.norm(dim=1)).cpu()
        hashes[ours[is_repeat]] = old.hashes[theirs[nearest.indices.cpu()[is_repeat]]]
    return Gallery(new.features, new.labels, ("",) * len(new), hashes).with_role(Role.SHOT)
