"""The method scaffold. Shapes: T tasks, N ways, K shots, Q queries, S seen classes, D features."""

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from fsl_core import Backbone, ClassCounts, Component, Examples, Method, Support, hookimpl, ops


class ScaffoldMethod(Method):
    """Cosine to each class's mean, with a learned scale."""

    name = "scaffold"

    class Options(Method.Options):
        scale: PositiveFloat = 10.0
        """Multiplies the cosines when training starts."""

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.scale = nn.Parameter(torch.tensor(options.scale))
        self.register_buffer("seen_means", torch.zeros(counts.seen, backbone.dim))

    def adapt(self, support: Support) -> Tensor:
        """Shots [T,N,K,D] → whatever `score` needs: here, class means [T,N,D]."""
        return support.mean(ops.unit(support.features))

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        """Queries [T,Q,D] → scores [T,Q,N]. Meta-training minimises their cross-entropy."""
        return self.scale * ops.cosine(query, state)

    # The rest makes it a generalized method, which also classifies the seen classes.

    def prepare(self, examples: Examples) -> None:
        """After training: the mean of up to 100 training images of each seen class."""
        features, labels = examples(100)
        self.seen_means = ops.class_means(ops.unit(features), labels, self.counts.seen)

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        """Queries [T,Q,D] → scores [T,Q,S]."""
        return self.score(self.seen_means, query)


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [ScaffoldMethod]
