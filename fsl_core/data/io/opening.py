"""Opening image files with Pillow, under our limits and without changing its own.

Exported models hold a copy of this module, so it imports nothing of fsl.
"""

import contextlib
import io
import re
import struct
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

RawImage = Path | bytes | Image.Image | np.ndarray
"""A file, a file's content, an opened image, or values [H,W] or [H,W,C]."""

MOST_PIXELS = 250_000_000
"""Above the 200 megapixels of the largest phone cameras, which Pillow's own limit refuses."""
JPEG_END, PNG_START = b"\xff\xd9", b"\x89PNG\r\n\x1a\n"
HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
XMP_START = b"XML:com.adobe.xmp\0"


def open_image(raw: RawImage) -> Image.Image:
    """Read an image's header, as `Image.open` does, but leave its size to `check_size`.

    Pillow's limit is one setting for the whole process, and belongs to the program that uses fsl.
    """
    if isinstance(raw, Image.Image):
        return raw
    if isinstance(raw, np.ndarray):
        return Image.fromarray(raw[..., 0] if raw.shape[2:] == (1,) else raw)
    # With no start, `content_of` raises the cause, such as that the file is missing.
    start, formats = (start_of(raw) or content_of(raw))[:16], _list_formats()
    for name in formats:
        reader, accepts = Image.OPEN[name]
        with contextlib.suppress(SyntaxError, IndexError, TypeError, struct.error):
            # A format whose codec is missing answers with a text.
            if accepts is None or ((answer := accepts(start)) and not isinstance(answer, str)):
                return reader(io.BytesIO(raw) if isinstance(raw, bytes) else raw, "")  # type: ignore[arg-type]
    if start[4:].startswith(HEIC_BRANDS) and "HEIF" not in formats:
        raise ValueError("HEIC needs the `heic` extra: pip install pillow-heif")
    raise UnidentifiedImageError


def check_size(width: int, height: int) -> None:
    """Refuse an image whose header promises more than `MOST_PIXELS`."""
    if width * height > MOST_PIXELS:
        raise ValueError(f"it has over {MOST_PIXELS // 10**6} million pixels. Scale it down")


def load_image(image: Image.Image, file: Path | bytes, min_side: int) -> Image.Image:
    """Read the pixels of `image`, which is `file` opened. A JPEG may shrink down to `min_side`."""
    image.draft(None, (min_side, min_side))  # JPEG can skip detail that resizing drops
    try:
        image.load()
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
        # If only the end marker is missing, then it doesn't matter what comes before a new one.
        content = content_of(file)
        first, second = (open_image(content + each * 64 + JPEG_END) for each in (b"\x55", b"\xa3"))
        if content.endswith(JPEG_END) or first.tobytes() != second.tobytes():
            raise
        return load_image(open_image(content + JPEG_END), content + JPEG_END, min_side)
    return image


def without_long_metadata(file: Path | bytes) -> bytes | None:
    """A PNG without the text and the oversized profile that Pillow refuses. None if it is no PNG.

    Of its XMP, which editors fill with megabytes of history, only the orientation is kept.
    """
    if not (content := content_of(file)).startswith(PNG_START):
        return None
    kept, at = io.BytesIO(), len(PNG_START)
    kept.write(PNG_START)
    while at < len(content):
        end = at + 12 + int.from_bytes(content[at : at + 4], "big")
        kind, data = content[at + 4 : at + 8], content[at + 8 : end - 4]
        if kind == b"iTXt" and data.startswith(XMP_START):
            text = data[len(XMP_START) + 2 :].split(b"\0", 2)[-1]
            if data[len(XMP_START) :].startswith(b"\1"):
                text = _inflate(text, PngImagePlugin.MAX_TEXT_MEMORY)
            if turn := re.search(rb'tiff:Orientation(="|>)\d', text):
                PngImagePlugin.putchunk(kept, kind, XMP_START + bytes(4) + turn[0])
        elif kind == b"iCCP":
            limit = PngImagePlugin.MAX_TEXT_CHUNK
            if len(_inflate(data.partition(b"\0")[2][1:], limit)) < limit:
                kept.write(content[at:end])
        elif kind not in (b"tEXt", b"zTXt", b"iTXt"):
            kept.write(content[at:end])
        at = end
    return kept.getvalue()


def content_of(file: Path | bytes) -> bytes:
    """All the bytes of a file."""
    return file if isinstance(file, bytes) else file.read_bytes()


def start_of(file: Path | bytes) -> bytes:
    """Enough of a file's first bytes to tell its format. There are none if it can't be read."""
    if isinstance(file, bytes):
        return file[:1024]
    with contextlib.suppress(OSError):
        if file.is_file():  # opening a pipe would wait for ever
            with file.open("rb") as opened:
                return opened.read(1024)
    return b""


def _inflate(data: bytes, limit: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, limit)
    except zlib.error:
        return b""


@cache
def _load_formats() -> None:
    Image.preinit()  # the commonest formats come first
    Image.init()
    with contextlib.suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()


def _list_formats() -> list[str]:
    _load_formats()
    return list(Image.ID)
