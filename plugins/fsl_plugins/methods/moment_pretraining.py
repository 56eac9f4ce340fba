"""Pre-training for a narrow backbone, whose mean feature alone keeps little for new classes."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from fsl_core import Backbone, Batch, ClassCounts, UserError, ops
from fsl_plugins.methods.common.moments import moments
from fsl_plugins.methods.cosine_pretraining import CosinePretraining


class MomentPretraining(CosinePretraining):
    """Cosine classifiers of the last map's mean and covariance, for `stages.pretrain.method`.

    A narrow backbone's mean feature keeps little for new classes. So a second cosine classifier is
    trained on the covariance of its last feature map. The method `whitened_views` can use both.

    This stage is our own. The covariance is pooled as in iSQRT-COV (Li et al. 2018). Turned
    images are classes as in Lee et al. 2020, and the attraction is CLOSER's (Oh et al. 2024).
    """

    name = "moment_pretraining"

    class Options(CosinePretraining.Options):
        upside_down: bool = False
        """Turn half of the images by 180°, and make other classes of those."""
        attraction: NonNegativeFloat = 0.0
        """The weight of a reward for the mean cosine between images of different classes."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        # Not `backbone.dim`, which counts every place of a map that is flattened.
        self.channels = backbone.output_shape(backbone.feature_map)[0]
        width = self.channels * (self.channels + 1) // 2
        classes = counts.seen * (1 + options.upside_down)
        if (classes, self.channels) != self.classifier.weight.shape:
            self.classifier = nn.Linear(self.channels, classes, bias=False)
        self.standardise = nn.BatchNorm1d(width, affine=False)  # or the diagonal sets every cosine
        self.covariance_classifier = nn.Linear(width, classes, bias=False)

    def encode(self, images: Tensor) -> Tensor:
        """The mean and the covariance. With `upside_down`, a last number says which were turned."""
        if not self.options.upside_down:
            return torch.cat(moments(self.backbone.feature_map(images)), 1)
        is_turned = torch.zeros(len(images), 1, dtype=torch.bool, device=images.device)
        if self.training:
            if not all(parameter.requires_grad for parameter in self.backbone.parameters()):
                raise UserError(  # frozen layers' output may come from a cache of upright images
                    "upside_down needs the whole backbone to train. Freeze none of it."
                )
            is_turned.bernoulli_()
            images = images.where(~is_turned[..., None, None], images.flip(2, 3))
        return torch.cat([*moments(self.backbone.feature_map(images)), is_turned], 1)

    def loss(self, batch: Batch) -> dict[str, Tensor]:  # type: ignore[override]
        features, labels = batch.query.flatten(0, 1), batch.labels.flatten()
        if self.options.upside_down:
            features, labels = features[:, :-1], labels + self.counts.seen * features[:, -1].long()
        mean, covariance = features.tensor_split([self.channels], 1)
        of_mean = self.score(self.classifier.weight, mean)
        of_covariance = self.score(self.covariance_classifier.weight, self.standardise(covariance))
        scores = {"mean": of_mean, "covariance": of_covariance}
        losses = {name: ops.cross_entropy(each, labels) for name, each in scores.items()}
        if self.options.attraction:
            differs = labels[:, None] != labels
            closeness = (ops.cosine(mean, mean) * differs).sum() / differs.sum().clamp(min=1)
            losses["attraction"] = -self.options.attraction * closeness
        return losses
