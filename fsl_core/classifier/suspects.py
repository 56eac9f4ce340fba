"""The training photos that are most likely mislabelled: what `fsl suspects` does."""

from dataclasses import dataclass

import numpy as np
import torch

from fsl_core.classifier.cross_validation import CrossValidation, make_fitter
from fsl_core.errors import UserError
from fsl_core.evaluation.calibrate import seen_scale
from fsl_core.evaluation.fold import Labelled
from fsl_core.model.gallery import NO_GALLERY
from fsl_core.model.model import Model

FOLDS = 10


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
    labels = gallery.places(classes := sorted(set(gallery.labels)))
    if (np.bincount(labels) > 1).sum() < 2:
        raise UserError("the gallery needs two classes of at least 2 photos to hold some out.")
    prepare = make_fitter(model.architecture, model.method.backbone)
    validation = CrossValidation(Labelled(gallery.features, labels, gallery.hashes.numpy()))
    rows, scores = validation.held_out_scores(prepare, FOLDS)
    own = torch.from_numpy(labels[rows])
    logs = (scores * seen_scale(scores, own)).log_softmax(1)
    (best, guesses), given = logs.max(1), logs.gather(1, own[:, None])[:, 0]
    found = []
    for at in (given - best).argsort(stable=True).tolist():
        name, label, guess = gallery.names[rows[at]], classes[own[at]], classes[guesses[at]]
        found.append(Suspect(name, label, float(given[at].exp()), guess, float(best[at].exp())))
    return [each for each in found if each.looks_like != each.label]
