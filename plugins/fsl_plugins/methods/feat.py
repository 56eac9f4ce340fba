"""FEAT: few-shot embedding adaptation with a transformer (Ye et al. 2020)."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from fsl_core import Backbone, Batch, ClassCounts, Method, Support, ops
from fsl_plugins.synthesizers.attention import ResidualAttention


class Feat(Method):
    """Prototypes are adapted to their task by one self-attention layer.

    A task's prototypes pass together through a self-attention layer. Each can thus move away from
    the classes that it must be told from. A query takes the class of the nearest adapted prototype.

    Ye et al. 2020, "Few-Shot Learning via Embedding Adaptation with Set-to-Set Functions".
    https://arxiv.org/abs/1812.03664
    """

    name = "feat"
    cite = "Ye et al. 2020, Few-Shot Learning via Embedding Adaptation with Set-to-Set Functions"
    search_space = Method.search_space | {
        "method.temperature": {"low": 1, "high": 128, "log": True},
        "method.auxiliary_weight": {"low": 0.01, "high": 1, "log": True},
    }

    class Options(Method.Options):
        temperature: PositiveFloat = 64.0
        """The softmax temperature, which divides the squared distances."""
        auxiliary_weight: NonNegativeFloat = 0.1
        """The weight of the contrastive loss, of instances against adapted class centres."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.attention, self.norm = ResidualAttention(backbone.dim), nn.LayerNorm(backbone.dim)

    def adapt(self, support: Support) -> Tensor:
        """Adapted prototypes [T,N,D]."""
        return self._attend(support.mean())

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return -ops.squared_distance(query, state) / self.options.temperature

    def loss(self, batch: Batch) -> Tensor:
        shots, shot_targets, _ = batch.support.flat()
        instances = torch.cat([shots, batch.query], 1)
        targets = torch.cat([shot_targets.expand(len(shots), -1), batch.targets], 1)
        attended = self._attend(instances, allowed=targets[:, :, None] == targets[:, None])
        ways = torch.arange(batch.support.ways, device=targets.device)
        members = (ways[:, None] == targets[:, None]).to(attended.dtype)
        centres = members @ attended / members.sum(-1, keepdim=True)
        auxiliary = ops.cross_entropy(self.score(centres, instances), targets)
        few_shot: Tensor = super().loss(batch)
        return few_shot + self.options.auxiliary_weight * auxiliary

    def _attend(self, vectors: Tensor, allowed: Tensor | None = None) -> Tensor:
        adapted: Tensor = self.norm(self.attention(vectors, vectors, allowed))
        return adapted
