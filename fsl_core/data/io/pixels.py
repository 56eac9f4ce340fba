"""One image, in whatever form it comes, to square uint8 pixels.

An exported MLflow model holds a copy of this module and of those that it imports, so that it sees
the same pixels as `fsl predict`. They import each other relatively, and nothing else of fsl.
"""

import contextlib
import io
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from .bit_depth import ORIENTATION, TIFF_STARTS, Deep, deep_values, is_plain_tiff, read_tiff
from .dicom import dicom_size, is_dicom, read_dicom
from .opening import (
    RawImage,
    check_size,
    content_of,
    load_image,
    open_image,
    start_of,
    without_long_metadata,
)

Pixels = NDArray[np.uint8]
"""Decoded images: [side,side,C], or [n,side,side,C]."""
Settings = Any
"""A `Preprocess`, or any object with its attributes."""

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. Pillow's `exif_transpose` rewrites all tags, and fails on any odd one."""
MIN_CONTRAST = 20
"""In grey levels: an image with less is blank. Twelve bits that are read as sixteen span 16."""
PALE = 192
"""The grey level from which ink of one colour is hard to see on white."""


def to_pixels(raw: RawImage, settings: Settings) -> Pixels:
    """Decode one image.

    Args:
        raw: A file, its content, a PIL image or an array.
        settings: The size, and how the image is read.

    Returns:
        Upright uint8 pixels [side,side,C].

    Raises:
        ValueError: With the cause, if the image can't be read.
    """
    if is_ready(raw, settings):
        return np.array(raw)
    image, ground = to_picture(raw, settings)
    shape = (settings.side, settings.side, settings.channels)
    return np.array(_make_square(image, settings, ground)).reshape(shape)


def to_picture(raw: RawImage, settings: Settings) -> tuple[Image.Image, str]:
    """Decode one image as `to_pixels` does, but in its own shape. Also name its background."""
    try:
        return _flatten(_upright_picture(raw, settings), settings)
    except UnidentifiedImageError as error:
        raise ValueError("it is damaged, or not an image.") from error
    except Exception as error:  # decoders raise many kinds
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise ValueError(f"{cause}.") from error


def read(raw: RawImage, settings: Settings) -> Image.Image | Deep:
    """Read an image's first page, as it is stored.

    Args:
        raw: A file, its content, a PIL image or an array.
        settings: A JPEG may be read smaller, down to twice their `side`. With no `value_range`,
            they are for 8-bit data, and colour that Pillow can open is cut to 8 bits.

    Returns:
        A PIL image if it has 8 bits a value, and else its values.
    """
    if isinstance(raw, np.ndarray) and raw.dtype != np.uint8:
        is_wide = raw.itemsize == 2 and (raw.dtype.kind == "u" or raw.max() > 255)
        return Deep.of(raw, 16 if is_wide else 8)
    if not isinstance(raw, Path | bytes):
        return _read_with_pillow(raw, settings)
    if is_dicom(start := start_of(raw)):  # first, since its preamble may be a TIFF header
        return Deep.of_scan(read_dicom(content_of(raw)))
    try:
        return _read_with_pillow(raw, settings)
    except UnidentifiedImageError:
        if not start.startswith(TIFF_STARTS):
            raise
        return read_tiff(content_of(raw))
    except ValueError:
        if (shorter := without_long_metadata(raw)) is None:
            raise
        return _read_with_pillow(shorter, settings)


def is_ready(raw: RawImage, settings: Settings) -> bool:
    """Whether decoding would leave the image `raw` as it is."""
    shape = (settings.side, settings.side, settings.channels)
    return isinstance(raw, np.ndarray) and raw.dtype == np.uint8 and raw.shape == shape


def dimensions(raw: RawImage) -> tuple[int, int]:
    """An image's width and height, from its header. They are 0 if it is unreadable."""
    if isinstance(raw, Image.Image | np.ndarray):
        return raw.size if isinstance(raw, Image.Image) else (raw.shape[1], raw.shape[0])
    try:
        if is_dicom(start_of(raw)):
            return dicom_size(raw)
        try:
            image = open_image(raw)
        except ValueError:
            image = open_image(without_long_metadata(raw) or raw)
        with image:
            return image.size
    except Exception:  # decoding will say what is wrong with it
        return 0, 0


def _read_with_pillow(raw: RawImage, settings: Settings) -> Image.Image | Deep:
    opened = open_image(raw)
    with opened if opened is not raw else contextlib.nullcontext():
        check_size(*opened.size)
        file = raw if isinstance(raw, Path | bytes) else None
        if deep := deep_values(opened, file if settings.value_range else None, settings.jpeg2000):
            turn = deep.orientation if opened.format == "TIFF" else _orientation(opened)
            return replace(deep, orientation=turn, profile=opened.info.get("icc_profile"))
        image = _load(opened, file, 2 * settings.side) if file else opened
        _orientation(image)  # while its file is open
        return image


