"""The backbone interface."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fsl_core.components.component import Component
from fsl_core.components.options import FilePath
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError


class Backbone(Component, nn.Module, ABC):
    """Images to features. The constructor builds the network, and loads nothing into it."""

    kind = "backbone"
    takes_channels_last: ClassVar[bool] = True
    """False keeps its convolutions in the plain layout, which is slower."""

    class Options(Component.Options):
        weights: FilePath | None = None
        """A safetensors or PyTorch checkpoint to start from, with its linear head if it has one."""

    options: Options

    def __init__(self, options: Any, preprocess: Preprocess) -> None:
        super().__init__(options)
        self.preprocess = preprocess

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Normalised images [B,C,H,W] → [B,D]."""

    def feature_map(self, images: Tensor) -> Tensor:
        """[B,C,H,W] → [B,D,h,w]. Without a spatial map of its own, a backbone gives 1×1."""
        return self.forward(images)[:, :, None, None]

    def network(self) -> nn.Module:
        """The module whose tensors a checkpoint names."""
        return self

    def list_blocks(self) -> list[nn.Module]:
        """In the order in which they run, for a stage's `last_blocks`."""
        return [
            child for child in self.network().children() if any(True for _ in child.parameters())
        ]

    def adapted(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A checkpoint's tensors, under the names and in the shapes that `network` has."""
        return weights

    def load_pretrained(self) -> None:
        """Load published weights, if the options ask for them."""

    @classmethod
    def is_pretrained(cls, options: Any) -> bool:
        """Whether the options ask for published weights, which have most likely seen ImageNet."""
        return False

    @cached_property
    def dim(self) -> int:
        """D, measured, since networks don't state it reliably."""
        return int(self.output_shape(self.forward)[0])

    def blank_image(self) -> Tensor:
        """[1,C,H,W] on the network's device."""
        channels, size = self.preprocess.channels, self.preprocess.size
        return next(self.parameters(), torch.empty(0)).new_zeros(1, channels, size, size)

    def output_shape(self, function: Any) -> torch.Size:
        """What `function` makes of one image, without the batch axis."""
        size, training = self.preprocess.size, self.training
        self.eval()
        try:
            with torch.no_grad():
                return torch.Size(function(self.blank_image()).shape[1:])
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"the backbone {self.name} can't take {size}×{size} images: {error}. "
                "Change preprocess.size."
            ) from error
        finally:
            self.train(training)
