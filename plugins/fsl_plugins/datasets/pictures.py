"""Images in memory, as 8-bit arrays and the preprocessing that gives their values back."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from fsl_core import UserError

MAX_SIZE_KEPT = 224
"""Larger images, and those of mixed sizes, get the usual input size by default."""

Picture = np.ndarray | Image.Image
"""Values [H,W,1 or 3], or a deep or transparent PIL image, which is decoded as a file would be."""


def to_picture(image: Any) -> Picture:
    """Turn a PIL image, an array or a tensor into a `Picture`. Also a file or its bytes."""
    if isinstance(image, bytes | Path):
        try:
            with Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as opened:
                image = ImageOps.exif_transpose(opened)
        except OSError as error:
            raise UserError(f"an image of the given data can't be read: {error}.") from error
    if isinstance(image, Image.Image):
        if _is_deep(image):
            return image.copy()
        if image.has_transparency_data:
            image = rgba = image.convert("RGBA")
            if rgba.getchannel("A").getextrema() != (255, 255):
                return rgba
        image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    array = image.detach().cpu().numpy() if torch.is_tensor(image) else np.asarray(image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim == 3 and array.shape[2] not in (1, 3):
        is_last = array.shape[2] == 4 and array.shape[0] not in (1, 3)
        array = array if is_last else array.transpose(1, 2, 0)
    if array.shape[2:] == (4,) and array.dtype == np.uint8:
        return to_picture(Image.fromarray(array))
    if array.ndim != 3 or array.shape[2] not in (1, 3) or array.dtype.kind not in "biuf":
        raise UserError(
            f"an image is {array.dtype} {list(np.shape(image))}. It must be a PIL image, or "
            "numbers [H,W], [H,W,C] or [C,H,W] with 1 or 3 channels, or 4 if they are uint8."
        )
    return array


def _is_deep(image: Picture) -> bool:
    return isinstance(image, Image.Image) and image.mode.startswith(("I", "F"))


def find_range(images: Sequence[Picture]) -> tuple[np.ndarray, np.ndarray]:
    """What becomes black, and how far above it white is: [1], or [C] for normalised images."""
    if not (numbers := [a for a in images if isinstance(a, np.ndarray) and a.dtype != np.uint8]):
        return np.zeros(1), np.ones(1)
    low = np.min(np.broadcast_arrays(*(image.min((0, 1)) for image in numbers)), 0).astype(float)
    high = np.max(np.broadcast_arrays(*(image.max((0, 1)) for image in numbers)), 0).astype(float)
    if not np.isfinite([low, high]).all():
        raise UserError("the given images have values that are NaN or infinite.")
    if low.min() >= 0 and high.max() <= 1:
        return np.zeros(1), np.ones(1)
    return low, np.where(high > low, high - low, 1)


def to_bytes(image: Picture, low: np.ndarray, span: np.ndarray) -> Picture:
    """Scale an array to uint8, by what `find_range` gave."""
    if isinstance(image, Image.Image):
        return image
    if image.dtype != np.uint8:
        image = (255 * (image - low) / span).round().astype(np.uint8)
    return np.ascontiguousarray(image)


def find_preprocess(images: Sequence[Picture]) -> dict[str, Any]:
    """Find the size and channels of images, and the `value_range` of any deep PIL images."""
    shapes = {np.atleast_3d(np.asarray(image)).shape for image in images}
    sides = {side for shape in shapes for side in shape[:2]}
    size = {"size": min(sides)} if len(sides) == 1 and 8 <= min(sides) <= MAX_SIZE_KEPT else {}
    deep = (np.asarray(image) for image in images if _is_deep(image))
    ends = [float(end(values)) for values in deep for end in (np.nanmin, np.nanmax)]
    values = {"value_range": [min(ends), max(ends)]} if len(set(ends)) > 1 else {}
    return size | values | {"channels": 3 if any(shape[2] >= 3 for shape in shapes) else 1}
