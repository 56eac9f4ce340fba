"""CASTLE's neural dictionary (Ye et al., Eq. 3 to 5), and its journal version's attention form."""

from typing import Literal, Self

import torch
from pydantic import NonNegativeInt, PositiveFloat, model_validator
from torch import Tensor, nn

from fsl_core import Support, Synthesis, Synthesizer
from fsl_plugins.synthesizers.attention import ResidualAttention


class NeuralDictionary(Synthesizer):
    """A prototype plus a mixture of learned bases: w = p + Σ_k softmax_k(pᵀ U b_k) V b_k.

    A dictionary of learned bases is shared by all classes. A new class's prototype attends over
    them. The mixture that it picks is added to it, to give the class's weight vector.

    Ye et al. 2019, "Learning Classifier Synthesis for Generalized Few-Shot Learning".
    https://arxiv.org/abs/1906.02944
    """

    name = "neural_dictionary"

    class Options(Synthesizer.Options):
        size: NonNegativeInt = 128
        """The number of bases. With none, the paper's form gives the prototypes."""
        average: Literal["pre", "post"] = "pre"
        """Average the shots and then synthesize, or synthesize from each and then average."""
        form: Literal["paper", "attention"] = "paper"
        """`attention` is the journal's: prototypes attend over each other and the bases."""
        adapt_seen: bool = False
        """Send the seen weights through the `attention` form too, as aCASTLE does."""
        deviation: PositiveFloat = 0.005
        """The standard deviation with which the bases are initialised."""

        @model_validator(mode="after")
        def _only_attention_adapts(self) -> Self:
            if self.adapt_seen and self.form != "attention":
                raise ValueError("needs form: attention for adapt_seen.")
            return self

    options: Options

    def __init__(self, options: Options, dim: int, n_seen: int) -> None:
        super().__init__(options, dim, n_seen)
        self.adapts_seen = options.adapt_seen
        if options.size:
            self.bases = nn.Parameter(options.deviation * torch.randn(options.size, dim))
        if options.form == "attention":
            self.attention = ResidualAttention(dim)
        elif options.size:
            self.key = nn.Linear(dim, dim, bias=False)
            self.value = nn.Linear(dim, dim, bias=False)

    def forward(self, support: Support, seen: Tensor, visible: Tensor) -> Synthesis:
        prototypes, pre = support.mean(), self.options.average == "pre"
        signatures, adapted = prototypes if pre else support.features.flatten(1, 2), None
        if self.options.form == "attention":
            weights, adapted = self._attend(signatures, prototypes, seen, visible)
        else:
            weights = self._compose(signatures)
        weights = weights if pre else support.mean(weights.view_as(support.features))
        return Synthesis(weights, adapted)

    def _compose(self, signatures: Tensor) -> Tensor:
        """[T,L,D] → [T,L,D]"""
        if not self.options.size:
            return signatures
        keys: Tensor = self.key(self.bases)
        values: Tensor = self.value(self.bases)
        return signatures + (signatures @ keys.T).softmax(-1) @ values

    def _attend(
        self, signatures: Tensor, prototypes: Tensor, seen: Tensor, visible: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Weights for `signatures` [T,L,D], and with `adapt_seen` the seen weights [T,S,D]."""
        tasks, memory = len(prototypes), prototypes
        if self.options.size:
            memory = torch.cat([memory, self.bases.expand(tasks, -1, -1)], 1)
        if not self.adapts_seen:
            return self.attention(signatures, memory), None
        seen = seen.expand(tasks, -1, -1)
        allowed = torch.cat([visible.new_ones(memory.shape[:2]), visible], 1)[:, None]
        signatures_and_seen, memory = (torch.cat([each, seen], 1) for each in (signatures, memory))
        both = self.attention(signatures_and_seen, memory, allowed)
        return both[:, : signatures.shape[1]], both[:, signatures.shape[1] :]
