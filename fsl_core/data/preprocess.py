"""How an image becomes a backbone's input. It is saved with every model."""

from functools import cache
from typing import Any, Literal, Self

import torch
from PIL import ImageColor
from pydantic import Field, PositiveFloat, field_validator, model_validator
from torch import Tensor
from torch.nn import functional as F

from fsl_core.components.options import Options, Several

OWN_PHOTOS = {"square": "stretch", "crop": 1.0, "to_srgb": True}
"""The defaults for a user's own photos, over a backbone's: a subject needn't be in the middle."""


class Preprocess(Options):
    """How an image becomes a backbone's input. Defaults come from the data set and the backbone."""

    size: int = Field(84, ge=8, le=2048)
    """The side of the backbone's square input, in pixels."""
    channels: Literal[1, 3] = 3
    """1 for grey, 3 for RGB."""
    mean: Several[float] = [0.485, 0.456, 0.406]
    """Subtracted from pixels in [0, 1]: one value, or one for each channel."""
    std: Several[PositiveFloat] = [0.229, 0.224, 0.225]
    """Divides the pixels after `mean` is subtracted."""
    square: Literal["crop", "stretch", "pad"] = "crop"
    """How an oblong image is made square: by keeping its centre, stretching it, or padding it."""
    crop: float = Field(1.0, ge=0.25, le=1)
    """The central part of the square's side that is used when not augmenting."""
    stored_size: int | None = Field(None, ge=8, le=4096)
    """The side at which images are stored, by default `size / crop`. More keeps crops sharp."""
    order: Literal["rgb", "bgr"] = "rgb"
    """Of the input's channels, and so of `mean` and `std`. FEAT's tiered checkpoints take `bgr`."""
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"
    """By which a file is resized to the stored size. From there to `size` it is always bilinear."""
    background: str = "auto"
    """Behind transparency and in padding: a colour, or `auto`: white, but black behind pale ink."""
    value_range: tuple[float, float] | Literal["full"] | None = None
    """Black and white, in images of over 8 bits. By default they come from the training images."""
    to_srgb: bool = False
    """Convert colours to sRGB where an image has an ICC profile. It is on for your own photos."""
    tiff_alpha: Literal["auto", "always"] = "auto"
    """`auto` drops a TIFF's alpha band if it is mostly partial, as mistagged infrared is."""
    jpeg2000: Literal["stored", "scaled"] = "stored"
    """JPEG 2000 values of over 8 bits: as stored, or scaled to 16 bits if grey and 8 if colour."""

    @model_validator(mode="before")
    @classmethod
    def _grey_defaults(cls, values: Any) -> Any:
        is_grey = isinstance(values, dict) and values.get("channels") == 1
        return {"mean": [0.449], "std": [0.226]} | values if is_grey else values

    @field_validator("background")
    @classmethod
    def _is_a_colour(cls, name: str) -> str:
        try:
            ImageColor.getrgb("white" if name == "auto" else name)
        except ValueError:
            raise ValueError('is no colour. Give one such as black, grey or "#336699".') from None
        return name

    @field_validator("value_range")
    @classmethod
    def _rises(cls, ends: Any) -> Any:
        if isinstance(ends, tuple) and ends[0] >= ends[1]:
            raise ValueError("must go from a lower value to a higher one.")
        return ends

    @model_validator(mode="after")
    def _one_value_a_channel(self) -> Self:
        if not {len(self.mean), len(self.std)} <= {1, self.channels}:
            raise ValueError(f"needs one mean and std for each of its {self.channels} channel(s).")
        return self

    @property
    def side(self) -> int:
        """The side of a stored image."""
        return self.stored_size or round(self.size / self.crop)

    def centre(self, images: Tensor) -> Tensor:
        """Take the unaugmented view of stored images: their central `crop`, at `size`.

        Args:
            images: [B,C,side,side]

        Returns:
            [B,C,size,size]
        """
        kept = round(self.side * self.crop)
        start = (self.side - kept) // 2
        images = images[..., start : start + kept, start : start + kept]
        if kept == self.size:
            return images
        return F.interpolate(images, self.size, mode="bilinear", antialias=True)

    def normalise(self, images: Tensor) -> Tensor:
        """Put the channels in `order`, subtract `mean` and divide by `std`.

        Args:
            images: RGB or grey [B,C,H,W] in [0, 1].

        Returns:
            The backbone's input [B,C,H,W], channels-last in memory.
        """
        mean = channel_values(tuple(self.mean), images.device)
        std = channel_values(tuple(self.std), images.device)
        images = images.flip(1) if self.order == "bgr" else images
        return ((images - mean) / std).to(memory_format=torch.channels_last)

    def apply(self, pixels: Tensor) -> Tensor:
        """Turn stored images into the backbone's input, with no augmentation.

        An image is decoded once, and stored as a square of `side` pixels. This does the rest.

        Args:
            pixels: uint8 [B,side,side,C]

        Returns:
            [B,C,size,size]

        Example:
            >>> import torch
            >>> preprocess = Preprocess(size=28, crop=0.875)
            >>> preprocess.apply(torch.zeros(5, 32, 32, 3, dtype=torch.uint8)).shape
            torch.Size([5, 3, 28, 28])
        """
        return self.normalise(self.centre(to_unit(pixels)))


def to_unit(pixels: Tensor) -> Tensor:
    """uint8 [B,H,W,C] → float [B,C,H,W] in [0, 1]."""
    return pixels.permute(0, 3, 1, 2).float() / 255


@cache
def channel_values(values: tuple[float, ...], device: torch.device) -> Tensor:
    """[C,1,1]. Cached, since a copy to a GPU would make every step wait."""
    return torch.tensor(values, device=device).view(-1, 1, 1)
