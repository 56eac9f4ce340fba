"""DFSL's weight generator (Gidaris and Komodakis 2018)."""

import torch
from torch import Tensor, nn

from fsl_core import Support, Synthesis, Synthesizer, ops


class WeightAttention(Synthesizer):
    """Attention over the many-shot weights, beside the mean of the shots.

    Each shot attends over a learned key for each seen class. That picks a mixture of the seen
    weights. A new class's weight vector blends the mean of those mixtures with the mean of its
    shots.

    w = a ⊙ mean_i z_i + b ⊙ mean_i Σ_j softmax_j(γ cos(Q z_i + q, k_j)) ŵ_j, for unit z and ŵ.

    Gidaris and Komodakis 2018, "Dynamic Few-Shot Visual Learning without Forgetting".
    https://arxiv.org/abs/1804.09458
    """

    name = "weight_attention"

    def __init__(self, options: Synthesizer.Options, dim: int, n_seen: int) -> None:
        super().__init__(options, dim, n_seen)
        self.a, self.b = nn.Parameter(torch.ones(dim)), nn.Parameter(torch.ones(dim))
        self.sharpness = nn.Parameter(torch.tensor(10.0))
        self.keys = nn.Parameter(torch.randn(n_seen, dim) / dim**0.5)
        self.query = nn.Linear(dim, dim)
        self.query.weight.data = torch.eye(dim) + 1e-3 * torch.randn(dim, dim)
        nn.init.zeros_(self.query.bias)

    def forward(self, support: Support, seen: Tensor, visible: Tensor) -> Synthesis:
        shots = ops.unit(support.features)
        affinity = self.sharpness * ops.cosine(self.query(shots), self.keys)
        attention = ops.masked_softmax(affinity, visible[:, None, None])
        recalled = support.mean(attention) @ ops.unit(seen)
        return Synthesis(self.a * support.mean(shots) + self.b * recalled)
