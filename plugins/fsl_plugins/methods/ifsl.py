"""Incremental few-shot learning with attention attractor networks (Ren et al. 2019)."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core import Backbone, Batch, ClassCounts, Method, Pretraining, Support, ops
from fsl_plugins.methods.common.implicit import AttractedSoftmax
from fsl_plugins.methods.common.synthesizing import joint_cross_entropy, visible_classes


class Ifsl(Pretraining):
    """Novel weights are fitted to the shots while drawn toward learned attractors.

    The seen weights stay fixed, and new weights are fitted to the shots by regularised logistic
    regression. The regulariser draws each toward an attractor, which attention over the seen
    weights gives. The attractors are meta-learned through that optimum, so that the seen classes
    aren't forgotten.

    Ren et al. 2019, "Incremental Few-Shot Learning with Attention Attractor Networks".
    https://arxiv.org/abs/1810.07218
    """

    name = "ifsl"
    cite = "Ren et al. 2019, Incremental Few-Shot Learning with Attention Attractor Networks"
    stages = {
        "meta": {
            "sampler": {
                "name": "episodes",
                "tasks": 4,
                "ways": 5,
                "queries": 5,
                "seen_queries": 25,
            },
            "freeze": ["backbone", "head"],
        }
    }

    class Options(Method.Options):
        newton_steps: PositiveInt = 12
        """The number of Newton steps that fit the new classes' weights."""
        cg_steps: PositiveInt = 12
        """Conjugate-gradient steps in each Newton step. The meta-gradient takes twice as many."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        dim = backbone.dim
        self.memory = nn.Sequential(nn.Linear(dim, 50), nn.Tanh(), nn.Linear(50, dim, bias=False))
        self.u0 = nn.Parameter(torch.zeros(dim))
        self.tau = nn.Parameter(torch.tensor(2.0))
        self.gamma = nn.Parameter(torch.full((dim,), math.log(0.1)))

    def adapt(self, support: Support) -> Tensor:
        """Novel weights [T,N,D]."""
        seen, visible = self.head.weight, visible_classes(support, self.counts.seen)[:, None]
        attention = ops.masked_softmax(self.tau * ops.cosine(support.mean(), seen), visible)
        features, targets, mask = support.flat()
        lowest = torch.finfo(features.dtype).min
        problem = AttractedSoftmax(
            features,
            F.one_hot(targets, support.ways),
            (mask.to(features.dtype) / mask.sum(1, keepdim=True))[..., None],
            (features @ seen.T).masked_fill(~visible, lowest).logsumexp(-1, keepdim=True),
            self.u0 + attention @ self.memory(seen),
            self.gamma.exp() / support.ways,
        )
        return problem.solve(self.options.newton_steps, self.options.cg_steps)

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return query @ state.mT

    def loss(self, batch: Batch) -> Tensor:
        few_shot = self.score(self.adapt(batch.support), batch.query)
        seen = self.score_seen(None, batch.query)
        return joint_cross_entropy(seen, few_shot, batch.support.classes, batch.labels)
