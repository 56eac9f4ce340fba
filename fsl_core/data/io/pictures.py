"""Images as Python programs hold them: paths, bytes, PIL images, arrays and tensors."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from fsl_core.data.io.folders import image_files
from fsl_core.data.io.formats import warn_of_pages
from fsl_core.data.io.hub_rows import holds_images, read_images
from fsl_core.data.io.opening import RawImage
from fsl_core.errors import UserError

PathLike = str | os.PathLike[str]
Picture = PathLike | bytes | Image.Image | np.ndarray | Tensor
"""An image, a batch of images as one array or tensor, or a folder of them."""
Pictures = Picture | Iterable[Picture]
Named = tuple[str, RawImage | UserError]
CHANNELS = (1, 3, 4)


def named_images(pictures: Pictures, stem: str = "image") -> Iterator[Named]:
    """Each image with its path as given, or else its place. A mistake stands in for its image."""
    if holds_images(pictures):
        pictures = read_images(pictures)
    is_one = isinstance(pictures, str | os.PathLike | bytes | np.ndarray | Tensor)
    if isinstance(pictures, np.ndarray) and pictures.dtype.kind in "OU":
        pictures, is_one = list(pictures), False
    place = 0
    for picture in [pictures] if is_one or not isinstance(pictures, Iterable) else pictures:
        if isinstance(picture, str | os.PathLike):
            yield from _files(os.fspath(picture))
            place += 1
            continue
        for raw in _in_memory(picture, f"{stem}[{place}]"):
            yield f"{stem}[{place}]", raw
            place += 1


def _files(given: str) -> Iterator[Named]:
    """Each name begins with its path as given, which `Path` alone would tidy."""
    if not os.path.isdir(given):  # noqa: PTH112, as it never raises
        warn_of_pages([Path(given)])
        yield given, Path(given)
        return
    try:
        if not (found := image_files(Path(given))):
            raise UserError(f"there are no images in {given}.")
    except UserError as error:
        yield given, error
        return
    warn_of_pages(found)
    for file in found:
        yield os.path.join(given, file.relative_to(given)), file  # noqa: PTH118


def _in_memory(picture: Any, name: str) -> Iterator[RawImage | UserError]:
    if isinstance(picture, bytes | Image.Image):
        yield picture
        return
    is_tensor = isinstance(picture, Tensor)
    if is_tensor:
        picture = picture.detach().cpu()
        picture = (picture.float() if picture.is_floating_point() else picture).numpy()
    is_array = isinstance(picture, np.ndarray) and picture.dtype.kind in "biuf" and picture.size
    if not (is_array and picture.ndim in (2, 3, 4)):
        shape = getattr(picture, "shape", None)
        found = type(picture).__name__ if shape is None else f"array {list(shape)}"
        yield UserError(
            f"{name} is a {found}. Give a path, a file's bytes, a PIL image, or numbers [H,W], "
            "[H,W,C] or [C,H,W], or a batch of those."
        )
        return
    is_batch = picture.ndim == 4 or (picture.ndim == 3 and not _channel_axes(picture))
    for image in picture if is_batch else [picture]:
        if image.ndim == 2:
            yield image
        elif axes := _channel_axes(image):
            yield np.ascontiguousarray(np.moveaxis(image, axes[0 if is_tensor else -1], 2))
        else:
            yield UserError(
                f"{name} has the shape {list(image.shape)}, with no 1, 3 or 4 channels."
            )


def _channel_axes(image: np.ndarray) -> list[int]:
    return [axis for axis in (0, 2) if image.shape[axis] in CHANNELS]
