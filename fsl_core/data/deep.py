"""Images with more than 8 bits a value, which Pillow clips, truncates or can't open."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
BITS, PHOTOMETRIC, ORIENTATION = 258, 262, 274
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2


@dataclass(frozen=True)
class Deep:
    values: NDArray[Any]
    """[H,W,1 or 3]"""
    full: float
    """The value of white, going by its type alone."""
    opacity: NDArray[Any] | None = None
    """[H,W] in [0, 1]."""
    white_is_zero: bool = False
    orientation: int = 1

    @classmethod
    def of(cls, array: NDArray[Any], bits: int = 16, **facts: Any) -> "Deep":
        """From [H,W] or [H,W,C], where a second or fourth channel is opacity."""
        array, full = np.atleast_3d(array), float(2**bits - 1)
        if array.dtype.kind in "fb":
            full = 1.0 if np.nan_to_num(array).max() <= 1 else 255.0
        if array.shape[2] in (2, 4):
            return cls(array[..., :-1], full, array[..., -1] / full, **facts)
        return cls(array, full, **facts)

    def eight_bit(self, black: float, white: float) -> Image.Image:
        scaled = ((np.nan_to_num(self.values, nan=black) - black) / (white - black)).clip(0, 1)
        scaled = 1 - scaled if self.white_is_zero else scaled
        if self.opacity is not None:
            scaled = np.dstack([scaled, self.opacity.clip(0, 1)])
        pixels = (255 * scaled).round().astype(np.uint8)
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.getexif()[ORIENTATION] = self.orientation
        return image


def grey_values(image: Image.Image) -> Deep | None:
    """Of an image that Pillow holds in a deep mode."""
    if not image.mode.startswith(("I", "F")):
        return None
    values, clear = np.asarray(image), image.info.get("transparency")
    full = Deep.of(values).full
    return Deep(values[..., None], full, None if clear is None else values != clear)


def deep_values(image: Image.Image, file: Any) -> Deep | None:
    """Of a `file` that Pillow opened as `image`, or None if it has 8 bits."""
    if isinstance(file, Path | bytes) and image.format == "TIFF":
        tags = image.tag_v2  # type: ignore[attr-defined]
        is_plain = tags.get(PHOTOMETRIC) in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB)
        return _tiff(_content(file), np.inf) if is_plain and max(tags.get(BITS, [1])) > 8 else None
    if isinstance(file, Path | bytes) and image.format == "PNG" and image.mode in ("RGB", "RGBA"):
        if ";16" not in str(image.tile[0].args):  # type: ignore[attr-defined]
            return None
        from imagecodecs import png_decode

        return Deep.of(png_decode(_content(file)))
    return grey_values(image)


def other_values(file: Path | bytes, most_pixels: int) -> Deep | Image.Image | None:
    """Of a file that Pillow can't open: a rarer TIFF, or DICOM. None if it is neither."""
    content = _content(file)
    if content.startswith(TIFF_STARTS):
        return _tiff(content, most_pixels)
    return _dicom(content, most_pixels) if is_dicom(content) else None


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def _content(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _tiff(content: bytes, most_pixels: float) -> Deep:
    from tifffile import TiffFile

    with TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        if page.imagewidth * page.imagelength > most_pixels:
            raise Image.DecompressionBombError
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


def _dicom(content: bytes, most_pixels: int) -> Deep | Image.Image:
    try:
        from pydicom import dcmread
        from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array
    except ImportError:
        raise ValueError("DICOM needs the `dicom` extra: pip install pydicom") from None
    file = dcmread(io.BytesIO(content))
    if file.Rows * file.Columns > most_pixels:
        raise Image.DecompressionBombError
    values, bits = pixel_array(file, index=0), file.BitsStored
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, file)
        return Deep.of(values, 8 * values.itemsize).eight_bit(0, np.iinfo(values.dtype).max)
    inverted = file.PhotometricInterpretation == "MONOCHROME1"
    if bits <= 8:
        return Deep.of(values, bits, white_is_zero=inverted).eight_bit(0, 2**bits - 1)
    measured = np.atleast_3d(apply_modality_lut(values, file))
    return Deep(measured, 2**bits - 1, white_is_zero=inverted)
