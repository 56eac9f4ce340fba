"""Giving known classes more photos, by fitting again on the gallery."""

import numpy as np
import torch

from fsl_core.components.choice import Choice
from fsl_core.console import note
from fsl_core.data.split import Indices, rank_in_class
from fsl_core.errors import counted
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.gallery import Gallery
from fsl_core.runtime import Runtime


@torch.no_grad()
def fitted(
    choice: Choice[Method],
    backbone: Backbone,
    runtime: Runtime,
    features: torch.Tensor,
    labels: Indices,
) -> Method:
    """A method that needs no training, on features [M,...] of classes labelled from 0."""

    def examples(per_class: int | None) -> tuple[torch.Tensor, torch.Tensor]:
        if per_class is None:
            return features, runtime.tensor(labels)
        kept = np.flatnonzero(rank_in_class(labels) < per_class)
        return features[torch.from_numpy(kept)], runtime.tensor(labels[kept])

    method = choice.build(backbone, ClassCounts(int(labels.max()) + 1))
    runtime.place(method).eval().prepare(examples)
    return method


def merged(gallery: Gallery, new: Gallery, seen: set[str]) -> tuple[Gallery, Gallery]:
    """What stays of the gallery, and what of `new` joins it.

    A photo that it has under the same label is skipped. One that it has under another of the
    `seen` classes was mislabelled, and moves, unless that would leave the class empty.
    """
    old = list(zip(gallery.hashes.tolist(), gallery.labels, strict=True))
    photos, has = list(zip(new.hashes.tolist(), new.labels, strict=True)), set(old)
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
