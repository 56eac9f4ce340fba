"""Making a method, and at last a model, from the weights that training has left."""

import copy
from dataclasses import dataclass

import torch

from fsl_core.console import warn
from fsl_core.evaluation.probes import check_features
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.handover import BACKBONE
from fsl_core.model.model import Architecture, Model
from fsl_core.model.published_weights import load_backbone_weights
from fsl_core.ops import class_means, unit
from fsl_core.training.freezing import make_encoder
from fsl_core.training.splits import TrainingData
from fsl_core.training.stage import Stage
from fsl_core.weights import Weights, snapshot

HEAD = "head.weight"
IMAGES_FOR_HEAD = 50


@dataclass(frozen=True)
class Handover:
    """The weights that a stage starts from."""

    weights: Weights
    method: str | None = None
    """The name of the method that left them. None for a backbone as it was loaded."""


def load_starting_weights(architecture: Architecture, n_seen: int | None) -> Weights:
    """Return the backbone as initialised or loaded, with its checkpoint's head if that fits."""
    backbone = architecture.backbone.build(architecture.preprocess)
    path, head = backbone.options.weights, load_backbone_weights(backbone)
    check_features(backbone)
    weights = {BACKBONE + name: tensor for name, tensor in snapshot(backbone).items()}
    if head is None or n_seen is None:
        return weights
    if head.shape != (n_seen, backbone.dim):
        warn(f"the head in {path} is for {len(head)} classes, not {n_seen}, so it is left out.")
        return weights
    return weights | {HEAD: head}


def load_method(
    architecture: Architecture,
    start: Handover,
    data: TrainingData,
    stage: Stage | None,
    needs_head: bool = True,
) -> Encoder:
    """Build a method with the weights that it is handed, and return its encoder for `stage`."""
    train, is_own = data.data["train"], start.method == architecture.method.name
    method = architecture.build(data.counts, start.weights, is_own)
    encoder = make_encoder(stage, train.runtime.place(method).eval(), train.runtime)
    if needs_head and len(train) and HEAD in method.state_dict() and HEAD not in start.weights:
        # No stage or checkpoint gave it one, and class means are a far better start than noise.
        examples = encoder.examples(train)(IMAGES_FOR_HEAD)
        method.state_dict()[HEAD].copy_(unit(class_means(*examples, data.counts.seen)))
    return encoder


def assemble(
    architecture: Architecture,
    start: Handover,
    data: TrainingData,
    last_stage: Stage | None,
    seed: int,
) -> Model:
    """Make the model that follows training: a loaded method, prepared on the training images."""
    known, n_seen = data.list_known(), data.counts.seen
    known.runtime.seed(seed)
    encoder = load_method(architecture, start, data, last_stage)
    if len(known):
        with torch.no_grad():
            encoder.method.prepare(encoder.examples(known))
    seen, novel = known.classes[:n_seen], known.classes[n_seen:]
    return Model(architecture, encoder.method, known.runtime, seen, novel)


def list_untrained_parts(architecture: Architecture, counts: ClassCounts) -> list[str]:
    """List the method's own parts that start at random, and so mean nothing without training."""
    backbone = architecture.backbone.build(architecture.preprocess)
    first, second = (architecture.method.build(copy.deepcopy(backbone), counts) for _ in range(2))
    pairs = zip(first.named_parameters(), second.parameters(), strict=True)
    names = (name for (name, one), other in pairs if name != HEAD and not one.equal(other))
    return list(dict.fromkeys(name.partition(".")[0] for name in names))
