"""Model-agnostic meta-learning (Finn et al. 2017)."""

from typing import NamedTuple, Self

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from fsl_core import Method, Support, Tags, ops
from fsl_plugins.methods.common.descent import take_steps
from fsl_plugins.methods.common.shot_statistics import Normalising, Statistics, embed_queries


class Learner(NamedTuple):
    """One task's network."""

    backbone: dict[str, Tensor]
    weight: Tensor
    bias: Tensor
    statistics: Statistics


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
    search_space = Method.search_space | {
        "method.inner_lr": {"low": 0.001, "high": 0.5, "log": True},
    }

    class Options(Normalising):
        inner_steps: PositiveInt = 5
        """The number of inner-loop gradient steps on a training task's shots."""
        test_steps: PositiveInt | None = None
        """The number of inner-loop steps on a test task's shots. Null means `inner_steps`."""
        inner_lr: PositiveFloat = 0.05
        """The inner loop's learning rate, on the shots' mean loss. At 5 ways, the paper's."""
        first_order: bool = False
        """Leave the second derivatives out of the meta-gradient."""

    options: Options

    def train(self, mode: bool = True) -> Self:
        """The backbone stays in evaluation mode: a batch's statistics would mix its queries."""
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
        features = embed_queries(self.backbone, learner.backbone, images, learner.statistics)
        return F.linear(features, learner.weight, learner.bias)

    def _learn(self, images: Tensor, targets: Tensor, ways: int) -> Learner:
        """Adapt to one task. The head starts at zero, so it favours no class and suits any N."""
        options, start = self.options, dict(self.backbone.named_parameters())
        head = images.new_zeros(ways, self.backbone.dim), images.new_zeros(ways)

        def embed(*tensors: Tensor) -> tuple[Tensor, Learner]:
            parameters = dict(zip(start, tensors, strict=False))
            features, found = options.embed_shots(self.backbone, parameters, images, targets >= 0)
            return features, Learner(parameters, tensors[-2], tensors[-1], found)

        def loss(*tensors: Tensor) -> Tensor:
            features, learner = embed(*tensors)
            return ops.cross_entropy(F.linear(features, learner.weight, learner.bias), targets)

        steps = options.inner_steps if self.training else options.test_steps or options.inner_steps
        tensors, lr = [*start.values(), *head], options.inner_lr
        return embed(*take_steps(tensors, loss, lr, steps, self.training, options.first_order))[1]
