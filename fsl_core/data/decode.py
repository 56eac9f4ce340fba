"""One image, in whatever form it comes, to square uint8 pixels."""

import contextlib
import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fsl_core.data.damage import impostor
from fsl_core.data.deep import ORIENTATION, Deep, deep_values, grey_values, other_values
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError

with contextlib.suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()

Pixels = NDArray[np.uint8]
RawImage = Path | bytes | Image.Image | np.ndarray
"""A file, a file's content, an opened image, or values [H,W] or [H,W,C]."""

HEIC_SUFFIXES = {".heic", ".heif"}
MOST_PIXELS = 250_000_000
"""Above the 200 megapixels of the largest phone cameras, which Pillow's own limit refuses."""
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
JPEG_END = b"\xff\xd9"

Image.MAX_IMAGE_PIXELS = MOST_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `decode` refuses instead


def decode(raw: RawImage, preprocess: Preprocess, name: str) -> Pixels:
    """Upright pixels [side,side,C]. An unreadable image raises a `UserError` that gives `name`."""
    side, rule = preprocess.side, preprocess.value_range
    if is_ready(raw, preprocess):
        return np.array(raw)
    try:
        image = read(raw, 2 * side, all_bits=rule is not None)
        if isinstance(image, Deep):
            image = image.eight_bit(*((0, image.full) if rule in (None, "full") else rule))
        image = image.transpose(TURNS[turn]) if (turn := _orientation(image)) in TURNS else image
        if image.has_transparency_data:
            ground = Image.new("RGBA", image.size, preprocess.background)
            image = Image.alpha_composite(ground, image.convert("RGBA"))
        image = image.convert("L" if preprocess.channels == 1 else "RGB")
    except Exception as error:  # Pillow's decoders raise many kinds
        raise UserError(f"can't read the image {name}: {_cause(raw, error)}") from error
    resample = Image.Resampling[preprocess.interpolation.upper()]
    if preprocess.square == "crop":
        image = ImageOps.fit(image, (side, side), resample)
    elif preprocess.square == "pad":
        width, height = (max(round(side * each / max(image.size)), 1) for each in image.size)
        fitted = image.resize((width, height), resample)
        image = Image.new(image.mode, (side, side), preprocess.background)
        image.paste(fitted, ((side - width) // 2, (side - height) // 2))
    else:
        image = image.resize((side, side), resample)
    return np.array(image).reshape(side, side, preprocess.channels)


def read(raw: RawImage, least_side: int, all_bits: bool = True) -> Image.Image | Deep:
    """The first page. Without `all_bits`, what Pillow can open is taken as Pillow gives it."""
    if isinstance(raw, np.ndarray) and raw.dtype != np.uint8:
        return Deep.of(raw, 16 if raw.itemsize == 2 else 8)
    try:
        opened = _open(raw)
    except UnidentifiedImageError:
        assert isinstance(raw, Path | bytes)
        if (other := other_values(raw, MOST_PIXELS)) is None:
            raise
        return other
    with opened if opened is not raw else contextlib.nullcontext():
        if opened.width * opened.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        deep = deep_values(opened, raw) if all_bits else grey_values(opened)
        if deep is None:
            image = opened if opened is raw else _loaded(opened, raw, least_side)
            _orientation(image)  # while its file is open
            return image
        return deep if opened.format == "TIFF" else replace(deep, orientation=_orientation(opened))


def is_ready(raw: RawImage, preprocess: Preprocess) -> bool:
    """Whether decoding would leave `raw` as it is."""
    shape = (preprocess.side, preprocess.side, preprocess.channels)
    return isinstance(raw, np.ndarray) and raw.dtype == np.uint8 and raw.shape == shape


def dimensions(raw: RawImage) -> tuple[int, int]:
    """From the header alone. They are 0 for an unreadable image, which `decode` will report."""
    if isinstance(raw, Image.Image | np.ndarray):
        return raw.size if isinstance(raw, Image.Image) else (raw.shape[1], raw.shape[0])
    try:
        with _open(raw) as image:
            return image.size
    except Exception:
        return 0, 0


def _open(raw: RawImage) -> Image.Image:
    if isinstance(raw, Image.Image):
        return raw
    if isinstance(raw, np.ndarray):
        return Image.fromarray(raw[..., 0] if raw.shape[2:] == (1,) else raw)
    return Image.open(io.BytesIO(raw) if isinstance(raw, bytes) else raw)


def _loaded(image: Image.Image, raw: RawImage, least_side: int) -> Image.Image:
    image.draft(None, (least_side, least_side))  # JPEG can skip detail that resizing drops
    try:
        image.load()
    except OSError:
        if image.format not in ("JPEG", "MPO") or not isinstance(raw, Path | bytes):
            raise
        # If only the end marker is missing, then it doesn't matter what comes before a new one.
        content = raw if isinstance(raw, bytes) else raw.read_bytes()
        first, second = (_open(content + filler * 64 + JPEG_END) for filler in (b"\x55", b"\xa3"))
        if content.endswith(JPEG_END) or first.tobytes() != second.tobytes():
            raise
        return _loaded(_open(content + JPEG_END), image, least_side)
    return image


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ORIENTATION, 1))
    except Exception:  # the pixels are sound, whatever is wrong with the tags
        return 1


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
