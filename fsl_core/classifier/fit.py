"""A classifier from labelled photos: what `fsl fit` does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import torch

from fsl_core.classifier.accuracy_range import DECISIVE_WEIGHT, Estimate, burst_weight, wilson
from fsl_core.classifier.bursts import bursts
from fsl_core.classifier.cross_validation import FEWEST_TO_SPARE, CrossValidation, sampled
from fsl_core.classifier.method_choice import Forecast, forecast, merit
from fsl_core.classifier.setup import Setup
from fsl_core.classifier.training_copies import find_training_copies
from fsl_core.components.choice import Choice
from fsl_core.console import note, progress, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.quality import survey
from fsl_core.data.quality.copies import Copies
from fsl_core.data.split import Indices, Split
from fsl_core.errors import UserError, counted
from fsl_core.evaluation.calibrate import fit_calibration
from fsl_core.evaluation.fold import Fold, Labelled, seen_scores
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.corrections import fitted
from fsl_core.model.gallery import MOST_PHOTOS, Gallery
from fsl_core.model.held_out import HeldOut, choose_held_out
from fsl_core.model.model import Model
from fsl_core.model.photos import (
    TO_LEARN,
    TO_VALIDATE,
    PathLike,
    Photos,
    choose,
    list_photos,
    look_at,
    read_photos,
)
from fsl_core.runtime import Device, isolated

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
    accuracy: float
    """The percentage of new photos that it is expected to get right."""
    forecasts: tuple[Forecast, ...]
    """For those of 1, 3 and 5 images that the classes are large enough to try."""
    accuracy_range: tuple[float, float] = (0, 100)
    basis: str = ""
    """What `accuracy` was measured on."""


@isolated()
def fit(
    photos: Photos,
    *,
    val: Photos | None = None,
    backbone: str | None = None,
    size: int | None = None,
    weights: PathLike | None = None,
    square: Literal["crop", "stretch", "pad"] | None = None,
    background: str | None = None,
    value_range: tuple[float, float] | None = None,
    gallery: int = MOST_PHOTOS,
    device: Device = "auto",
) -> Fit:
    """Choose and calibrate a method on held-out images and classes, then fit it on everything.

    Args:
        photos: A folder, an archive or a CSV file; a mapping of classes to images; a torch or
            Hugging Face data set; `(images, labels)`; or a mapping of splits to those last two.
        val: Photos to measure on. By default the validation split of `photos`, if it has one.
            Copies of training photos are left out.
        backbone: The name of a pretrained timm or Hugging Face model.
        size: The side of its input, in pixels.
        weights: Its checkpoint, in place of a download.
        square: How an oblong image is made square.
        background: The colour behind transparency, and in the padding.
        value_range: The values that are black and white, in images of over 8 bits.
        gallery: The most training photos whose features the model keeps.
        device: Where to work. Features are float32 on any, as in `predict`.

    Returns:
        The model, and the accuracy to expect of it.
    """
    parts = read_photos(photos)
    train = choose(parts, TO_LEARN)
    if (train.counts > 1).sum() < 2:
        raise UserError(
            f"{train.origin} needs two classes of at least 2 images, so that some can be held "
            "out. Add images or classes."
        )
    if gallery < 0:
        raise UserError(f"gallery is {gallery}, but it should be a number of photos, or 0.")
    splits = [train, *_validation(parts, val, train)]
    if value_range is None and (value_range := survey.value_range(train)):
        note(
            "the images have over 8 bits: {:g} is taken as black, {:g} as white".format(
                *value_range
            )
        )
    preprocess = {"square": square, "background": background, "value_range": value_range}
    setup = Setup.of(backbone, size, weights, device, **preprocess)
    for text in survey.crop_warnings(train, setup.architecture.preprocess, "--square "):
        warn(text)
    method = setup.methods[0].build(setup.backbone, ClassCounts(1))
    encoder = Encoder(method.eval(), replace(setup.runtime, bfloat16=False))
    seen = [look_at(split, encoder) for split in splits]
    hashes = torch.cat([each.hashes for each, _ in seen]).numpy().view(np.uint64)
    copies = Copies.among(hashes, torch.cat([looks for _, looks in seen]))
    for text in copies.warnings(splits):
        warn(text)
    known, groups, held_out = seen[0][0], copies.groups[: len(train)], None
    if len(splits) > 1:
        held_out = _without_copies(seen[1][0], known, train.classes, splits[1].origin)
    data = Labelled(known.features, train.labels, groups)
    return fit_features(setup, data, train.classes, held_out, replace(known, most=gallery))


def _without_copies(
    val: Gallery, training: Gallery, classes: Sequence[str], origin: str
) -> Labelled:
    """The validation photos of the training classes, less the copies of training photos."""
    places, is_copy = val.places(classes), find_training_copies(val, training)
    if not len(usable := np.flatnonzero((places >= 0) & ~is_copy)):
        raise UserError(
            f"every validation photo in {origin} is a copy of a training photo. Give other photos, "
            "or the training photos alone, which are then measured by cross-validation."
        )
    if count := int(is_copy[places >= 0].sum()):
        note(f"left out {counted(count, 'validation photo')} that the training photos have too")
    return Labelled(val.features, places).take(usable)


def _validation(parts: dict[str, Split], given: Photos | None, train: Split) -> list[Split]:
    """The validation photos, with the training classes' spellings, if any can be used."""
    if given is None and not len(parts.get("val", ())):
        return []
    val = choose(parts, TO_VALIDATE) if given is None else list_photos(given, TO_VALIDATE)
    val = replace(val, classes=tuple(map(ClassNames(train.classes).spelling, val.classes)))
    if not (strangers := sorted(set(val.classes) - set(train.classes))):
        return [val]
    amount = counted(len(strangers), "class")
    lacks = f'{val.origin} has {amount} that training lacks, such as "{strangers[0]}"'
    if given is not None and len(strangers) == len(val.classes):
        raise UserError(f"{lacks}, and no other. Validation photos are of the training classes.")
    warn(f"{lacks}. Their photos aren't used.")
    return [val] if len(strangers) < len(val.classes) else []


