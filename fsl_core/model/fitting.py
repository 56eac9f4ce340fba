"""A classifier as a function of its gallery. Every fit and every change of photos ends here."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from fsl_core.data.split import Indices
from fsl_core.errors import counted
from fsl_core.model.bursts import find_bursts, find_scenes
from fsl_core.model.calibration import Calibration, calibrate_head, scale_all
from fsl_core.model.folds import Fitter, Grouped, Head, sample_rows, ungroup
from fsl_core.model.forecast import ClassForecast, Forecast, Trials, make_forecast
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.name_weight import choose_name_weight, guess_scale
from fsl_core.model.parts import AnyModel
from fsl_core.model.training_copies import find_leaks

FEWEST_TO_CALIBRATE = 50
"""Fewer validation photos than this calibrate less well than the folds do."""
FEWEST_TO_LUMP = 4
UNCALIBRATED = "No photo could be held out, so the probabilities are a guess."
ONE_GROUP_EACH = (
    "No class has photos of two different groups or scenes, so the forecast means nothing. "
    "Add other photos. If a manifest's `group` column holds something else, rename it."
)


def fit_gallery(model: AnyModel) -> AnyModel:
    """Fit a model's head, calibration and forecast on its rows, in whatever order they came."""
    examples = _put_in_order(model.examples)
    learned = examples.in_role(Role.TRAINING)
    training, classes = learned.photos, tuple(dict.fromkeys(learned.labels))
    labels, sample = training.places(classes), group_sample(training, classes)
    count = partial(np.bincount, minlength=len(classes))
    counts = count(labels)
    worth = count(sample.labels, sample.weigh()) / count(sample.labels).clip(1)
    images = dict(zip(classes, counts.tolist(), strict=True))
    fitter = choose_name_weight(Fitter.of(model, classes), sample)
    head = fitter.fit(Grouped(training.features, labels, labels), worth * counts)

    priors = np.isin(classes, model.added_classes) * math.log(model.favour or 1)
    folds, validated = fitter.cross_validate(sample), _validate(head, examples, training, classes)
    if folds or validated:
        calibration, forecast = _judge(validated, folds, priors, images, head.sizes)
    elif folds := fitter.cross_validate(ungroup(sample)):
        calibration, forecast = _judge([], folds, priors, images, head.sizes)
        unsure = {name: each.changed(range=(0, 100)) for name, each in forecast.classes.items()}
        forecast = forecast.changed(classes=unsure, range=(0, 100), caveat=ONE_GROUP_EACH)
    else:
        unknown = {name: ClassForecast(images=count) for name, count in images.items()}
        calibration = scale_all(guess_scale(fitter, bool(training)), UNCALIBRATED)
        forecast = Forecast(classes=unknown)
    forecast = _mark_rough(forecast, training, sample, validated)
    return replace(
        model,
        architecture=fitter.architecture,
        method=head.method,
        seen_classes=classes,
        removed=frozenset(),
        calibration=calibration,
        forecast=forecast,
        examples=examples,
    )


def group_sample(photos: Gallery, classes: tuple[str, ...]) -> Grouped:
    """Take as many photos as are worth making folds of, and find their bursts."""
    sample = photos.take(sample_rows(photos.places(classes)))
    labels = sample.places(classes)
    return Grouped(sample.features, labels, find_bursts(sample, labels) if sample else labels)


def _put_in_order(photos: Gallery) -> Gallery:
    """Sort photos by role, class and hash, with each once. Shots go, as the head learns them."""
    classes = sorted(set(np.array(photos.labels, object)[photos.roles.numpy() == Role.TRAINING]))
    keys = np.stack([photos.hashes.numpy(), photos.places(classes), photos.roles.numpy()])
    order = np.lexsort([photos.groups.numpy() == 0, *keys])
    keys = keys[:, order]
    is_first = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(0))
    return photos.take(order[is_first & (keys[1] >= 0) & (keys[2] != Role.SHOT)])


def _validate(
    head: Head, examples: Gallery, training: Gallery, classes: tuple[str, ...]
) -> list[Trials]:
    """Score the validation photos that are no copies of training ones, nor of their groups."""
    held = examples.in_role(Role.HELD_OUT)
    if not len(held := held.where(~find_leaks(held, training))):
        return []
    sample = group_sample(held, classes)
    found = head.test(sample, np.ones(len(sample.labels), bool))
    return [found] if len(found.rows) else []


def _judge(
    validated: list[Trials],
    folds: list[Trials],
    priors: np.ndarray,
    images: dict[str, int],
    sizes: np.ndarray,
) -> tuple[Calibration, Forecast]:
    """Calibrate and forecast. A class goes by its validation photos, or else by its folds."""
    covered = validated[0].labels if validated else np.empty(0)
    trials = Trials.join([*validated, *(e.where(~np.isin(e.labels, covered)) for e in folds)])
    enough = trials if len(trials.rows) >= FEWEST_TO_CALIBRATE else Trials.join(validated + folds)
    calibration = calibrate_head(torch.from_numpy(enough.scores), enough.labels)

    logits = trials.scores * calibration.seen
    answers = (logits + priors[trials.classes]).argmax(1)
    chances = torch.from_numpy(logits).softmax(1).numpy()[np.arange(len(answers)), answers]
    chances[: len(covered)] = answers[: len(covered)] == 0  # so `fsl test` on them would agree
    basis = _describe_basis(len(covered), len(trials.rows), trials.mates)
    return calibration, make_forecast(trials, answers == 0, chances, images, sizes, basis)


def _mark_rough(
    forecast: Forecast, training: Gallery, sample: Grouped, validated: list[Trials]
) -> Forecast:
    """Mark the seldom recognised classes that a guessed burst left with few photos in a fold."""
    classes, counts = list(forecast.classes), np.bincount(sample.labels)[sample.labels]

    def find_lumped(data: Grouped) -> set[str]:
        is_lumped = (2 * data.count_mates() > counts) & (counts >= FEWEST_TO_LUMP)
        return {classes[label] for label in np.unique(data.labels[is_lumped])}

    covered = {classes[label] for each in validated for label in each.labels}
    if rough := find_lumped(sample) & set(forecast.seldom) - covered:
        photos = training.take(sample_rows(training.places(classes)))
        rough -= find_lumped(replace(sample, groups=find_scenes(photos, sample.labels)))
    marked = {name: forecast.classes[name].changed(is_rough=True, range=(0, 100)) for name in rough}
    return forecast.changed(classes=forecast.classes | marked)


def _describe_basis(validated: int, total: int, mates: Indices) -> str:
    folds = "folds that keep related photos together" if mates.max() > 1 else "folds of the photos"
    if not validated:
        return folds
    photos = counted(validated, "validation photo")
    return photos if validated == total else f"{photos}, and folds for the classes without any"
