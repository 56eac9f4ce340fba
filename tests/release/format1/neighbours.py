import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from fsl_core import Support, Synthesis, Synthesizer, hookimpl, ops


class Neighbours(Synthesizer):
    """A prototype plus the seen weights near it: w = p + g ⊙ Σ_s softmax_s(τ cos(p, w_s)) w_s."""

    name = "neighbours"

    class Options(Synthesizer.Options):
        sharpness: PositiveFloat = 10.0
        """τ: the larger, the fewer seen classes count."""

    def __init__(self, options: Options, dim: int, n_seen: int) -> None:
        super().__init__(options, dim, n_seen)
        self.sharpness = options.sharpness
        self.gate = nn.Parameter(torch.zeros(dim))

    def forward(self, support: Support, seen: Tensor, visible: Tensor) -> Synthesis:
        prototypes = ops.unit(support.mean())  # [T,N,D]
        likeness = self.sharpness * ops.cosine(prototypes, seen)  # [T,N,S]
        attention = likeness.masked_fill(~visible[:, None], -1e9).softmax(-1) * visible[:, None]
        return Synthesis(prototypes + self.gate * (attention @ ops.unit(seen)))


@hookimpl
def fsl_components():
    return [Neighbours]
