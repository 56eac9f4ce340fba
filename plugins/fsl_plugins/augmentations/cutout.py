"""Cutout (DeVries and Taylor 2017)."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from fsl_core import Augmentation


class Cutout(Augmentation):
    """Fills a square of each image, anywhere, with one colour."""

    name = "cutout"

    class Options(Augmentation.Options):
        side: float = Field(0.25, gt=0, le=1)
        """The square's side, as a fraction of the image's. It may hang over the edge."""
        fill: Literal["mean", "black"] = "mean"
        """That colour: the image's mean, or black, as in TEEN's training."""

    options: Options

    def apply(self, images: Tensor) -> Tensor:
        size = images.shape[-1]
        places = (torch.arange(size, device=images.device) + 0.5) / size
        centres = torch.rand(2, len(images), 1, 1, device=images.device)
        rows, columns = (places - centres).abs() < self.options.side / 2
        inside = rows[..., None] & columns[..., None, :]
        colour = images.mean((2, 3), keepdim=True) if self.options.fill == "mean" else 0
        return torch.where(inside, colour, images)
