"""What a model is made of. Storing it, extending it and classifying with it all start here."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor

from fsl_core.components.choice import Choice
from fsl_core.components.code import identify_code
from fsl_core.components.options import Options
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.split import Indices, rank_in_class
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.calibration import Calibration
from fsl_core.model.gallery import Gallery
from fsl_core.model.handover import BACKBONE, load_fitting
from fsl_core.model.held_out import HeldOut
from fsl_core.runtime import Runtime
from fsl_core.weights import Weights


class Architecture(Options):
    """What builds a method, before any weights are loaded."""

    backbone: Choice[Backbone]
    method: Choice[Method]
    preprocess: Preprocess

    def build(
        self, counts: ClassCounts, weights: Weights | None = None, own: bool = True
    ) -> Method:
        """Build the method on a backbone that is already loaded, since the method may change it.

        Args:
            counts: The classes that it is trained on.
            weights: Tensors by their names in a method. Those that fit are loaded.
            own: Whether this same method left them. If not, what it changes in the backbone stays.

        Returns:
            The method, on the CPU.
        """
        backbone, weights = self.backbone.build(self.preprocess), weights or {}
        given = load_fitting(backbone, weights, BACKBONE)
        method = self.method.build(backbone, counts)
        load_fitting(method, {n: each for n, each in weights.items() if own or n not in given})
        return method

    def is_installed(self) -> bool:
        """Whether it can be built again with no plugin file."""
        try:
            again = self.model_validate(self.plain())
        except ValidationError:
            return False
        return identify_code(again) == identify_code(self)


@dataclass
class ModelParts:
    """The fields of a `Model`, and what follows from them."""

    architecture: Architecture
    """The backbone, the method and the preprocessing, each with its options."""
    method: Method = field(repr=False)
    """The method with its weights, and its backbone."""
    runtime: Runtime
    """The device that the model computes on."""
    seen_classes: tuple[str, ...]
    """The classes that it was trained or fitted on, with any that were since `removed`."""
    novel_classes: tuple[str, ...] = ()
    """Unseen classes whose few shots it was trained on."""
    trained_shots: int | list[int] | None = None
    """The shot count of its last episodic stage, or the counts that it mixed."""
    calibration: Calibration = field(default_factory=Calibration)
    """What turns the method's scores into probabilities."""
    shots: dict[str, Tensor] = field(default_factory=dict, repr=False)
    """Features [k,...] of each few-shot class's images."""
    removed: frozenset[str] = frozenset()
    """The seen and novel classes that were taken out."""
    favour: float | None = None
    """How many times as common as an old class an added one is. None: by `default_favour`."""
    probes: HeldOut | None = field(default=None, repr=False)
    """Features of a few seen images, to measure what the seen classes lose to added ones."""
    gallery: Gallery | None = field(default=None, repr=False)
    """What `fsl fit` and later additions learned from."""
    plugins: tuple[Path, ...] = ()
    """Plugin files, which are saved with it if it needs them."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that the model answers with, in the order of its probabilities."""
        return tuple(dict.fromkeys([*self.kept_seen_classes, *self.shots]))

    @property
    def kept_seen_classes(self) -> tuple[str, ...]:
        """The seen classes that the model answers with: none, unless its method is generalized."""
        scored = self.seen_classes if self.method.tags.generalized else ()
        return tuple(name for name in scored if name not in self.removed)

    @property
    def added_classes(self) -> tuple[str, ...]:
        """The classes that were added from a few images, after training or fitting."""
        trained = {*self.seen_classes, *self.novel_classes} - self.removed
        return tuple(name for name in self.shots if name not in trained)

    @property
    def is_calibrated(self) -> bool:
        """Whether the model's calibration was fitted to held-out images."""
        return self.calibration != Calibration()

    @property
    def encoder(self) -> Encoder:
        """The model's encoder: in float32, so that answers don't depend on the machine."""
        return Encoder(self.method, replace(self.runtime, bfloat16=False))


AnyModel = TypeVar("AnyModel", bound=ModelParts)


@torch.no_grad()
def fit_method(
    choice: Choice[Method], backbone: Backbone, features: Tensor, labels: Indices
) -> Method:
    """Fit a method that needs no training to features [M,...] of classes labelled from 0."""
    runtime = Runtime(features.device)

    def examples(per_class: int | None) -> tuple[Tensor, Tensor]:
        if per_class is None:
            return features, runtime.tensor(labels)
        kept = np.flatnonzero(rank_in_class(labels) < per_class)
        return features[torch.from_numpy(kept)], runtime.tensor(labels[kept])

    method = choice.build(backbone, ClassCounts(int(labels.max()) + 1))
    runtime.place(method).eval().prepare(examples)
    return method
