"""Reading DICOM scans. Exported models hold a copy of this module, so it imports nothing of fsl."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .opening import check_size

FIRST_GROUPS = (b"\2\0", b"\x08\0", b"\0\x08")
"""How a file with no preamble starts: with a tag of group 2 or 8, in either byte order."""
UID_ROOT = b"1.2.840.10008."


@dataclass(frozen=True)
class Scan:
    """The first frame of a DICOM file."""

    values: NDArray[Any]
    """[H,W] or [H,W,3]. With over 8 bits, they are in the scanner's units, such as Hounsfield's."""
    bits: int
    white_is_zero: bool = False
    is_picture: bool = False
    """Whether its values are colours for a screen, to which no value range applies."""


def is_dicom(start: bytes) -> bool:
    """Whether a file that begins with these bytes is DICOM, with or without its preamble."""
    return start[128:132] == b"DICM" or (start.startswith(FIRST_GROUPS) and UID_ROOT in start)


def dicom_size(file: Path | bytes) -> tuple[int, int]:
    """A scan's width and height, from its header."""
    header = _read_file(file, stop_before_pixels=True)
    return header.Columns, header.Rows


def read_dicom(content: bytes) -> Scan:
    """Decode the first frame of a DICOM file, given its content."""
    file = _read_file(content)
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    if "Rows" not in file:
        raise ValueError("it is a DICOM file with no image, such as a report or a plan")
    check_size(file.Columns, file.Rows)
    values, bits = _first_frame(file), file.get("BitsStored", file.BitsAllocated)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, file)
        return Scan(values, 8 * values.itemsize, is_picture=True)
    is_inverted = file.PhotometricInterpretation == "MONOCHROME1"
    if bits <= 8:
        return Scan(values, bits, is_inverted, is_picture=True)
    return Scan(apply_modality_lut(values, file), bits, is_inverted)


def _read_file(file: Path | bytes, stop_before_pixels: bool = False) -> Any:
    try:
        from pydicom import dcmread, uid
    except ImportError:
        raise ValueError("DICOM needs the `dicom` extra: pip install pydicom") from None
    source = io.BytesIO(file) if isinstance(file, bytes) else file
    found = dcmread(source, force=True, stop_before_pixels=stop_before_pixels)
    if not found.file_meta.get("TransferSyntaxUID"):
        is_implicit, is_little = found.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
        found.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return found


def _first_frame(file: Any) -> NDArray[Any]:
    from pydicom import uid
    from pydicom.pixels import pixel_array

    try:
        return pixel_array(file, index=0)
    except RuntimeError:  # pydicom alone has no codec for lossless or 12-bit JPEG, or for JPEG-LS
        syntax = file.file_meta.TransferSyntaxUID
        if syntax not in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes):
            raise
    _decompress_first_frame(file, is_jpeg_ls=syntax in uid.JPEGLSTransferSyntaxes)
    return pixel_array(file, index=0)


def _decompress_first_frame(file: Any, is_jpeg_ls: bool) -> None:
    """Leave `file` with one plain frame, so that pydicom still sees to its signs and colours."""
    import imagecodecs
    from pydicom import uid
    from pydicom.encaps import get_frame

    frame = get_frame(file.PixelData, 0, number_of_frames=int(file.get("NumberOfFrames") or 1))
    if is_jpeg_ls:
        values = imagecodecs.jpegls_decode(frame)
    else:
        unconverted = "RGB" if file.SamplesPerPixel == 3 else None
        values = imagecodecs.jpeg8_decode(frame, colorspace=unconverted, outcolorspace=unconverted)
    if values.shape[:2] != (file.Rows, file.Columns):
        raise ValueError("its compressed image doesn't have the size that its header gives")
    file.PixelData = values.astype(f"<u{file.BitsAllocated // 8}").tobytes()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    file.NumberOfFrames, file.PlanarConfiguration = 1, 0
    file.PhotometricInterpretation = file.PhotometricInterpretation.removesuffix("_422")
