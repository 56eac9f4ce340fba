"""A training stage, as a recipe describes it."""

import math
from collections.abc import Iterable
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fsl_core.data.augment import Augment
from fsl_core.episodes.sampler import Sampler
from fsl_core.evaluation.metric import Metric
from fsl_core.methods.method import Method
from fsl_core.model.cut import is_within
from fsl_core.plugins.choice import Choice
from fsl_core.plugins.options import Fraction, Options, Several, added


class Select(Options):
    """Keeps the weights that did best on validation tasks."""

    every: PositiveInt = 500
    """Steps between validations. The last step is always validated."""
    metric: Choice[Metric] | None = None
    """By default `hm` in a generalized method's meta-training, and `u_to_u` elsewhere."""
    tasks: PositiveInt = 500
    """Validation tasks, the same each time."""
    ways: int = Field(5, ge=2)
    """Their ways, capped at the number of validation classes."""
    shots: PositiveInt | None = None
    """Their shots: by default the sampler's, or 1."""


class Stage(Options):
    """Stages run in order. Each starts from the weights of the last, matched by name."""

    steps: NonNegativeInt
    """Optimiser steps. 0 skips the stage."""
    objective: str
    """`pretrain`, or one of the method's, such as `meta`. By default the stage's name."""
    method: Choice[Method] | None = None
    """Another method to train in this stage, in place of the recipe's or of plain pre-training."""
    sampler: Choice[Sampler]
    """What each step draws. The method supplies the defaults."""
    augment: Augment | None = None
    """Random distortions of the training images."""
    freeze: Several[str] = []
    """Parts of the method to keep fixed, such as `backbone` or `head`."""
    last_blocks: PositiveInt | None = added(None)
    """Freeze all of the backbone that comes before so many of its last blocks."""
    cache: bool | None = added(None)
    """Keep the output of frozen first layers on disk. By default, on a CPU and for `views`."""
    views: NonNegativeInt = added(0)
    """Cache so many augmented views of each image. With 0, `augment` rules the cache out."""
    per_class: PositiveInt | None = added(None)
    """Train on only the first so many images of each class."""
    held_out: NonNegativeInt = added(0)
    """Train instead on so many validation images of each seen class. The rest go on validating."""
    novel: bool = False
    """Add fixed shots of the unseen classes to the training set, as GCR does."""
    optimizer: Literal["sgd", "adam", "muon"] = "sgd"
    """SGD with Nesterov momentum; Adam with decoupled weight decay; or Muon, at Adam's scale."""
    lr: PositiveFloat = 0.01
    """The learning rate."""
    lr_scale: dict[str, PositiveFloat] = {}
    """Factors on the learning rate by part, such as `{backbone: 0.1}`."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """SGD's or Muon's momentum, or Adam's β₁."""
    weight_decay: NonNegativeFloat = 5e-4
    """Applies to every trained parameter."""
    clip: PositiveFloat | None = None
    """The largest norm of the gradient."""
    schedule: Literal["cosine", "step", "constant"] = "cosine"
    """Cosine decay to 0; multiplying by `decay` every `decay_every` steps; or neither."""
    decay: Fraction = 0.5
    """The factor of the `step` schedule."""
    decay_every: PositiveInt = 2000
    """The period of the `step` schedule."""
    warmup: NonNegativeInt = 0
    """Steps over which the learning rate first rises."""
    accumulate: PositiveInt = 1
    """Draws whose gradients are averaged in each step, for batches too large for memory."""
    compile: bool | None = None
    """Compile the backbone. By default, on a GPU in a stage that is long enough to repay it."""
    select: Select | None = None
    """Validation during the stage. Without it the last weights are kept."""

    @property
    def shots(self) -> int | None:
        """The shot count of its episodes, if it has episodes."""
        shots: int | None = getattr(self.sampler.options, "shots", None)
        return shots

    def learning_rate(self, step: int) -> float:
        factor = min((step + 1) / (self.warmup + 1), 1.0)
        if self.schedule == "cosine":
            factor *= (1 + math.cos(math.pi * step / self.steps)) / 2
        elif self.schedule == "step":
            factor *= self.decay ** (step // self.decay_every)
        return self.lr * factor

    def build_optimizer(
        self, parameters: Iterable[tuple[str, torch.nn.Parameter]]
    ) -> torch.optim.Optimizer:
        """Each group's `lr_scale` is its factor on `learning_rate`."""
        by_scale: dict[float, list[torch.nn.Parameter]] = {}
        for name, parameter in parameters:
            scales = [scale for part, scale in self.lr_scale.items() if is_within(name, part)]
            by_scale.setdefault(math.prod(scales), []).append(parameter)
        groups = [{"params": group, "lr_scale": scale} for scale, group in by_scale.items()]
        decay, momentum = self.weight_decay, self.momentum
        if self.optimizer == "adam":
            return torch.optim.AdamW(groups, betas=(momentum, 0.999), weight_decay=decay)
        if self.optimizer == "muon":
            from timm.optim import Muon  # timm is slow to import; torch's Muon takes no convolution

            return Muon(groups, momentum=momentum, weight_decay=decay, nesterov=True)
        return torch.optim.SGD(groups, momentum=momentum, weight_decay=decay, nesterov=momentum > 0)
