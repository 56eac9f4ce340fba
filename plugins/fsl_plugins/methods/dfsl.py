"""Dynamic few-shot learning without forgetting (Gidaris and Komodakis 2018)."""

from typing import Any

import torch
from torch import Tensor, nn

from fsl_core import Backbone, Batch, Choice, ClassCounts, Synthesizer, named, ops
from fsl_plugins.methods.common.synthesizing import SynthesizingMethod


class Dfsl(SynthesizingMethod):
    """A cosine classifier, then a weight generator trained on the frozen backbone.

    The seen classes are learned with a cosine classifier, so that a weight's length doesn't matter.
    A generator makes a new class's weight from the mean of its shots and from the seen weights that
    they resemble. It is trained with the backbone frozen, on seen classes that play new ones.

    Gidaris and Komodakis 2018, "Dynamic Few-Shot Visual Learning without Forgetting".
    https://arxiv.org/abs/1804.09458
    """

    name = "dfsl"
    cite = "Gidaris and Komodakis 2018, Dynamic Few-Shot Visual Learning without Forgetting"
    stages = {
        "pretrain": {"sampler": {"name": "batches"}},
        "meta": {
            "sampler": {
                "name": "episodes",
                "tasks": 8,
                "ways": 5,
                "queries": 3,
                "seen_queries": 15,
            },
            "freeze": ["backbone"],
        },
    }
    search_space = {"stages.meta.lr": {"low": 0.0001, "high": 1, "log": True}}

    class Options(SynthesizingMethod.Options):
        synthesizer: Choice[Synthesizer] = named("weight_attention")
        """The synthesizer, which makes classifier weights for the new classes."""

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.scale = nn.Parameter(torch.tensor(10.0))

    def logits(self, query: Tensor, weights: Tensor) -> Tensor:
        return self.scale * ops.cosine(query, weights)

    def loss(self, batch: Batch) -> Tensor:
        if batch.objective == "pretrain":
            return ops.cross_entropy(self.logits(batch.query, self.head.weight), batch.labels)
        return self.unified_loss(batch.support, batch.query, batch.labels)
