"""Pre-training by the same measure that a cosine classifier will test with."""

from pydantic import PositiveFloat
from torch import Tensor

from fsl_core import Backbone, Batch, ClassCounts, Method, Support, ops


class CosinePretraining(Method):
    """A cosine classifier of the seen classes, for `stages.pretrain.method`. It is then dropped.

    Each seen class has a weight vector, and scores by its scaled cosine with an image's feature.
    The backbone learns by cross-entropy on those scores. So it is trained by the measure that a
    cosine classifier will test it with.

    This stage is our own, and follows no single paper.
    """

    name = "cosine_pretraining"
    stages = {"pretrain": {"sampler": {"name": "batches"}}}
    search_space = {
        "stages.pretrain.lr": {"low": 0.001, "high": 1, "log": True},
        "method.scale": {"low": 4, "high": 64, "log": True},
    }

    class Options(Method.Options):
        scale: PositiveFloat = 10.0
        """The inverse temperature, which multiplies the cosines. Raise it for many classes."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.classifier = self.new_head()  # not `head`, so that later stages start from class means

    def adapt(self, support: Support) -> Tensor:
        return support.mean(ops.unit(support.features))

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self.options.scale * ops.cosine(query, state)

    def loss(self, batch: Batch) -> Tensor:
        return ops.cross_entropy(self.score(self.classifier.weight, batch.query), batch.labels)