@isolated()
def fit_features(
    setup: Setup,
    data: Labelled,
    classes: Sequence[str],
    val: Labelled | None = None,
    gallery: Gallery | None = None,
) -> Fit:
    """`fit`, on the backbone's features. `data.groups` are its copies, and `gallery` names it."""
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
        model = model.add_gallery(gallery.take(np.flatnonzero(small[data.labels])))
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
    sample = sampled(data)
    copies = np.arange(len(sample.labels)) if sample.groups is None else sample.groups
    together = bursts(sample.features, sample.labels, copies)
    n_copies, n_bursts = len(np.unique(copies)), len(np.unique(together))
    weight = burst_weight(n_copies, n_bursts)
    kinds = [CrossValidation(replace(sample, groups=each)) for each in (copies, together)]
    is_bursty = weight > DECISIVE_WEIGHT
    honest = kinds[is_bursty]
    choice, folds = _best_method(setup, honest)
    prepare = partial(_prepare, setup, choice)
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
    forecasts = (
        forecast(folds, calibration, shots, TASKS_TO_CALIBRATE) for shots in FORECAST_SHOTS
    )
    architecture = setup.architecture.changed(method=choice)
    probes = _probes(method, sample.take(images), scores)
    model = Model(
        architecture, method, setup.runtime, classes, calibration=calibration, probes=probes
    )
    return model, estimate, tuple(filter(None, forecasts))


def _best_method(setup: Setup, validation: CrossValidation) -> tuple[Choice[Method], list[Fold]]:
    def tried(choice: Choice[Method]) -> tuple[Choice[Method], list[Fold]]:
        advance()
        return choice, list(validation.folds(partial(_prepare, setup, choice)))

    with progress("choosing a method", len(setup.methods)) as advance:
        return max(map(tried, setup.methods), key=lambda each: merit(each[1]))


def _prepare(setup: Setup, choice: Choice[Method], data: Labelled) -> Method:
    return fitted(choice, setup.backbone, setup.runtime, data.features, data.labels)


def _accuracy(scores: torch.Tensor, labels: Indices) -> float:
    return 100 * float(np.mean(scores.argmax(1).numpy() == labels))


def _probes(method: Method, data: Labelled, held_out_scores: torch.Tensor) -> HeldOut:
    kept = choose_held_out(data.labels, data.features.shape[1:])
    probes, device = data.take(kept), data.features.device
    labels = torch.from_numpy(probes.labels)
    gain = seen_scores(method, probes.features) - held_out_scores[kept]
    handicap = gain.gather(1, labels[:, None])[:, 0]
    return HeldOut(probes.features, labels.to(device), handicap.to(device))
