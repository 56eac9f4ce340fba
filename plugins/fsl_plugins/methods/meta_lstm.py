"""The LSTM meta-learner (Ravi and Larochelle 2017)."""

import math
from typing import Self

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.func import grad_and_value, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from fsl_core import Backbone, ClassCounts, Method, Support, Tags, ops
from fsl_plugins.methods.common.shot_statistics import Normalising, Statistics, embed_queries

SMALLEST_EXPONENT = 10


class MetaLstm(Method):
    """A learnt optimiser, θ ← f·θ − i·∇θ, whose gates an LSTM sets for each parameter.

    A step of gradient descent has the form of an LSTM's cell update. So an LSTM learns to set each
    parameter's step size and decay, from its gradient and the loss. It is trained, with the
    starting weights, on the queries' loss after those steps.

    Ravi and Larochelle 2017, "Optimization as a Model for Few-Shot Learning".
    https://openreview.net/forum?id=rJY0-Kcll
    """

    name = "meta_lstm"
    cite = "Ravi and Larochelle 2017, Optimization as a Model for Few-Shot Learning"
    tags = Tags(cacheable=False)
    stages = {"meta": {"sampler": {"name": "episodes", "ways": 5, "queries": 5}}}
    search_space = Method.search_space | {
        "method.scale": {"low": 1, "high": 300, "log": True},
    }

    class Options(Normalising):
        inner_steps: PositiveInt = 8
        """The number of steps that the learnt optimiser takes, each on all of a task's shots."""
        hidden: PositiveInt = 20
        """The number of hidden units in the LSTM."""
        forget_bias: float = 4.5
        """The forget gate starts at the sigmoid of this, near 1."""
        input_bias: float = -4.5
        """The input gate, which is the learning rate, starts at the sigmoid of this."""
        scale: PositiveFloat = 1.0
        """A factor on the features. With small ones, steps that move the head ruin the backbone."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.shapes = {name: each.shape for name, each in backbone.named_parameters()}
        self.sizes = [shape.numel() for shape in self.shapes.values()]
        self.lstm, self.gates = nn.LSTMCell(4, options.hidden), nn.Linear(options.hidden, 2)
        self.from_parameter = nn.Parameter(torch.zeros(2))
        self.from_last_gates = nn.Parameter(torch.zeros(2))
        nn.init.uniform_(self.gates.weight, -0.01, 0.01)
        self.gates.bias.data = torch.tensor([options.forget_bias, options.input_bias])

    def train(self, mode: bool = True) -> Self:
        """The backbone stays in evaluation mode: a batch's statistics would mix its queries."""
        super().train(mode)
        self.backbone.eval()
        return self

    def adapt(self, support: Support) -> list[tuple[Tensor, Statistics]]:
        """Each task's parameters [P], whose head starts at zero, and its shots' statistics."""
        images, targets, mask = support.flat()
        head = images.new_zeros(support.ways * (self.backbone.dim + 1))
        start = torch.cat([*(each.flatten() for each in self.backbone.parameters()), head])
        theta, memory = start.expand(len(images), -1), None
        gates = theta.new_zeros(*theta.shape, 2)
        for _ in range(self.options.inner_steps):
            # Both count as constants, with no second derivative. Fused attention has no vmap.
            with torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
                labels = targets.where(mask, -1)
                gradient, loss = vmap(grad_and_value(self._shot_loss))(theta, images, labels)
            news = [_logarithmic(loss)[:, None].expand_as(gates), _logarithmic(gradient)]
            memory = self.lstm(torch.cat(news, -1).flatten(0, 1), memory)
            gates = (
                self.gates(memory[0]).view_as(gates)
                + self.from_parameter * theta[..., None]
                + self.from_last_gates * gates
            )
            forget, rate = gates.sigmoid().unbind(-1)
            theta = forget * theta - rate * gradient
        return [
            (each, self.options.embed_shots(self.backbone, self._name(each), shots, kept)[1])
            for each, shots, kept in zip(theta, images, mask, strict=True)
        ]

    def score(self, state: list[tuple[Tensor, Statistics]], query: Tensor) -> Tensor:
        scores = [
            self._logits(theta, embed_queries(self.backbone, self._name(theta), images, statistics))
            for (theta, statistics), images in zip(state, query, strict=True)
        ]
        return torch.stack(scores)

    def _shot_loss(self, theta: Tensor, images: Tensor, targets: Tensor) -> Tensor:
        named = self._name(theta)
        features, _ = self.options.embed_shots(self.backbone, named, images, targets >= 0)
        return ops.cross_entropy(self._logits(theta, features), targets)

    def _name(self, theta: Tensor) -> dict[str, Tensor]:
        """The backbone's part of one task's parameters [P], by name."""
        parts = theta[: sum(self.sizes)].split(self.sizes)
        return {n: p.view(shape) for (n, shape), p in zip(self.shapes.items(), parts, strict=True)}

    def _logits(self, theta: Tensor, features: Tensor) -> Tensor:
        """One task's parameters [P] and features [B,D] → [B,N]."""
        head = theta[sum(self.sizes) :].view(-1, self.backbone.dim + 1)
        logits: Tensor = self.options.scale * features @ head[:, :-1].T + head[:, -1]
        return logits


def _logarithmic(values: Tensor) -> Tensor:
    """[...] → [...,2]: size and sign, both in about [-1, 1] (Andrychowicz et al. 2016)."""
    size = (values.abs().log() / SMALLEST_EXPONENT).clamp(min=-1)
    return torch.stack([size, (values * math.exp(SMALLEST_EXPONENT)).clamp(-1, 1)], -1)
