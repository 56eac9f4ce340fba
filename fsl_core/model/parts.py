"""What a model is made of. Storing it, extending it and classifying with it all start here."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from torch import Tensor

from fsl_core.components.choice import Choice
from fsl_core.components.code import identify_code
from fsl_core.components.options import Options
from fsl_core.data.preprocess import Preprocess
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.adapter import add_adapter, check_base, stores_adapter_alone
from fsl_core.model.calibration import Calibration
from fsl_core.model.forecast import Forecast
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.handover import BACKBONE, load_fitting
from fsl_core.model.published_weights import load_backbone_weights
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
        if is_left_out := stores_adapter_alone(self.backbone):
            load_backbone_weights(backbone, quiet=True)
        add_adapter(backbone)
        if is_left_out:
            check_base(backbone, weights)
        given = load_fitting(backbone, weights, BACKBONE)
        method = self.method.build(backbone, counts)
        load_fitting(method, {n: each for n, each in weights.items() if own or n not in given})
        return method

    def with_method(self, name: str) -> "Architecture":
        """Put an installed method, with its default options, on the same backbone."""
        return Architecture.model_validate(dict(self) | {"method": name})

    def is_installed(self) -> bool:
        """Whether it can be built again with no plugin file."""
        try:
            again = self.model_validate(self.plain())
        except ValidationError:
            return False
        return identify_code(again) == identify_code(self)


@dataclass
class TrainedModel:
    """What training or fitting leaves: a method with its weights, and the classes that it knows."""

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
    plugins: tuple[Path, ...] = ()
    """Plugin files, which are saved with it if it needs them."""

    @property
    def is_calibrated(self) -> bool:
        """Whether the model's calibration was fitted to held-out images."""
        return self.calibration != Calibration()

    @property
    def encoder(self) -> Encoder:
        """The model's encoder: in float32, so that answers don't depend on the machine."""
        return Encoder(self.method, replace(self.runtime, bfloat16=False))


@dataclass
class ModelParts(TrainedModel):
    """A trained model, and the photos and choices from which a classifier is built on it."""

    examples: Gallery = field(default_factory=Gallery, repr=False)
    """Every photo that it keeps, each with its role."""
    removed: frozenset[str] = frozenset()
    """The seen and novel classes that were taken out."""
    added_classes: tuple[str, ...] = ()
    """The classes that came after training or the first fit. Only `favour` sets them apart."""
    favour: float | None = None
    """How many times as common as an old class its user takes an added one to be."""
    forecast: Forecast | None = field(default=None, repr=False)
    """The recall to expect on new photos, if the model was fitted on its gallery."""

    @cached_property
    def gallery(self) -> Gallery | None:
        """The photos that the model is fitted on, if it has them. A run's model doesn't."""
        return self.examples.in_role(Role.TRAINING).photos or None

    @property
    def is_refitted(self) -> bool:
        """Whether the model has the photos or names that it is fitted on, as `fit`'s does."""
        return bool((self.examples.roles == Role.TRAINING).any())

    @cached_property
    def shots(self) -> dict[str, Tensor]:
        """The features [k,...] of each class that the model's method adapts to."""
        return self.examples.in_role(Role.SHOT).by_class()

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that the model answers with, in the order of its probabilities."""
        return tuple(dict.fromkeys([*self.kept_seen_classes, *self.shots]))

    @property
    def kept_seen_classes(self) -> tuple[str, ...]:
        """The seen classes that the model answers with: none, unless its method is generalized."""
        scored = self.seen_classes if self.method.tags.generalized else ()
        return tuple(name for name in scored if name not in self.removed)


AnyModel = TypeVar("AnyModel", bound=ModelParts)
