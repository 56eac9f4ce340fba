"""CASTLE's neural dictionary (Ye et al., Learning Classifier Synthesis for GFSL, Eq. 3 to 5)."""

from typing import Literal

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from fsl_core import Support, Synthesis, Synthesizer


class NeuralDictionary(Synthesizer):
    """A prototype plus a mixture of learned bases: w = p + Σ_k softmax_k(pᵀ U b_k) V b_k."""

    name = "neural_dictionary"

    class Options(Synthesizer.Options):
        size: NonNegativeInt = 128
        """The number of bases. With none, the weights are the prototypes."""
        average: Literal["pre", "post"] = "pre"
        """Average the shots and then synthesize, or synthesize from each and then average."""
        deviation: PositiveFloat = 0.005
        """Of the bases at the start."""

    options: Options

    def __init__(self, options: Options, dim: int, n_seen: int) -> None:
        super().__init__(options, dim, n_seen)
        if options.size:
            self.bases = nn.Parameter(options.deviation * torch.randn(options.size, dim))
            self.key = nn.Linear(dim, dim, bias=False)
            self.value = nn.Linear(dim, dim, bias=False)

    def forward(self, support: Support, seen: Tensor, visible: Tensor) -> Synthesis:
        if not self.options.size:
            return Synthesis(support.mean())
        if self.options.average == "pre":
            return Synthesis(self.compose(support.mean()))
        return Synthesis(support.mean(self.compose(support.features)))

    def compose(self, signatures: Tensor) -> Tensor:
        """[...,D] → [...,D]"""
        coefficients = (signatures @ self.key(self.bases).T).softmax(-1)
        residual: Tensor = coefficients @ self.value(self.bases)
        return signatures + residual
