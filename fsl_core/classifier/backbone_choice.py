"""Choosing among several backbones, by the recall that each gives on the same folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from fsl_core.data.quality.copies import components
from fsl_core.errors import UserError
from fsl_core.model.bursts import find_bursts, link_equals
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.folds import sample_rows
from fsl_core.model.gallery import Role
from fsl_core.model.model import Model
from fsl_core.model.training_copies import find_leaks

TOO_FEW = (
    "choosing among backbones needs two classes of at least 2 different photos, so that some can "
    "be held out. Add photos, or name one backbone."
)


def compare_backbones(models: Sequence[Model]) -> list[float]:
    """Forecast the mean recall of unfitted models that have the same photos, in the same order.

    Bursts are guessed from features, and a backbone that missed one would be flattered. So photos
    stay together if any backbone takes them for a burst. Folds go by hashes, which are shared too.
    """
    galleries = [model.gallery for model in models if model.gallery]
    labels = galleries[0].places(sorted(set(galleries[0].labels)))
    rows = sample_rows(labels)
    samples = [each.take(rows) for each in galleries]
    links = [link_equals(find_bursts(each, labels[rows])) for each in samples]
    groups = torch.from_numpy(components(len(rows), np.concatenate(links)).astype(np.int64)) + 1
    recalls = []
    for model, gallery, sample in zip(models, galleries, samples, strict=True):
        held = model.examples.in_role(Role.HELD_OUT)
        held = held.where(~find_leaks(held, gallery)) if held else held  # by their own groups
        others = model.examples.name_rows.joined(held)
        shared = replace(sample, groups=groups, hashes=samples[0].hashes)
        forecast = fit_gallery(replace(model, examples=shared.joined(others))).forecast
        if not forecast or forecast.mean_recall is None:
            raise UserError(TOO_FEW)
        recalls.append(forecast.mean_recall)
    return recalls
