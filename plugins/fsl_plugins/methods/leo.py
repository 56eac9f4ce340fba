"""Latent embedding optimisation: LEO (Rusu et al. 2019)."""

import math
from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core import Backbone, Batch, ClassCounts, Examples, Method, Support, ops
from fsl_plugins.methods.common.descent import take_steps

CENTRING_IMAGES = 10


class Solution(NamedTuple):
    weights: Tensor
    """[T,N,D]"""
    divergence: Tensor
    """The KL divergence of the first codes' distribution from a standard normal one."""
    drift: Tensor
    """The mean squared difference between the first codes and the last."""


class Leo(Method):
    """Gradient descent on a small code for each class, from which its weights are decoded.

    An encoder turns the shots into a small code for each class, and a decoder turns a code into
    classifier weights. Gradient steps on the shots' loss are taken on the codes, where few numbers
    can overfit, and then on the weights. The queries' loss is differentiated through all the steps.

    Rusu et al. 2019, "Meta-Learning with Latent Embedding Optimization".
    https://arxiv.org/abs/1807.05960
    """

    name = "leo"
    cite = "Rusu et al. 2019, Meta-Learning with Latent Embedding Optimization"
    stages = {
        "meta": {
            "sampler": {"name": "episodes", "tasks": 12, "ways": 5, "queries": 5},
            "clip": 0.1,  # as in the paper: gradients through ten inner steps can be huge
        }
    }
    search_space = {
        "stages.meta.lr": {"low": 1e-5, "high": 0.01, "log": True},
        "method.length": {"low": 1, "high": 16, "log": True},
        "method.dropout": {"low": 0, "high": 0.7},
    }

    class Options(Method.Options):
        latent: PositiveInt = 64
        """The size of each class's latent code."""
        latent_steps: NonNegativeInt = 5
        """The number of inner gradient steps on the latent codes."""
        weight_steps: NonNegativeInt = 5
        """The number of fine-tuning steps on the decoded weights."""
        length: PositiveFloat = 4.0
        """Features are centred and scaled to this length, so the step sizes suit any backbone."""
        dropout: float = Field(0.3, ge=0, lt=1)
        """The dropout rate on the features."""
        divergence_weight: NonNegativeFloat = 0.002
        """The weight β of the codes' KL divergence from a standard normal distribution."""
        drift_weight: NonNegativeFloat = 1e-5
        """The weight γ of the encoder penalty: the squared gap between first and last codes."""
        orthogonality_weight: NonNegativeFloat = 0.005
        """The weight λ₂ of the orthogonality penalty on the decoder's weights."""

    options: Options
    centre: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        width, pair = backbone.dim, 2 * options.latent
        self.register_buffer("centre", torch.zeros(width))
        self.encoder, self.decoder = _linear(width, options.latent), _linear(pair // 2, 2 * width)
        self.relation = nn.Sequential(
            _linear(pair, pair), nn.ReLU(), _linear(pair, pair), nn.ReLU(), _linear(pair, pair)
        )
        self.latent_lr = nn.Parameter(torch.ones(options.latent))
        self.weight_lr = nn.Parameter(torch.full([width], 1e-3))

    def begin(self, objective: str, examples: Examples) -> None:
        self.centre = ops.unit(examples(CENTRING_IMAGES)[0]).mean(0)

    @torch.enable_grad()
    def adapt(self, support: Support) -> Solution:
        options, training, (shots, targets, mask) = self.options, self.training, support.flat()
        shares = (support.mask / support.mask.sum(2, keepdim=True)).flatten(1)

        def shot_loss(weights: Tensor) -> Tensor:
            """Each class's mean, summed over classes and tasks."""
            logits = self._inputs(shots) @ weights.mT
            losses = F.cross_entropy(logits.mT, targets.expand_as(mask), reduction="none")
            return (losses * shares).sum()

        def code_loss(codes: Tensor) -> Tensor:
            return shot_loss(self._decoded(codes))

        mean, log_deviation = self._encoded(support).chunk(2, -1)
        first = self._sampled(mean, log_deviation.exp())
        (last,) = take_steps([first], code_loss, self.latent_lr, options.latent_steps, training)
        start = self._decoded(last)
        (weights,) = take_steps([start], shot_loss, self.weight_lr, options.weight_steps, training)
        divergence = (mean.square() + (2 * log_deviation).exp() - 1) / 2 - log_deviation
        found = Solution(weights, divergence.mean(), F.mse_loss(first, last.detach()))
        return found if training else Solution(*(each.detach() for each in found))

    def score(self, state: Solution, query: Tensor) -> Tensor:
        return self._inputs(query) @ state.weights.mT

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        options, solution = self.options, self.adapt(batch.support)
        cosines = ops.cosine(self.decoder.weight.T, self.decoder.weight.T)
        overlap = (cosines - torch.diag(cosines.diagonal())).square().mean()
        return {
            "queries": ops.cross_entropy(self.score(solution, batch.query), batch.targets),
            "divergence": options.divergence_weight * solution.divergence,
            "drift": options.drift_weight * solution.drift,
            "orthogonality": options.orthogonality_weight * overlap,
        }

    def _inputs(self, features: Tensor) -> Tensor:
        centred = self.options.length * ops.unit(ops.unit(features) - self.centre)
        return F.dropout(centred, self.options.dropout, self.training)

    def _encoded(self, support: Support) -> Tensor:
        """[T,N,2·latent]: the relation network's mean over a class's pairs with any shot."""
        shots, _, mask = support.flat()
        codes = self.encoder(self._inputs(shots))
        pairs = torch.cat(torch.broadcast_tensors(codes[:, :, None], codes[:, None]), -1)
        partners = (mask / mask.sum(1, keepdim=True))[:, None, :, None]
        related = (self.relation(pairs) * partners).sum(2)
        return support.mean(related.unflatten(1, support.mask.shape[1:]))

    def _decoded(self, codes: Tensor) -> Tensor:
        """[T,N,latent] → weights [T,N,D], whose deviation starts as Glorot's."""
        mean, raw = self.decoder(codes).chunk(2, -1)
        # exp(r) − 1 as in the paper, but linear above 0, or the inner steps can overflow.
        deviation = F.elu(raw) + math.sqrt(2 / (mean.shape[2] + mean.shape[1]))
        return self._sampled(mean, deviation.clamp(min=1e-10))

    def _sampled(self, mean: Tensor, deviation: Tensor) -> Tensor:
        return mean + deviation * torch.randn_like(mean) if self.training else mean


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.xavier_uniform_(layer.weight)
    return layer
