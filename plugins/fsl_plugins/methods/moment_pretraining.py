"""Pre-training for a narrow backbone, whose mean feature alone keeps little for new classes."""

import torch
from torch import Tensor, nn

from fsl_core import Backbone, Batch, ClassCounts, ops
from fsl_plugins.methods.common.moments import moments
from fsl_plugins.methods.cosine_pretraining import CosinePretraining


class MomentPretraining(CosinePretraining):
    """Cosine classifiers of the last map's mean and covariance, for `stages.pretrain.method`.

    A narrow backbone's mean feature keeps little for new classes. So a second cosine classifier is
    trained on the covariance of its last feature map. The method `whitened_views` can use both.

    This stage is our own. The covariance is pooled as in iSQRT-COV (Li et al. 2018).
    """

    name = "moment_pretraining"

    def __init__(
        self, options: CosinePretraining.Options, backbone: Backbone, counts: ClassCounts
    ) -> None:
        super().__init__(options, backbone, counts)
        # Not `backbone.dim`, which counts every place of a map that is flattened.
        self.channels = backbone.output_shape(backbone.feature_map)[0]
        width = backbone.output_shape(self.encode)[0] - self.channels
        if self.channels != backbone.dim:
            self.classifier = nn.Linear(self.channels, counts.seen, bias=False)
        self.standardise = nn.BatchNorm1d(width, affine=False)  # or the diagonal sets every cosine
        self.covariance_classifier = nn.Linear(width, counts.seen, bias=False)

    def encode(self, images: Tensor) -> Tensor:
        return torch.cat(moments(self.backbone.feature_map(images)), 1)

    def loss(self, batch: Batch) -> dict[str, Tensor]:  # type: ignore[override]
        mean, covariance = batch.query.flatten(0, 1).tensor_split([self.channels], 1)
        of_mean = self.score(self.classifier.weight, mean)
        of_covariance = self.score(self.covariance_classifier.weight, self.standardise(covariance))
        scores, labels = {"mean": of_mean, "covariance": of_covariance}, batch.labels.flatten()
        return {name: ops.cross_entropy(each, labels) for name, each in scores.items()}
