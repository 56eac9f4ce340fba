"""A classifier from a folder of class folders: what `fsl fit` does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import harmonic_mean

import numpy as np
import torch

from fsl_core.console import progress
from fsl_core.data.split import rank_in_class
from fsl_core.errors import UserError
from fsl_core.fitting.cross_validation import FEWEST_TO_SPARE, CrossValidation
from fsl_core.fitting.fold import SHOTS, Fold, Labelled, seen_scores
from fsl_core.fitting.scaling import fit_scaling, pooled
from fsl_core.fitting.setup import Setup
from fsl_core.methods.method import Method
from fsl_core.methods.task import ClassCounts
from fsl_core.model.encoder import Encoder
from fsl_core.model.held_out import HeldOut, choose_held_out
from fsl_core.model.model import Model
from fsl_core.model.photos import PathLike, Photos, embed, list_photos
from fsl_core.model.scaling import Scaling
from fsl_core.plugins.choice import Choice
from fsl_core.runtime import Device

TASKS_TO_CHOOSE, TASKS_TO_CALIBRATE = 20, 80
"""In each fold."""
FORECAST_SHOTS = (1, 3, 5)
FEW_IMAGES, FAR_FEWER = 10, 4
PRETEND_CAVEAT = (
    f"With fewer than {FEWEST_TO_SPARE} classes none could be held out, "
    "so the calibration of added classes is rough."
)


@dataclass(frozen=True)
class Forecast:
    """What adding `ways` held-out classes of `shots` images did. Accuracies are percentages."""

    shots: int
    ways: int
    old_before: float
    old: float
    new: float

    @property
    def harmonic_mean(self) -> float:
        return harmonic_mean([self.old, self.new])


@dataclass(frozen=True)
class Fit:
    model: Model
    accuracy: float
    """The percentage of images that were right while held out, among all the seen classes."""
    forecasts: tuple[Forecast, ...]
    """For those of 1, 3 and 5 images that the classes are large enough to try."""


def fit(
    photos: Photos,
    *,
    backbone: str | None = None,
    size: int | None = None,
    weights: PathLike | None = None,
    device: Device = "auto",
) -> Fit:
    """Choose and calibrate a method on held-out images and classes, then fit it on everything.

    `backbone` names a pretrained one, `size` is the side of its input, and `weights` is a
    checkpoint to use in place of a download.
    """
    split = list_photos(photos)
    if (split.counts > 1).sum() < 2:
        raise UserError(
            f"{split.origin} needs two classes of at least 2 images, so that some can be held "
            "out. Add images or classes."
        )
    setup = Setup.of(backbone, size, weights, device)
    method = setup.methods[0].build(setup.backbone, ClassCounts(1))
    features = embed(split, Encoder(method.eval(), setup.runtime))
    return fit_features(setup, Labelled(features, split.labels), split.classes)


def fit_features(setup: Setup, data: Labelled, classes: Sequence[str]) -> Fit:
    """`fit`, on the backbone's features."""
    counts = np.bincount(data.labels)
    # A class of few images scores lower than a large one, unless it is calibrated as if added.
    small = (counts < FEW_IMAGES) & (counts * FAR_FEWER <= counts.max())
    small &= (~small & (counts > 1)).sum() >= 2
    large = Labelled(data.features, ((~small).cumsum() - 1)[data.labels])
    found = _fit_seen(
        setup,
        large.take(np.flatnonzero(~small[data.labels])),
        tuple(classes[label] for label in np.flatnonzero(~small).tolist()),
    )
    shots = {
        classes[label]: data.take(np.flatnonzero(data.labels == label)).features
        for label in np.flatnonzero(small).tolist()
    }
    return replace(found, model=found.model.add_features(shots))


def _fit_seen(setup: Setup, data: Labelled, classes: tuple[str, ...]) -> Fit:
    validation, merits = CrossValidation(data), []
    with progress("choosing a method", len(setup.methods)) as advance:
        for choice in setup.methods:
            merits.append(_merit(list(validation.folds(partial(_prepare, setup, choice)))))
            advance()
    choice = setup.methods[int(np.argmax(merits))]
    prepare = partial(_prepare, setup, choice)
    folds = list(validation.folds(prepare))
    caveat = "" if validation.spares_classes else PRETEND_CAVEAT
    scaling = fit_scaling(folds, TASKS_TO_CALIBRATE, caveat)
    forecasts = (_forecast(folds, scaling, [k], TASKS_TO_CALIBRATE) for k in FORECAST_SHOTS)

    method = prepare(data)
    images, own_when_held_out, right = validation.held_out_scores(prepare)
    kept = choose_held_out(data.labels[images], data.features.shape[1:])
    probes = data.take(images[kept])
    labels = torch.from_numpy(probes.labels)
    own = seen_scores(method, probes.features).gather(1, labels[:, None])[:, 0]
    handicap, device = own - own_when_held_out[kept], setup.runtime.device
    model = Model(
        setup.architecture.changed(method=choice),
        method,
        setup.runtime,
        classes,
        scaling=scaling,
        probes=HeldOut(probes.features, labels.to(device), handicap.to(device)),
    )
    return Fit(model, 100 * float(right.float().mean()), tuple(filter(None, forecasts)))


@torch.no_grad()
def _prepare(setup: Setup, choice: Choice[Method], data: Labelled) -> Method:
    def examples(per_class: int | None) -> tuple[torch.Tensor, torch.Tensor]:
        kept = data.take(np.flatnonzero(rank_in_class(data.labels) < (per_class or np.inf)))
        return kept.features, setup.runtime.tensor(kept.labels)

    method = choice.build(setup.backbone, ClassCounts(int(data.labels.max()) + 1))
    setup.runtime.place(method).eval().prepare(examples)
    return method


def _merit(folds: list[Fold]) -> float:
    """Accuracy on the old classes as they are, plus the harmonic mean after adding some."""
    right = [each.old_scores.argmax(1).numpy() == each.old.labels for each in folds if each.old]
    scaling = fit_scaling(folds, TASKS_TO_CHOOSE)
    forecast = _forecast(folds, scaling, SHOTS, TASKS_TO_CHOOSE)
    return 100 * float(np.concatenate(right).mean()) + (forecast.harmonic_mean if forecast else 0)


def _forecast(
    folds: list[Fold], scaling: Scaling, shots: Sequence[int], tasks: int
) -> Forecast | None:
    trials = pooled(each.with_old(tasks, scaling.seen, shots) for each in folds if each.old)
    if trials is None:
        return None
    return Forecast(min(shots), trials.scores.shape[1], *trials.accuracies(scaling.beside_seen))
