"""Pre-training for features that serve new classes, and not only the seen ones."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from fsl_core import Backbone, Batch, ClassCounts, Method, Support, ops

HIDDEN, CONTRAST_WIDTH, CONTRAST_TEMPERATURE = 1024, 128, 0.15


class TransferPretraining(Method):
    """A cosine classifier of the seen classes, for `stages.pretrain.method`. It is then dropped."""

    name = "transfer_pretraining"
    stages = {"pretrain": {"sampler": {"name": "batches"}}}

    class Options(Method.Options):
        dense: bool = True
        """Classify each place of the feature map, and not their mean."""
        projector: bool = False
        """Classify through a hidden layer, which keeps the features from fitting the seen classes."""
        scale: PositiveFloat | None = 10.0
        """Multiplies the cosines. Null gives a linear classifier."""
        contrast: NonNegativeFloat = 0.0
        """The weight of telling images apart. It needs the sampler's `views: 2`."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.width = backbone.output_shape(self._places)[-1]
        self.projector = _mlp(self.width, self.width) if options.projector else nn.Identity()
        self.classifier = nn.Linear(self.width, counts.seen, bias=False)
        if options.contrast:
            self.contrast = _mlp(self.width, CONTRAST_WIDTH)

    def encode(self, images: Tensor) -> Tensor:
        """[B,D], but in training [B,P,C]: the C features of each of P places."""
        return self._places(images) if self.training else super().encode(images)

    def adapt(self, support: Support) -> Tensor:
        return support.mean(ops.unit(support.features))

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return ops.cosine(query, state)

    def loss(self, batch: Batch) -> Tensor:
        places, labels, scale = (
            batch.query.flatten(0, 1),
            batch.labels.flatten(),
            self.options.scale,
        )
        projected, weights = self.projector(places.flatten(0, 1)), self.classifier.weight
        scores = scale * ops.cosine(projected, weights) if scale else projected @ weights.T
        loss = ops.cross_entropy(scores, labels[:, None].expand(places.shape[:2]))
        if self.options.contrast:
            loss = loss + self.options.contrast * _instance_loss(self.contrast(places.mean(1)))
        return loss

    def _places(self, images: Tensor) -> Tensor:
        if self.options.dense:
            return self.backbone.feature_map(images).flatten(2).mT
        return super().encode(images)[:, None]


def _mlp(inputs: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, HIDDEN, bias=False), nn.BatchNorm1d(HIDDEN), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(HIDDEN, outputs, bias=False))


def _instance_loss(points: Tensor) -> Tensor:
    """Points [B,E], whose two halves are views of the same images: each must find its twin."""
    index = torch.arange(len(points), device=points.device)
    scores = ops.cosine(points, points) / CONTRAST_TEMPERATURE
    scores = scores.masked_fill(index[:, None] == index, -torch.inf)
    return ops.cross_entropy(scores, index.roll(len(points) // 2))
