"""Making a method, and at last a model, from the weights that training has left."""

import copy
from dataclasses import dataclass

import torch

from fsl_core.console import warn
from fsl_core.errors import UserError
from fsl_core.evaluation.probes import check_features
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import META
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.adapter import add_adapter
from fsl_core.model.handover import BACKBONE
from fsl_core.model.model import Architecture, Model
from fsl_core.model.published_weights import list_files, load_backbone_weights, read_method_parts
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


def load_starting_weights(
    architecture: Architecture, n_seen: int | None, n_later: int = 0, trains: bool = True
) -> Weights:
    """Return the backbone as initialised or loaded, with what else its checkpoint has that fits.

    Args:
        architecture: The backbone, and the method that will use it.
        n_seen: The number of seen classes, or None if there is no data yet.
        n_later: How many classes sessions will add. A published head has unused rows for those.
        trains: Whether a stage follows. If none does, the method's own parts are needed too.

    Returns:
        Tensors by their names in a method.
    """
    backbone = architecture.backbone.build(architecture.preprocess)
    head = load_backbone_weights(backbone)
    check_features(add_adapter(backbone))
    weights = {BACKBONE + name: tensor for name, tensor in snapshot(backbone).items()}
    weights |= read_own_parts(architecture, backbone, ClassCounts(n_seen or 0), trains)
    if head is None or n_seen is None:
        return weights
    if head.shape not in ((n_seen, backbone.dim), (n_seen + n_later, backbone.dim)):
        path = list_files(backbone)[0]
        warn(f"the head in {path} is for {len(head)} classes, not {n_seen}, so it is left out.")
        return weights
    return weights | {HEAD: head[:n_seen].clone()}


def read_own_parts(
    architecture: Architecture,
    backbone: Backbone,
    counts: ClassCounts,
    trains: bool,
    quiet: bool = False,
) -> Weights:
    """Read the method's own parts from a second file, or from the first if nothing `trains`."""
    files, name = list_files(backbone), architecture.method.name
    if not files or (len(files) == 1 and trains):
        return {}
    method = architecture.method.build(copy.deepcopy(backbone), counts)
    if len(files) == 2:
        return read_method_parts(method, files[1], quiet)
    if not (parts := list_random_parts(architecture, counts)):
        return {}
    try:
        return read_method_parts(method, files[0], quiet)
    except UserError as error:
        if method.works_untrained:
            return {}
        raise UserError(
            f"{name} would score with a random {', '.join(parts)}: no stage trains them, and they "
            "aren't found beside the backbone. Train them in stages.meta, or give their file too, "
            f"as in backbone.weights=[encoder.pth,parts.pth]. For those parts, {error}"
        ) from error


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


def list_random_parts(architecture: Architecture, counts: ClassCounts) -> list[str]:
    """List the parts beside the backbone that start at random, and that the method must learn."""
    choice = architecture.method
    if not choice.component.trains(META, choice.options):
        return []
    return [part for part in list_untrained_parts(architecture, counts) if part != "backbone"]


def list_untrained_parts(architecture: Architecture, counts: ClassCounts) -> list[str]:
    """List the method's own parts that start at random, and so mean nothing without training."""
    backbone = architecture.backbone.build(architecture.preprocess)
    first, second = (architecture.method.build(copy.deepcopy(backbone), counts) for _ in range(2))
    pairs = zip(first.named_parameters(), second.parameters(), strict=True)
    names = (name for (name, one), other in pairs if name != HEAD and not one.equal(other))
    return list(dict.fromkeys(name.partition(".")[0] for name in names))
