"""Random augmentation of a whole batch on its device. All geometry is one resampling."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor
from torch.nn import functional as F

from fsl_core.components.choice import Choice
from fsl_core.components.component import Component
from fsl_core.components.options import Fraction, Options
from fsl_core.data.preprocess import Preprocess, channel_values
from fsl_core.errors import UserError

LUMA = (0.299, 0.587, 0.114)


class Augment(Options):
    """Each image draws its own amount of every distortion, uniformly up to the limit given."""

    flip: bool = False
    """Mirror half of the images."""
    pad: NonNegativeInt = 0
    """Pad with this many black pixels, then crop at random."""
    min_area: float = Field(1.0, gt=0, le=1)
    """Below 1, random-resized-crop: the least part of the area to keep."""
    rotate: float = Field(0.0, ge=0, le=180)
    """Degrees."""
    shear: Fraction = 0.0
    """Sideways shift for each unit of height."""
    zoom: float = Field(0.0, ge=0, lt=1)
    """Change of scale, for each axis apart."""
    shift: Fraction = 0.0
    """Translation, as a part of the side."""
    jitter: Fraction = 0.0
    """Change of brightness, contrast and saturation."""

    def apply(self, images: Tensor, size: int) -> Tensor:
        """[B,C,H,W] in [0, 1] → [B,C,size,size]."""
        shape = [len(images), images.shape[1], size, size]
        grid = F.affine_grid(self._transforms(images, size), shape, align_corners=False)
        padding = "zeros" if self.pad else "border"
        images = F.grid_sample(images, grid, padding_mode=padding, align_corners=False)
        return self._recolour(images) if self.jitter else images

    def _transforms(self, images: Tensor, size: int) -> Tensor:
        """[B,2,3] maps from output to input coordinates, both in [-1, 1]."""
        count, device = len(images), images.device

        def uniform(limit: float, columns: int = 1) -> Tensor:
            return (2 * torch.rand(count, columns, device=device) - 1) * limit

        extent, offset = 1 + uniform(self.zoom, 2), uniform(2 * self.shift, 2)
        if self.min_area < 1:
            area = 1 - uniform(1 - self.min_area).abs()
            aspect = uniform(math.log(4 / 3)).exp()
            window = (area * torch.cat([aspect, 1 / aspect], 1)).sqrt().clamp(max=1)
            extent, offset = extent * window, offset + uniform(1, 2) * (1 - window)
        if self.pad:
            offset += torch.randint(-self.pad, self.pad + 1, (count, 2), device=device) * 2 / size
        width, height = extent.chunk(2, 1)
        if self.flip:
            width = torch.where(uniform(1) < 0, -width, width)
        angle, shear = uniform(math.radians(self.rotate)), uniform(self.shear)
        cos, sin = angle.cos(), angle.sin()
        x_row = [width * cos, height * (shear * cos - sin), offset[:, :1]]
        y_row = [width * sin, height * (shear * sin + cos), offset[:, 1:]]
        return torch.cat(x_row + y_row, 1).view(count, 2, 3)

    def _recolour(self, images: Tensor) -> Tensor:
        noise = 2 * torch.rand(3, len(images), 1, 1, 1, device=images.device) - 1
        brightness, contrast, saturation = 1 + self.jitter * noise
        images = (images * brightness).clamp(0, 1)
        images = _grey(images).mean((2, 3), keepdim=True).lerp(images, contrast).clamp(0, 1)
        return _grey(images).lerp(images, saturation).clamp(0, 1)


class Augmentation(Component, ABC):
    """A plugin that distorts training images, after a stage's `augment`.

    It draws its random numbers from torch's generator, so that a resumed run repeats them.

    Example:
        >>> import torch
        >>> class Noise(Augmentation):
        ...     name = "noise"
        ...     def apply(self, images):
        ...         return (images + 0.1 * torch.randn_like(images)).clamp(0, 1)
        >>> Noise(Noise.Options()).apply(torch.zeros(2, 3, 8, 8)).shape
        torch.Size([2, 3, 8, 8])
    """

    kind = "augmentation"

    @abstractmethod
    def apply(self, images: Tensor) -> Tensor:
        """Distort a batch of images.

        Args:
            images: [B,C,H,W] in [0, 1], on the run's device.

        Returns:
            Images of the same shape.
        """


class Distortion:
    """All that a stage does to its images: `augment` or the central crop, then `augmentations`."""

    def __init__(
        self, augment: Augment | None, further: Sequence[Choice[Augmentation]] = ()
    ) -> None:
        self.augment, self.further = augment, [choice.build() for choice in further]

    def apply(self, stored: Tensor, preprocess: Preprocess) -> Tensor:
        """[B,C,side,side] in [0, 1] → [B,C,size,size]."""
        size, augment = preprocess.size, self.augment
        images = augment.apply(stored, size) if augment else preprocess.centre(stored).clone()
        for each in self.further:
            shape, images = images.shape, each.apply(images)
            if not torch.is_tensor(images) or images.shape != shape:
                raise UserError(f"the augmentation {each.name} must give images {list(shape)}.")
        return images

    def plain(self) -> list[Any]:
        further = [[each.name, each.options.plain()] for each in self.further]
        return [self.augment and self.augment.plain(), *further]


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] == 1:
        return images
    return (images * channel_values(LUMA, images.device)).sum(1, keepdim=True)
