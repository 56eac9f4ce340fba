"""Gives a run's model what `fsl add` and `fsl predict` need, from the run's data."""

from dataclasses import replace

import numpy as np
import torch

from fsl_core.data.images import Data, Images
from fsl_core.data.split import Indices, rank_in_class
from fsl_core.evaluation.protocol import TaskSettings
from fsl_core.fitting.fold import QUERIES, SHOTS, Fold, Labelled
from fsl_core.fitting.scaling import fit_scaling
from fsl_core.model.encoder import Encoder
from fsl_core.model.held_out import HeldOut, choose_held_out
from fsl_core.model.model import Model

MOST_TASKS, MOST_UNCACHED_TASKS, MOST_CLASSES = 200, 10, 40
NO_VALIDATION_CLASSES = (
    "The run had no validation classes to spare, so the calibration of added classes is rough."
)
NO_VALIDATION_IMAGES = (
    "The run had no validation images of its seen classes, so their accuracy and probabilities "
    "come from training images, and are too high."
)


def calibrate(
    model: Model, encoder: Encoder, data: Data, settings: TaskSettings, novel: Images | None
) -> Model:
    """`model` with the `novel` shots it trained on, a scaling, and held-out features.

    No test query is used.
    """
    method = model.method

    def labelled(images: Images, index: Indices) -> Labelled:
        # An evaluation that calibrated has left all validation features in the cache.
        if model.calibration and images is not data["train"]:
            return Labelled(encoder.features(images), images.labels).take(index)
        return Labelled(encoder.features(images.take(index)), images.labels[index])

    if novel:
        features = model.encoder.features(novel)
        places = (np.flatnonzero(novel.labels == label) for label in range(len(novel.classes)))
        shots = [features[model.runtime.tensor(each)] for each in places]
        model = replace(model, shots=dict(zip(model.novel_classes, shots, strict=True)))

    old, caveats = None, []
    seen = data.get("seen_val", data["train"])
    if method.tags.generalized:
        old = labelled(
            seen, choose_held_out(seen.labels, method.backbone.output_shape(method.encode))
        )
        labels = model.runtime.tensor(old.labels)
        handicap = torch.zeros(len(labels), device=labels.device)
        model = replace(model, probes=HeldOut(old.features, labels, handicap))
        caveats += [] if "seen_val" in data else [NO_VALIDATION_IMAGES]

    most = MOST_TASKS if method.tags.cacheable else MOST_UNCACHED_TASKS
    if not (tasks := min(settings.calibration_tasks, most)):
        return model
    pretend = "val" not in data or bool(model.novel_classes and settings.split == "val")
    caveats += [NO_VALIDATION_CLASSES] if pretend and old else []
    source = data["val"] if not pretend else seen if seen.counts.min() > 1 else data["train"]
    fold = Fold(method, labelled(source, _some_classes(source)), old, pretend)
    return replace(model, scaling=fit_scaling([fold], tasks, " ".join(caveats)))


def _some_classes(images: Images) -> Indices:
    """Enough images to calibrate on."""
    classes = np.random.default_rng(0).permutation(len(images.classes))[:MOST_CLASSES]
    early = rank_in_class(images.labels) < max(SHOTS) + QUERIES
    return np.flatnonzero(early & np.isin(images.labels, classes))
