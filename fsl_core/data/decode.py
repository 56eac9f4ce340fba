"""One image, in whatever form it comes, to square uint8 pixels."""

import contextlib
import io
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fsl_core.data.damage import impostor
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError

with contextlib.suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()

Pixels = NDArray[np.uint8]
RawImage = Path | bytes | Pixels
"""A file, a file's content, or RGB or grey pixels."""

HEIC_SUFFIXES = {".heic", ".heif"}
MOST_PIXELS = 250_000_000
"""Above the 200 megapixels of the largest phone cameras, which Pillow's own limit refuses."""

Image.MAX_IMAGE_PIXELS = MOST_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `decode` refuses instead


def decode(raw: RawImage, preprocess: Preprocess, name: str) -> Pixels:
    """Upright pixels [side,side,C]. An unreadable image raises a `UserError` that gives `name`."""
    side = preprocess.side
    if is_ready(raw, preprocess):
        return np.array(raw)
    try:
        with _open(raw) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            opened.draft(None, (2 * side, 2 * side))  # JPEG can skip detail that resizing drops
            image = _eight_bit(ImageOps.exif_transpose(opened))
        image = image.convert("L" if preprocess.channels == 1 else "RGB")
    except Exception as error:  # Pillow's decoders raise many kinds
        raise UserError(f"can't read the image {name}: {_cause(raw, error)}") from error
    resample = Image.Resampling[preprocess.interpolation.upper()]
    if preprocess.square == "crop":
        image = ImageOps.fit(image, (side, side), resample)
    else:
        image = image.resize((side, side), resample)
    return np.array(image).reshape(side, side, preprocess.channels)


def is_ready(raw: RawImage, preprocess: Preprocess) -> bool:
    """Whether decoding would leave `raw` as it is."""
    shape = (preprocess.side, preprocess.side, preprocess.channels)
    return isinstance(raw, np.ndarray) and raw.dtype == np.uint8 and raw.shape == shape


def shorter_side(raw: RawImage) -> int:
    """From the header alone. It is 0 for an unreadable image, which `decode` will report."""
    try:
        with _open(raw) as image:
            return min(image.size)
    except Exception:
        return 0


def _open(raw: RawImage) -> Image.Image:
    if isinstance(raw, np.ndarray):
        return Image.fromarray(raw[..., 0] if raw.shape[2:] == (1,) else raw)
    return Image.open(io.BytesIO(raw) if isinstance(raw, bytes) else raw)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale 16-bit and float images, which Pillow would clip, and put transparency on white."""
    if image.mode == "F" and (values := np.nan_to_num(np.asarray(image))).max() <= 1:
        return Image.fromarray((values * 255).round().clip(0, 255).astype(np.uint8))
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _cause(raw: RawImage, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"it has over {MOST_PIXELS // 10**6} million pixels. Scale it down."
    if not isinstance(error, UnidentifiedImageError):
        return f"{getattr(error, 'strerror', None) or error}."
    if isinstance(raw, Path):
        if cause := impostor(raw):
            return cause
        if raw.suffix.lower() in HEIC_SUFFIXES - set(Image.registered_extensions()):
            return "HEIC needs the `heic` extra: pip install pillow-heif"
    return "it is damaged, or not an image."
