"""A classifier from labelled features: choosing its method, calibrating it, and forecasting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from fsl_core.classifier.accuracy_range import DECISIVE_WEIGHT, Estimate, burst_weight, wilson
from fsl_core.classifier.bursts import find_bursts
from fsl_core.classifier.cross_validation import (
    FEWEST_TO_SPARE,
    CrossValidation,
    make_fitter,
    sample_data,
)
from fsl_core.classifier.method_choice import Forecast, choose_method, forecast
from fsl_core.classifier.setup import Setup
from fsl_core.console import warn
from fsl_core.data.split import Indices
from fsl_core.errors import counted
from fsl_core.evaluation.calibrate import fit_calibration
from fsl_core.evaluation.fold import Labelled, seen_scores
from fsl_core.interfaces.method import Method
from fsl_core.model.changes import add_photos
from fsl_core.model.gallery import Gallery
from fsl_core.model.held_out import HeldOut, choose_held_out
from fsl_core.model.model import Model
from fsl_core.runtime import isolated

TASKS_TO_CALIBRATE, FOLDS_TO_ESTIMATE = 80, 10
FORECAST_SHOTS = (1, 3, 5)
FEW_IMAGES, FAR_FEWER = 10, 4
FEWEST_TO_CALIBRATE = 50
"""Fewer validation photos than this calibrate less well than the folds do."""
PRETEND_CAVEAT = (
    f"With fewer than {FEWEST_TO_SPARE} classes none could be held out, "
    "so the calibration of added classes is rough."
)


@dataclass(frozen=True)
class Fit:
    """A model that was fitted to photos, and how well it is expected to do."""

    model: Model
    """The classifier, fitted on all the training photos."""
    accuracy: float
    """The percentage of new photos that it is expected to get right."""
    forecasts: tuple[Forecast, ...]
    """What adding classes of 1, 3 and 5 images would do, as far as the classes have so many."""
    accuracy_range: tuple[float, float]
    """The lowest and the highest percentage to expect."""
    basis: str
    """What `accuracy` was measured on."""


@isolated()
def fit_features(
    setup: Setup,
    data: Labelled,
    classes: Sequence[str],
    val: Labelled | None = None,
    gallery: Gallery | None = None,
) -> Fit:
    """Do `fit`'s work on features. `data.groups` are their copies, and `gallery` names them."""
    if gallery is None:
        names = tuple(classes[label] for label in data.labels.tolist())
        gallery = replace(Gallery.of({"": data.features}), labels=names)
    counts = np.bincount(data.labels)
    # A class of few images scores lower than a large one, unless it is calibrated as if added.
    small = (counts < FEW_IMAGES) & (counts * FAR_FEWER <= counts.max())
    small &= (~small & (counts > 1)).sum() >= 2

    def large(part: Labelled) -> Labelled:
        if not small.any():
            return part
        relabelled = replace(part, labels=((~small).cumsum() - 1)[part.labels])
        return relabelled.take(np.flatnonzero(~small[part.labels]))

    names = tuple(classes[label] for label in np.flatnonzero(~small).tolist())
    model, estimate, forecasts = _fit_seen(setup, large(data), names, val and large(val))
    if small.any():
        model = add_photos(model, gallery.take(np.flatnonzero(small[data.labels])))
    if val:
        answers = model.classifier.probabilities(val.features).argmax(1).tolist()
        right = [model.classes[a] == classes[b] for a, b in zip(answers, val.labels, strict=True)]
        accuracy, basis = 100 * float(np.mean(right)), counted(len(right), "validation photo")
        estimate = Estimate(accuracy, wilson(accuracy, len(right)), basis)
    if estimate.warning:
        warn(estimate.warning)
    if len(gallery) > gallery.most:
        gallery = gallery.take(np.random.default_rng(0).permutation(len(gallery)))
    model = replace(model, gallery=gallery.capped() if gallery.most else None)
    return Fit(model, estimate.accuracy, forecasts, estimate.range, estimate.basis)


def _fit_seen(
    setup: Setup, data: Labelled, classes: tuple[str, ...], val: Labelled | None
) -> tuple[Model, Estimate, tuple[Forecast, ...]]:
    sample = sample_data(data)
    copies = np.arange(len(sample.labels)) if sample.groups is None else sample.groups
    together = find_bursts(sample.features, sample.labels, copies)
    n_copies, n_bursts = len(np.unique(copies)), len(np.unique(together))
    weight = burst_weight(n_copies, n_bursts)
    kinds = [CrossValidation(replace(sample, groups=each)) for each in (copies, together)]
    is_bursty = weight > DECISIVE_WEIGHT
    honest = kinds[is_bursty]
    architecture, folds = choose_method(setup, honest)
    prepare = make_fitter(architecture, setup.backbone)
    method = prepare(data)

    found = [honest.held_out_scores(prepare, FOLDS_TO_ESTIMATE)] * 2
    if n_bursts < n_copies:
        found[not is_bursty] = kinds[not is_bursty].held_out_scores(prepare)
    random, grouped = (_accuracy(scores, sample.labels[images]) for images, scores in found)
    estimate = Estimate.from_folds(random, grouped, weight, n_bursts)
    images, scores = found[is_bursty]
    if untested := len(classes) - len(np.unique(sample.labels[images])):
        warn(f"{counted(untested, 'class')} had too few different pictures to hold any out.")
    if n_copies <= len(classes):
        caution = "Each class is one picture, or copies of it, so the forecast means nothing."
        estimate = replace(estimate, range=(0, 100), warning=caution)

    held_out = scores, torch.from_numpy(sample.labels[images])
    if val and len(val.labels) >= FEWEST_TO_CALIBRATE:
        held_out = seen_scores(method, val.features), torch.from_numpy(val.labels)
    caveat = "" if honest.spares_classes else PRETEND_CAVEAT
    calibration = fit_calibration(folds, TASKS_TO_CALIBRATE, caveat, held_out)
    forecasts = [forecast(folds, calibration, k, TASKS_TO_CALIBRATE) for k in FORECAST_SHOTS]
    probes = _choose_probes(method, sample.take(images), scores)
    model = Model(architecture, method, setup.runtime, classes, calibration=calibration)
    return replace(model, probes=probes), estimate, tuple(filter(None, forecasts))


def _accuracy(scores: torch.Tensor, labels: Indices) -> float:
    return 100 * float(np.mean(scores.argmax(1).numpy() == labels))


def _choose_probes(method: Method, data: Labelled, held_out_scores: torch.Tensor) -> HeldOut:
    kept = choose_held_out(data.labels, data.features.shape[1:])
    probes, device = data.take(kept), data.features.device
    labels = torch.from_numpy(probes.labels)
    gain = seen_scores(method, probes.features) - held_out_scores[kept]
    handicap = gain.gather(1, labels[:, None])[:, 0]
    return HeldOut(probes.features, labels.to(device), handicap.to(device))
