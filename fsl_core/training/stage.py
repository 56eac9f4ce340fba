"""A training stage, as a recipe describes it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fsl_core.components.choice import Choice, named
from fsl_core.components.component import Component
from fsl_core.components.options import Options, Several
from fsl_core.data.augment import Augment, Augmentation, Distortion
from fsl_core.episodes.sampler import Sampler
from fsl_core.evaluation.metric import Metric
from fsl_core.features.cut import is_within
from fsl_core.interfaces.method import PRETRAIN, Method
from fsl_core.interfaces.pretraining import Pretraining


class Optimizer(Component, ABC):
    """Makes a stage's torch optimiser."""

    kind = "optimizer"

    @abstractmethod
    def build(self, groups: list[dict[str, Any]], stage: "Stage") -> torch.optim.Optimizer:
        """Make the optimiser.

        Args:
            groups: torch's parameter groups. Their `lr` is set anew before each step.
            stage: It has the `lr`, `momentum` and `weight_decay`.

        Returns:
            A torch optimiser.
        """


class Schedule(Component, ABC):
    """How a stage's learning rate changes."""

    kind = "schedule"

    @abstractmethod
    def factor(self, step: int, stage: "Stage") -> float:
        """Compute the factor on the stage's `lr`. Any warm-up multiplies it.

        Args:
            step: Counted from 0.
            stage: It has the number of `steps`.

        Returns:
            The factor.
        """


class Select(Options):
    """Keeps the weights that did best on validation tasks."""

    every: PositiveInt = 500
    """Steps between validations. The last step is always validated."""
    metric: Choice[Metric] | None = None
    """By default the harmonic mean in generalized meta-training, and else few-shot accuracy."""
    tasks: PositiveInt = 500
    """Validation tasks, the same each time."""
    ways: int = Field(5, ge=2)
    """Their ways, capped at the number of validation classes."""
    shots: PositiveInt | None = None
    """Their shots: by default the sampler's fewest, or 1."""
    keep: Literal["best", "last"] = "best"
    """The weights that the stage ends with. With `last`, validations are only reported."""


