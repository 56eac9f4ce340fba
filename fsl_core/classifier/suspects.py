"""The training photos that are most likely mislabelled: what `fsl suspects` does."""

from dataclasses import dataclass

import numpy as np
import torch

from fsl_core.errors import UserError
from fsl_core.model.bursts import find_scenes
from fsl_core.model.calibration import calibrate_head
from fsl_core.model.folds import Fitter, Grouped, ungroup
from fsl_core.model.forecast import Trials
from fsl_core.model.gallery import NO_GALLERY
from fsl_core.model.model import Model


@dataclass(frozen=True)
class Suspect:
    """A training photo that looks like another class than its label."""

    name: str
    """Its path in the folder that it was learned from."""
    label: str
    probability: float
    """Of that label, by a classifier that was fitted without the photo."""
    looks_like: str
    looks_like_probability: float


def suspects(model: Model) -> list[Suspect]:
    """Find the training photos that are most likely mislabelled, by cross-validation.

    Args:
        model: A model with a gallery, as `fit` makes.

    Returns:
        The photos that are taken for another class while held out, the worst first. Each has its
        `name`, `label`, `probability`, `looks_like` and `looks_like_probability`.
    """
    if not (gallery := model.gallery):
        raise UserError(NO_GALLERY)
    labels = gallery.places(classes := sorted({*gallery.labels, *model.examples.name_rows.labels}))
    data = Grouped(gallery.features, labels, find_scenes(gallery, labels))
    fitter = Fitter.of(model, classes)
    folds = fitter.cross_validate(data) or fitter.cross_validate(ungroup(data))
    if not folds or len(classes) < 2:
        raise UserError("the gallery needs two classes of at least 2 photos to hold some out.")
    trials = Trials.join(folds)
    scores = torch.from_numpy(trials.scores)
    logs = (scores * calibrate_head(scores, trials.labels).seen).log_softmax(1).numpy()
    found = []
    for at in np.argsort(logs[:, 0] - logs[:, 1], kind="stable")[: (logs.argmax(1) > 0).sum()]:
        (label, guess), (given, best) = trials.classes[at, :2], np.exp(logs[at, :2]).tolist()
        name = gallery.names[trials.rows[at]]
        found.append(Suspect(name, classes[label], given, classes[guess], best))
    return found
