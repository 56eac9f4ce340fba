"""Gives a run's model what `fsl add` and `fsl predict` need, from the run's data."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from fsl_core.console import note, warn
from fsl_core.data.images import Images
from fsl_core.data.split import Indices, rank_in_class
from fsl_core.evaluation.calibrate import fit_calibration
from fsl_core.evaluation.fold import QUERIES, SHOTS, Fold, Labelled
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.model import Model
from fsl_core.model.names import complete_names
from fsl_core.runs.context import Run
from fsl_core.training.freezing import make_encoder

MAX_TASKS, MAX_UNCACHED_TASKS, MAX_CLASSES = 200, 10, 40
MAX_NUMBERS, MAX_IN_CLASS = 2**21, 20
"""Of the held-out features that a model keeps, to measure what old classes lose to new ones."""
NO_VALIDATION_CLASSES = (
    "The run had no validation classes to spare, so the calibration of added classes is rough."
)
NO_VALIDATION_IMAGES = (
    "The run had no validation images of its seen classes, so their accuracy and probabilities "
    "come from training images, and are too high."
)


def calibrate(run: Run, model: Model, draw: int) -> Model:
    """Give a model its calibration, novel shots and held-out features, from no test query.

    A plugin may fail on tasks with uneven shots. That costs the calibration, and not the results.
    """
    if not model.seen_classes:
        return model
    note("calibrating the model for `fsl add`")  # with thousands of classes, this can take minutes
    try:
        return _calibrate(run, model, run.draw_training_data(draw).novel_shots)
    except Exception as error:
        warn(f"the model is not calibrated for `fsl add`: {type(error).__name__}: {error}")
        return model


def _calibrate(run: Run, model: Model, novel: Images | None) -> Model:
    method, data, settings = model.method, run.tested, run.recipe.evaluate
    encoder = make_encoder(run.recipe.last_stage, method, model.runtime)
    # Choosing an evaluation's bias will need all validation features, so they are cached whole.
    is_reused = method.tags.cacheable and method.tags.generalized and settings.calibration_tasks

    def labelled(images: Images, index: Indices) -> Labelled:
        if is_reused and "val" in data and not novel and images is not data["train"]:
            return Labelled(encoder.features(images), images.labels, images.names).take(index)
        return Labelled(encoder.features(images.take(index)), images.labels[index], images.names)

    def keep(features: Tensor, labels: Indices, classes: tuple[str, ...], role: Role) -> Gallery:
        order = np.argsort(labels, kind="stable")
        return (
            Gallery.of_rows(features, (classes[each] for each in labels))
            .take(order)
            .with_role(role)
        )

    examples = Gallery()
    if novel:
        examples = keep(model.encoder.features(novel), novel.labels, model.novel_classes, Role.SHOT)
        examples = complete_names(
            method, examples, dict(zip(novel.classes, novel.names, strict=True))
        )

    old, caveats = None, []
    seen = data.get("seen_val", data["train"])
    if method.tags.generalized:
        shape = method.backbone.output_shape(method.encode)
        old = labelled(seen, _choose_held_out(seen.labels, shape))
        examples = examples.joined(
            keep(old.features, old.labels, model.seen_classes, Role.HELD_OUT)
        )
        caveats += [] if "seen_val" in data else [NO_VALIDATION_IMAGES]
    model = replace(model, examples=examples)

    most = MAX_TASKS if method.tags.cacheable else MAX_UNCACHED_TASKS
    if not (tasks := min(settings.calibration_tasks, most)):
        return model
    pretend = "val" not in data or bool(model.novel_classes and settings.split == "val")
    caveats += [NO_VALIDATION_CLASSES] if pretend and old else []
    source = data["val"] if not pretend else seen if seen.counts.min() > 1 else data["train"]
    fold = Fold(method, labelled(source, _some_classes(source)), old, pretend)
    return replace(model, calibration=fit_calibration(fold, tasks, " ".join(caveats)))


def _choose_held_out(labels: Indices, feature_shape: Sequence[int]) -> Indices:
    """Choose the images to keep: the first of each class, within 8 MB if one of each fits."""
    affordable = MAX_NUMBERS // (math.prod(feature_shape) * len(np.unique(labels)))
    return np.flatnonzero(rank_in_class(labels) < min(max(affordable, 1), MAX_IN_CLASS))


def _some_classes(images: Images) -> Indices:
    """Enough images to calibrate on."""
    classes = np.random.default_rng(0).permutation(len(images.classes))[:MAX_CLASSES]
    early = rank_in_class(images.labels) < max(SHOTS) + QUERIES
    return np.flatnonzero(early & np.isin(images.labels, classes))
