"""Giving a model more photos, or taking classes out. Each change makes a new model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fsl_core.console import note, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.errors import counted
from fsl_core.model.gallery import Gallery
from fsl_core.model.parts import AnyModel, fit_method

SAME_IMAGE = 1e-4
"""Features this close, relative to their length, differ by rounding alone."""


def add_photos(model: AnyModel, new: Gallery) -> AnyModel:
    """Add photos as shots. Those of seen classes refit a model that has a gallery."""
    new = replace(new, labels=tuple(map(ClassNames(model.classes).spelling, new.labels)))
    if model.gallery is not None:
        seen = set(model.kept_seen_classes)
        old, new = _merge(model.gallery, new, seen)
        gallery = old.joined(new)
        if len(old) < len(model.gallery) or seen & set(new.labels):
            model = _refit(model, gallery)
        model = replace(model, gallery=gallery.capped())
        new = new.take(np.flatnonzero([label not in seen for label in new.labels]))
    shots = dict(model.shots)
    for name, more in new.by_class().items() if len(new) else ():
        shots[name] = _join_shots(name, shots[name], more) if name in shots else more
    return replace(model, shots=shots)


def drop_classes(model: AnyModel, names: Iterable[str]) -> AnyModel:
    """Take classes out, with their shots and their photos in the gallery."""
    gone, gallery = set(names), model.gallery
    if gallery is not None:
        gallery = gallery.take(np.flatnonzero([name not in gone for name in gallery.labels]))
    shots = {name: each for name, each in model.shots.items() if name not in gone}
    removed = model.removed | (gone & {*model.seen_classes, *model.novel_classes})
    return replace(model, gallery=gallery, shots=shots, removed=removed)


def _refit(model: AnyModel, gallery: Gallery) -> AnyModel:
    """Fit the seen classes again. Removed ones have no photos left, so they go for good."""
    if gallery.left_out:
        warn(f"refitting without {counted(gallery.left_out, 'photo')} that the gallery lacks.")
    classes, probes = model.kept_seen_classes, model.probes
    places = gallery.places(classes)
    rows = np.flatnonzero(places >= 0)
    rows = rows[np.argsort(places[rows], kind="stable")]
    features = gallery.features[torch.from_numpy(rows)]
    method = fit_method(model.architecture.method, model.method.backbone, features, places[rows])
    probes = probes and probes.among([name not in model.removed for name in model.seen_classes])
    return replace(model, method=method, seen_classes=classes, removed=frozenset(), probes=probes)


def _merge(gallery: Gallery, new: Gallery, seen: set[str]) -> tuple[Gallery, Gallery]:
    """Return what stays of the gallery, and what of `new` joins it.

    A photo that it has under the same label is skipped. One that it has under another of the
    `seen` classes was mislabelled, and moves, unless that would leave the class empty.
    """
    old, photos = gallery.identify(), new.identify()
    has = set(old)
    fresh = [row for row, photo in enumerate(photos) if photo not in has]
    if repeats := len(new) - len(fresh):
        note(f"skipped {counted(repeats, 'image')} that the model already has")
    known = set(gallery.labels)
    corrected = {photos[row][0] for row in fresh if photos[row][1] in known}
    moves = np.array([pixels in corrected and label in seen for pixels, label in old], bool)
    staying = {label for (_, label), moved in zip(old, moves, strict=True) if not moved}
    moves &= np.array([label in staying for label in gallery.labels], bool)
    if moves.any():
        note(f"moved {counted(int(moves.sum()), 'image')} that the model had under another label")
    return gallery.take(np.flatnonzero(~moves)), new.take(np.array(fresh, np.int64))


def _join_shots(name: str, old: Tensor, new: Tensor) -> Tensor:
    """Join a class's features [k,...]. A repeat would pass for evidence, so it is skipped."""
    exactly = "donot_use_mm_for_euclid_dist"
    distances = torch.cdist(new.flatten(1), old.flatten(1), compute_mode=exactly)
    repeated = distances.amin(1) <= SAME_IMAGE * new.flatten(1).norm(dim=1)
    if count := int(repeated.sum()):
        note(f'skipped {counted(count, "image")} that "{name}" already has')
    return torch.cat([old, new[~repeated]])
