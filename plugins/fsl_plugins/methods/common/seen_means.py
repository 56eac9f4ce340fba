"""How a purely few-shot method becomes a generalized one."""

from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor

from fsl_core import Backbone, ClassCounts, Examples, Method, ops


class SeenMeansMethod(Method):
    """A method in which each seen class is stood for by the mean of its training features."""

    class Options(Method.Options):
        seen_images: PositiveInt | None = 100
        """Training images in each seen class's mean. Null means all."""

    options: Options
    seen_means: Tensor

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        shape = backbone.output_shape(self.encode)
        self.register_buffer("seen_means", torch.zeros(counts.seen, *shape))

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(self.options.seen_images)
        self.seen_means = ops.class_means(features, labels, self.counts.seen)

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        """Score the seen means as if they were a task's state, which suits prototypes."""
        return self.score(self.seen_means, query)
