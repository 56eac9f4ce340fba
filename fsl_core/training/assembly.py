"""A method from weights by name, which is all that passes between stages."""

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


def counts_of(train: Images, novel: Images | None) -> ClassCounts:
    return ClassCounts(len(train.classes), len(novel.classes) if novel else 0)


def with_weights(
    architecture: Architecture,
    weights: Weights,
    train: Images,
    counts: ClassCounts,
    stage: Stage | None,
    needs_head: bool = True,
) -> tuple[Method, Trunk | None]:
    """A method with every tensor of `weights` that it has a place for, and its trunk in `stage`."""
    method = architecture.build(counts)
    own = method.state_dict()
    fitting = {n: w for n, w in weights.items() if n in own and own[n].shape == w.shape}
    method.load_state_dict(fitting, strict=False)
    train.runtime.place(method).eval()
    trunk = frozen_trunk(stage, method, train.runtime)
    if needs_head and len(train) and HEAD in own and HEAD not in fitting:
        # No stage or checkpoint gave it one, and class means are a far better start than noise.
        examples = Encoder(method, train.runtime, True, trunk).examples(train)(IMAGES_FOR_HEAD)
        method.state_dict()[HEAD].copy_(unit(class_means(*examples, counts.seen)))
    return method, trunk


def assemble(
    architecture: Architecture,
    weights: Weights,
    train: Images,
    novel: Images | None,
    last_stage: Stage | None,
    seed: int,
) -> Model:
    """The model that follows training: a method with `weights`, prepared on the training images."""
    train.runtime.seed(seed)
    method, trunk = with_weights(architecture, weights, train, counts_of(train, novel), last_stage)
    if len(train):
        encoder = Encoder(method, train.runtime, True, trunk)
        with torch.no_grad():
            method.prepare(encoder.examples(train.joined(novel) if novel else train))
    return Model(architecture, method, train.runtime, train.classes, novel.classes if novel else ())


def untrained_parts(architecture: Architecture, counts: ClassCounts) -> list[str]:
    """The method's own parts that start at random, and so mean nothing without training."""
    backbone = architecture.backbone.build(architecture.preprocess)
    first, second = (architecture.method.build(backbone, counts) for _ in range(2))
    pairs = zip(first.named_parameters(), second.parameters(), strict=True)
    names = (name for (name, one), other in pairs if name != HEAD and not one.equal(other))
    return list(dict.fromkeys(name.partition(".")[0] for name in names))
