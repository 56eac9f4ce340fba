"""Model-agnostic meta-learning (Finn et al. 2017)."""

from typing import NamedTuple, Self

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional as F

from fsl_core import Method, Support, Tags, ops


class Learner(NamedTuple):
    """One task's network."""

    backbone: dict[str, Tensor]
    weight: Tensor
    bias: Tensor


class Maml(Method):
    """The whole network takes a few gradient steps on each task's shots.

    For each task, a copy of the network takes a few gradient steps on the shots. The queries' loss
    is differentiated through those steps. So meta-training finds starting weights from which a few
    steps suffice.

    Finn et al. 2017, "Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks".
    https://arxiv.org/abs/1703.03400
    """

    name = "maml"
    cite = "Finn et al. 2017, Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks"
    tags = Tags(cacheable=False)
    stages = {"meta": {"sampler": {"name": "episodes", "tasks": 4, "ways": 5, "queries": 5}}}

    class Options(Method.Options):
        inner_steps: PositiveInt = 5
        """Gradient steps on a training task's shots."""
        test_steps: PositiveInt | None = None
        """And on a test task's. Null means `inner_steps`."""
        inner_lr: PositiveFloat = 0.01
        """Their learning rate."""
        first_order: bool = False
        """Leave the second derivatives out of the meta-gradient."""

    options: Options

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its statistics: those of a batch would let queries see each other."""
        super().train(mode)
        self.backbone.eval()
        return self

    def adapt(self, support: Support) -> list[Learner]:
        images, targets, mask = support.flat()
        return [
            self._learn(shots, targets.where(kept, -1), support.ways)
            for shots, kept in zip(images, mask, strict=True)
        ]

    def score(self, state: list[Learner], query: Tensor) -> Tensor:
        return torch.stack([self._logits(*task) for task in zip(state, query, strict=True)])

    def _logits(self, learner: Learner, images: Tensor) -> Tensor:
        features = functional_call(self.backbone, learner.backbone, images)
        return F.linear(features, learner.weight, learner.bias)

    @torch.enable_grad()
    def _learn(self, images: Tensor, targets: Tensor, ways: int) -> Learner:
        """The head starts at zero, so no order of the classes is favoured, and any N will do."""
        options, start = self.options, dict(self.backbone.named_parameters())
        head = images.new_zeros(ways, self.backbone.dim), images.new_zeros(ways)
        tensors = [*start.values(), *head]

        def learner() -> Learner:
            return Learner(dict(zip(start, tensors, strict=False)), *tensors[-2:])

        steps = options.inner_steps if self.training else options.test_steps or options.inner_steps
        second_order = self.training and not options.first_order
        for _ in range(steps):
            tensors = [
                tensor
                if self.training and tensor.requires_grad
                else tensor.detach().requires_grad_()
                for tensor in tensors
            ]
            loss = ops.cross_entropy(self._logits(learner(), images), targets)
            gradients = torch.autograd.grad(loss, tensors, create_graph=second_order)
            tensors = [t - options.inner_lr * g for t, g in zip(tensors, gradients, strict=True)]
        return learner()
