"""Logistic regression on frozen features, starting from the classes' names."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from fsl_core import Backbone, ClassCounts, Examples, Support, TextMethod, ops

Probe = tuple[Tensor, Tensor]
"""Weights [T,N,D] and biases [T,1,N]."""


class LinearProbe(TextMethod):
    """Logistic regression on unit features, whose weights are pulled toward the zero-shot ones.

    The usual probe, as in CLIP's own paper, starts from nothing, so with few shots it is worse than
    names alone, and with none it is undefined. This one starts from the names' text features, and
    its penalty is on the distance from them. With `name_weight: 0` it is the usual probe.

    Silva-Rodríguez et al. 2024, "A Closer Look at the Few-Shot Adaptation of Large Vision-Language
    Models". https://arxiv.org/abs/2312.12730 Its penalty differs by class, and this one doesn't.
    """

    name = "linear_probe"
    cite = (
        "Silva-Rodríguez et al. 2024, A Closer Look at the Few-Shot Adaptation of Large "
        "Vision-Language Models"
    )
    stages = {}
    search_space = {
        "method.name_weight": {"low": 1, "high": 300, "log": True},
        "method.penalty": {"low": 1e-4, "high": 3, "log": True},
    }

    class Options(TextMethod.Options):
        name_weight: NonNegativeFloat = 50.0
        """Multiplies the text features that the weights start from."""
        penalty: PositiveFloat = 0.05
        """Of half the weights' squared change, beside the shots' summed cross-entropy: 1 / C."""
        steps: PositiveInt = 100
        """Steps of Nesterov's accelerated gradient descent."""
        seen_images: PositiveInt = 16
        """Training images of each seen class, for the probe of the seen classes."""

    options: Options
    seen_weights: Tensor
    seen_biases: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer("seen_weights", torch.zeros(counts.seen, backbone.dim))
        self.register_buffer("seen_biases", torch.zeros(1, counts.seen))

    def prepare(self, examples: Examples) -> None:
        features, labels = examples(self.options.seen_images)
        targets = labels[:, None] == torch.arange(self.counts.seen, device=labels.device)
        probe = self._fit(self.seen_text[None], features[None], targets[None].to(features.dtype))
        self.seen_weights, self.seen_biases = (each[0] for each in probe)

    def adapt(self, support: Support) -> Probe:
        assert support.text is not None
        return self._fit(support.text, support.flat()[0], support.one_hot())

    def score(self, state: Probe, query: Tensor) -> Tensor:
        return ops.unit(query) @ state[0].mT + state[1]

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        return self.score((self.seen_weights, self.seen_biases), query)

    def _fit(self, text: Tensor, shots: Tensor, targets: Tensor) -> Probe:
        """Fit shots [T,M,D] to one-hot `targets` [T,M,N], whose rows are zero for padding."""
        start, penalty = self.options.name_weight * text, self.options.penalty
        shots, is_real = ops.unit(shots), targets.sum(-1, keepdim=True)
        # The change acts on centred shots, which stands in for a bias, and speeds the descent.
        centre = (shots * is_real).sum(1, keepdim=True) / is_real.sum(1, keepdim=True).clamp(min=1)
        centred, zero_shot = (shots - centre) * is_real, shots @ start.mT
        gram = centred @ centred.mT if shots.shape[1] < shots.shape[2] else centred.mT @ centred
        curvature = gram.norm(dim=(1, 2), keepdim=True) / 2 + penalty  # a bound on the Hessian

        change = ahead = torch.zeros_like(start)
        for step in range(self.options.steps if shots.shape[1] else 0):
            errors = (zero_shot + centred @ ahead.mT).softmax(-1) - targets
            moved = ahead - (errors.mT @ centred + penalty * ahead) / curvature
            change, ahead = moved, moved + step / (step + 3) * (moved - change)
        return start + change, -centre @ change.mT
