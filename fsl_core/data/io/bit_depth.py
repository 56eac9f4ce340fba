"""Images with more than 8 bits a value, which Pillow clips, truncates or can't open.

Exported models hold a copy of this module, so it imports only the rest of the decoder.
"""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .dicom import Scan
from .opening import check_size, content_of

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
BITS, PHOTOMETRIC, ORIENTATION = 258, 262, 274
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2
JPEG2000_START = b"\xff\x4f\xff\x51"
"""Of the codestream. The first component's depth comes 42 bytes in."""
DARK = 16
"""Floats below this would be black if white were 255."""


@dataclass(frozen=True)
class Deep:
    """An image's values, before any are chosen as black and white."""

    values: NDArray[Any]
    """[H,W,1 or 3]"""
    full: float
    """The value of white, going by its type alone."""
    opacity: NDArray[Any] | None = None
    """[H,W] in [0, 1]."""
    white_is_zero: bool = False
    orientation: int = 1
    profile: bytes | None = None
    """Its ICC colour profile."""

    @classmethod
    def of(cls, array: NDArray[Any], bits: int = 16, **facts: Any) -> "Deep":
        """Wrap an array [H,W] or [H,W,C], where a second or fourth channel is opacity."""
        array = np.atleast_3d(array)
        full = _white_of_floats(array) if array.dtype.kind in "fb" else float(2**bits - 1)
        if array.shape[2] in (2, 4):
            return cls(array[..., :-1], full, array[..., -1] / full, **facts)
        return cls(array, full, **facts)

    @classmethod
    def of_scan(cls, scan: Scan) -> "Deep | Image.Image":
        """Wrap a DICOM frame. One that holds a screen's colours becomes a PIL image."""
        if scan.is_picture:
            picture = cls.of(scan.values, scan.bits, white_is_zero=scan.white_is_zero)
            return picture.to_image(0, picture.full)
        return cls(np.atleast_3d(scan.values), 2**scan.bits - 1, white_is_zero=scan.white_is_zero)

    @property
    def is_float(self) -> bool:
        """Whether the values are floats of a scale that had to be guessed."""
        return self.values.dtype.kind == "f" and self.full <= 255

    def to_image(self, black: float, white: float) -> Image.Image:
        """Make an 8-bit PIL image. Values beyond `black` and `white` are clipped."""
        pixels = self.values
        if pixels.dtype != np.uint8 or (black, white) != (0, 255) or self.white_is_zero:
            scaled = ((np.nan_to_num(pixels, nan=black) - black) / (white - black)).clip(0, 1)
            pixels = _to_bytes(1 - scaled if self.white_is_zero else scaled)
        if self.opacity is not None:
            pixels = np.dstack([pixels, _to_bytes(self.opacity.clip(0, 1))])
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.getexif()[ORIENTATION] = self.orientation
        image.info["icc_profile"] = self.profile
        return image


def deep_values(image: Image.Image, file: Path | bytes | None, jpeg2000: str) -> Deep | None:
    """Find all the bits of an image that Pillow has opened.

    Args:
        image: The opened image.
        file: Its file. Without one, only what Pillow itself holds in a deep mode is found.
        jpeg2000: As in `Preprocess`.

    Returns:
        The values, or None if they have 8 bits.
    """
    if file and image.format == "TIFF":
        bits = max(image.tag_v2.get(BITS, [1]))  # type: ignore[attr-defined]
        return read_tiff(content_of(file)) if is_plain_tiff(image) and bits > 8 else None
    if file and image.format == "PNG" and image.mode in ("RGB", "RGBA"):
        if ";16" not in str(image.tile[0].args):  # type: ignore[attr-defined]
            return None
        from imagecodecs import png_decode

        return Deep.of(png_decode(content_of(file)))
    if file and image.format == "JPEG2000" and jpeg2000 == "stored":
        return _read_jpeg2000(content_of(file))
    if not image.mode.startswith(("I", "F")):
        return None
    values, clear = np.asarray(image), image.info.get("transparency")
    return Deep(values[..., None], Deep.of(values).full, None if clear is None else values != clear)


def is_plain_tiff(image: Image.Image) -> bool:
    """Whether an opened image is a grey or RGB TIFF, which `read_tiff` can read."""
    tags = getattr(image, "tag_v2", {})
    return tags.get(PHOTOMETRIC) in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB)


def read_tiff(content: bytes) -> Deep:
    """Decode the first page of a TIFF file with tifffile, given its content."""
    from tifffile import TiffFile

    with TiffFile(io.BytesIO(content)) as file:
        if not file.pages:
            raise ValueError("it is a damaged TIFF file, with no page")
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength)
        colours = 3 if page.photometric == RGB or page.samplesperpixel == 3 else 1
        has_opacity = any(page.extrasamples[:1]) and page.samplesperpixel > colours
        if colours == 1 and page.samplesperpixel > 1 + has_opacity:
            raise ValueError(
                f"it has {page.samplesperpixel} bands, and it isn't clear which to use. "
                "Save one or three of them"
            )
        array = page.asarray()
        array = np.moveaxis(array, page.axes.index("S"), -1) if "S" in page.axes else array
        return Deep.of(
            np.atleast_3d(array)[..., : colours + has_opacity],
            min(page.bitspersample, 16),
            white_is_zero=page.photometric == WHITE_IS_ZERO,
            orientation=int(page.tags.valueof(ORIENTATION, 1)),
        )


def _read_jpeg2000(content: bytes) -> Deep | None:
    """Pillow would shift grey values up to 16 bits, and cut colour down to 8."""
    bits = (content[content.index(JPEG2000_START) + 42] & 0x7F) + 1
    if bits <= 8:
        return None
    from imagecodecs import jpeg2k_decode

    return Deep.of(jpeg2k_decode(content), bits)


def _white_of_floats(array: NDArray[Any]) -> float:
    """1 or 255. Resizing takes some values a little over 1, but not to whole numbers."""
    values = np.nan_to_num(array)
    if (top := values.max()) <= 1:
        return 1.0
    return 1.0 if top < DARK and (values % 1).any() else 255.0


def _to_bytes(unit: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray((255 * unit).round(), np.uint8)