class Stage(Options):
    """One stage of training. Stages run in order, and each starts from the last one's weights."""

    steps: NonNegativeInt
    """Optimiser steps. 0 skips the stage."""
    skip_if_loaded: bool = False
    """Skip the stage if `backbone.weights` names a file, which then stands in for its work."""
    objective: str
    """`pretrain`, or one of the method's, such as `meta`. By default the stage's name."""
    method: Choice[Method] | None = None
    """Another method to train in this stage, in place of the recipe's or of plain pre-training."""
    sampler: Choice[Sampler]
    """What each step draws. The method supplies the defaults."""
    augment: Augment | None = None
    """Random distortions of the training images."""
    augmentations: Several[Choice[Augmentation]] = []
    """Further ones, which follow those."""
    sizes: Several[Annotated[int, Field(ge=8)]] = []
    """Progressive resizing: smaller sides to start with. Each lasts as long as the full one."""
    freeze: Several[str] = []
    """Parts of the method to keep fixed, such as `backbone` or `head`."""
    last_blocks: PositiveInt | None = None
    """Freeze all of the backbone that comes before so many of its last blocks."""
    cache: bool | None = None
    """Keep the output of frozen first layers on disk. By default, on a CPU and for `views`."""
    views: NonNegativeInt = 0
    """Cache so many augmented views of each image. With 0, `augment` rules the cache out."""
    per_class: PositiveInt | None = None
    """Train on only the first so many images of each class."""
    held_out: NonNegativeInt = 0
    """Train instead on so many validation images of each seen class. The rest go on validating."""
    novel: bool = False
    """Add fixed shots of the unseen classes to the training set, as GCR does."""
    optimizer: Choice[Optimizer] = named("sgd")
    """`sgd`, `adamw`, `muon`, or any of timm's, such as `lamb`."""
    lr: PositiveFloat = 0.01
    """The learning rate."""
    lr_scale: dict[str, PositiveFloat] = {}
    """Factors on the learning rate by part, such as `{backbone: 0.1}`."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """SGD's or Muon's momentum, or AdamW's β₁."""
    weight_decay: NonNegativeFloat = 5e-4
    """Applies to every trained parameter."""
    clip: PositiveFloat | None = None
    """The largest norm of the gradient."""
    schedule: Choice[Schedule] = named("cosine")
    """`cosine` decay to 0; `step`; or `constant`."""
    warmup: NonNegativeInt = 0
    """Steps over which the learning rate first rises."""
    accumulate: PositiveInt = 1
    """Draws whose gradients are averaged in each step, for batches too large for memory."""
    compile: bool = False
    """Run the backbone through `torch.compile`, which takes a minute or so to start."""
    select: Select | None = None
    """Validation during the stage. Without it the last weights are kept."""
    seed: NonNegativeInt | None = None
    """In place of the recipe's, so that all seeds share a first stage and its initial weights."""

    @property
    def split(self) -> str:
        """The split of the seen classes that it trains on."""
        return "seen_val" if self.held_out else "train"

    @property
    def images_per_class(self) -> int | None:
        """How many of that split's first images of each class it uses. None means all."""
        return min(filter(None, (self.held_out, self.per_class)), default=None)

    def method_to_train(self, method: Choice[Method]) -> Choice[Method]:
        """Choose between the recipe's method, the stage's own and plain pre-training.

        Args:
            method: The recipe's.

        Returns:
            The method that the stage trains.
        """
        method = self.method or method
        if self.objective != PRETRAIN or PRETRAIN in method.component.stages:
            return method
        return Choice(Pretraining, Pretraining.Options())

    @property
    def shot_counts(self) -> list[int]:
        """The shot counts of its episodes, in rising order. Plain batches have none."""
        return self.sampler.component.shot_counts(self.sampler.options)

    @property
    def validation_shots(self) -> int:
        """The shots of its validation tasks."""
        return (self.select and self.select.shots) or min(self.shot_counts, default=1)

    def distortion(self) -> Distortion | None:
        """Join `augment` and `augmentations`.

        Returns:
            What distorts the stage's images, or None if nothing does.
        """
        distorts = self.augment or self.augmentations
        return Distortion(self.augment, self.augmentations) if distorts else None

    def image_size(self, step: int, full: int) -> int:
        """Look a step up in `sizes`.

        Args:
            step: Counted from 0.
            full: The side of the backbone's input, which ends the stage and is never passed.

        Returns:
            The side of that step's images.
        """
        sizes = [*self.sizes, full]
        return min(sizes[min(step * len(sizes) // max(self.steps, 1), len(self.sizes))], full)

    def learning_rate(self, step: int) -> float:
        """Apply the warm-up and the schedule to `lr`.

        Args:
            step: Counted from 0.

        Returns:
            The learning rate.
        """
        warmth = min((step + 1) / (self.warmup + 1), 1.0)
        return self.lr * (warmth * float(self.schedule.build().factor(step, self)))

    def build_optimizer(
        self, parameters: Iterable[tuple[str, torch.nn.Parameter]]
    ) -> torch.optim.Optimizer:
        """Make the stage's optimiser.

        Args:
            parameters: Those to train, with their names.

        Returns:
            A torch optimiser. Each group's `lr_scale` is its factor on `learning_rate`.
        """
        by_scale: dict[float, list[torch.nn.Parameter]] = {}
        for name, parameter in parameters:
            scales = [scale for part, scale in self.lr_scale.items() if is_within(name, part)]
            by_scale.setdefault(math.prod(scales), []).append(parameter)
        groups = [{"params": group, "lr_scale": scale} for scale, group in by_scale.items()]
        return self.optimizer.build().build(groups, self)