def _load(image: Image.Image, file: Path | bytes, min_side: int) -> Image.Image:
    """tifffile reads the TIFFs that Pillow finds too large, or has no codec for."""
    if not is_plain_tiff(image):
        return load_image(image, file, min_side)
    if image.width * image.height <= (Image.MAX_IMAGE_PIXELS or np.inf):
        with contextlib.suppress(OSError):
            return load_image(image, file, min_side)
    values = replace(read_tiff(content_of(file)), profile=image.info.get("icc_profile"))
    return values.to_image(0, values.full)


def _upright_picture(raw: RawImage, settings: Settings) -> Image.Image:
    image, rule = read(raw, settings), settings.value_range
    if isinstance(image, Deep):
        image = image.to_image(*_black_and_white(image, rule, isinstance(raw, np.ndarray)))
    turn, profile = _orientation(image), image.info.get("icc_profile")
    if settings.tiff_alpha == "auto" and _has_measured_band(image, raw):
        image = image.convert("RGB")
    if settings.to_srgb and profile:
        image = _to_srgb(image, profile)
    return image.transpose(TURNS[turn]) if turn in TURNS else image


def _black_and_white(deep: Deep, rule: Any, is_array: bool) -> tuple[float, float]:
    """The ends of `value_range`. Values that they would turn into garbage are refused."""
    is_by_type = rule in (None, "full")
    black, white = (0, deep.full) if is_by_type else rule
    values = deep.values
    if (is_by_type and deep.is_float) or (is_array and (black, white) == (0, 1)):
        # Resizing overshoots a little. Normalising moves far more values, and further.
        if np.mean((values < -0.3 * white) | (values > 1.5 * white)) > 0.01:
            raise ValueError(
                f"its values go from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}, where 0 "
                f"is black and {white:g} is white. If they are normalised, give them as they were "
                "before: the model normalises them. If not, the model needs their value_range"
            )
    elif rule == "full" and float(values.min()) + MIN_CONTRAST <= values.max() <= white / 16:
        raise ValueError(
            f"its values reach only {values.max():g} of {white:g}, so it would be black. "
            "Save it in 8 bits, or fit the model on such images, or with their value_range"
        )
    return black, white


def _has_measured_band(image: Image.Image, raw: RawImage) -> bool:
    """Whether a TIFF's fourth band is a measurement, such as infrared, that is tagged as alpha.

    True opacity is mostly clear or solid, unless it alone carries the picture.
    """
    if image.mode != "RGBA":
        return False
    if isinstance(raw, Path | bytes):
        is_tiff = start_of(raw).startswith(TIFF_STARTS)
    else:
        is_tiff = getattr(raw, "format", None) == "TIFF"
    if not is_tiff:
        return False
    bands = np.asarray(image)
    colour, alpha = bands[..., :3], bands[..., 3]
    is_partial = (alpha > 0) & (alpha < 255)
    return bool(is_partial.mean() > 0.5 and np.ptp(colour[is_partial], axis=0).max() > 0)


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    if image.mode in ("P", "PA") or (image.mode == "RGB" and image.has_transparency_data):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    transform = _srgb_transform(profile, image.mode)
    return transform.apply(image) if transform else image


@lru_cache(16)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    if mode not in ("RGB", "RGBA", "CMYK"):
        return None
    srgb, target = ImageCms.createProfile("sRGB"), "RGB" if mode == "CMYK" else mode
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, target)
    except ImageCms.PyCMSError:  # the pixels are sound, whatever is wrong with the profile
        return None


def _flatten(image: Image.Image, settings: Settings) -> tuple[Image.Image, str]:
    """The image on its background, in the model's channels, and that background's colour."""
    mode, is_auto = "L" if settings.channels == 1 else "RGB", settings.background == "auto"
    ground = "white" if is_auto else settings.background
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if is_auto and _is_lost_on_white(image, mode):
            ground = "black"
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    return image.convert(mode), ground


def _is_lost_on_white(image: Image.Image, mode: str) -> bool:
    """Whether an RGBA image is drawn in one pale ink, or is so nearly white as to be blank.

    A cut-out photo has shading, so it stays on white with the others, even if its subject is pale.
    """
    alpha = np.asarray(image.getchannel("A"))
    if alpha.min() == alpha.max():
        return False
    shade = np.atleast_3d(np.asarray(image.convert(mode))).min(2)
    if np.average(shade[alpha > 0], weights=alpha[alpha > 0]) < 128:
        return False
    # Soft edges and shadows are often darker than the ink, so only the most solid part counts.
    darkest, lightest = np.quantile(shade[alpha >= 0.95 * alpha.max()], [0.01, 0.99])
    return bool(darkest >= PALE and lightest - darkest <= MIN_CONTRAST)


def _make_square(image: Image.Image, settings: Settings, ground: str) -> Image.Image:
    side, resample = settings.side, Image.Resampling[settings.interpolation.upper()]
    if settings.square == "crop":
        return ImageOps.fit(image, (side, side), resample)
    if settings.square == "stretch":
        return image.resize((side, side), resample)
    width, height = (max(round(side * each / max(image.size)), 1) for each in image.size)
    padded = Image.new(image.mode, (side, side), ground)
    corner = (side - width) // 2, (side - height) // 2
    padded.paste(image.resize((width, height), resample), corner)
    return padded


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ORIENTATION, 1))
    except Exception:  # the pixels are sound, whatever is wrong with the tags
        return 1
