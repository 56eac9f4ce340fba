"""A method from weights by name, which is all that passes between stages."""

import copy
from dataclasses import dataclass

import torch

from fsl_core.data.images import Images
from fsl_core.methods.method import Method
from fsl_core.methods.ops import class_means, unit
from fsl_core.methods.task import ClassCounts
from fsl_core.model.encoder import Encoder
from fsl_core.model.model import Architecture, Model
from fsl_core.model.trunk import Trunk
from fsl_core.model.weights import Weights
from fsl_core.training.freezing import frozen_trunk
from fsl_core.training.stage import Stage

HEAD = "head.weight"
IMAGES_FOR_HEAD = 50


@dataclass(frozen=True)
class Handover:
    """The weights that a stage starts from."""

    weights: Weights
    method: str | None = None
    """The name of the method that left them. None for a backbone as it was loaded."""


def counts_of(train: Images, novel: Images | None) -> ClassCounts:
    return ClassCounts(len(train.classes), len(novel.classes) if novel else 0)


def with_weights(
    architecture: Architecture,
    start: Handover,
    train: Images,
    counts: ClassCounts,
    stage: Stage | None,
    needs_head: bool = True,
) -> tuple[Method, Trunk | None]:
    """A method with the weights that it is handed, and its trunk in `stage`."""
    method = architecture.build(counts, start.weights, start.method == architecture.method.name)
    train.runtime.place(method).eval()
    trunk = frozen_trunk(stage, method, train.runtime)
    if needs_head and len(train) and HEAD in method.state_dict() and HEAD not in start.weights:
        # No stage or checkpoint gave it one, and class means are a far better start than noise.
        examples = Encoder(method, train.runtime, True, trunk).examples(train)(IMAGES_FOR_HEAD)
        method.state_dict()[HEAD].copy_(unit(class_means(*examples, counts.seen)))
    return method, trunk


def assemble(
    architecture: Architecture,
    start: Handover,
    train: Images,
    novel: Images | None,
    last_stage: Stage | None,
    seed: int,
) -> Model:
    """Make the model that follows training: a loaded method, prepared on the training images."""
    train.runtime.seed(seed)
    method, trunk = with_weights(architecture, start, train, counts_of(train, novel), last_stage)
    if len(train):
        encoder = Encoder(method, train.runtime, True, trunk)
        with torch.no_grad():
            method.prepare(encoder.examples(train.joined(novel) if novel else train))
    return Model(architecture, method, train.runtime, train.classes, novel.classes if novel else ())


def untrained_parts(architecture: Architecture, counts: ClassCounts) -> list[str]:
    """The method's own parts that start at random, and so mean nothing without training."""
    backbone = architecture.backbone.build(architecture.preprocess)
    first, second = (architecture.method.build(copy.deepcopy(backbone), counts) for _ in range(2))
    pairs = zip(first.named_parameters(), second.parameters(), strict=True)
    names = (name for (name, one), other in pairs if name != HEAD and not one.equal(other))
    return list(dict.fromkeys(name.partition(".")[0] for name in names))
