"""One image, in whatever form it comes, to square uint8 pixels."""

import contextlib
import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError

with contextlib.suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()

Pixels = NDArray[np.uint8]
RawImage = Path | bytes | Pixels
"""A file, a file's content, or RGB or grey pixels."""

HEIC_SUFFIXES = {".heic", ".heif"}


def decode(raw: RawImage, preprocess: Preprocess, name: str) -> Pixels:
    """Upright pixels [side,side,C]. An unreadable image raises a `UserError` that gives `name`."""
    side = preprocess.side
    try:
        with _open(raw) as opened:
            opened.draft(None, (2 * side, 2 * side))  # JPEG can skip detail that resizing drops
            image = _eight_bit(ImageOps.exif_transpose(opened))
    except Exception as error:  # Pillow's decoders raise many kinds
        raise UserError(f"can't read the image {name}: {_cause(raw, error)}") from error
    image = image.convert("L" if preprocess.channels == 1 else "RGB")
    if preprocess.square == "crop":
        image = ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC)
    else:
        image = image.resize((side, side), Image.Resampling.BICUBIC)
    return np.array(image).reshape(side, side, preprocess.channels)


def _open(raw: RawImage) -> Image.Image:
    if isinstance(raw, np.ndarray):
        return Image.fromarray(raw[..., 0] if raw.shape[2:] == (1,) else raw)
    return Image.open(io.BytesIO(raw) if isinstance(raw, bytes) else raw)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale 16-bit images, which Pillow would clip, and put transparency on white."""
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _cause(raw: RawImage, error: Exception) -> str:
    if not isinstance(error, UnidentifiedImageError):
        return f"{getattr(error, 'strerror', None) or error}."
    if isinstance(raw, Path):
        if raw.stat().st_size == 0:
            return "the file is empty."
        if raw.suffix.lower() in HEIC_SUFFIXES - set(Image.registered_extensions()):
            return "HEIC needs the `heic` extra: pip install pillow-heif"
    return "it is damaged, or not an image."
