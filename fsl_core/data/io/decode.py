"""Decoding an image, with a message for the user if it can't be read."""

from pathlib import Path

from PIL import Image

from fsl_core.data.io.file_errors import impostor
from fsl_core.data.io.opening import RawImage
from fsl_core.data.io.pixels import Pixels, to_picture, to_pixels
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError


def decode(raw: RawImage, preprocess: Preprocess, name: str) -> Pixels:
    """Decode one image as a model's preprocessing says.

    Args:
        raw: A file, its content, a PIL image or an array.
        preprocess: The size, and how the image is read.
        name: What a message calls the image.

    Returns:
        Upright uint8 pixels [side,side,C].

    Raises:
        UserError: If the image can't be read.
    """
    try:
        return to_pixels(raw, preprocess)
    except ValueError as error:
        cause = (isinstance(raw, Path) and impostor(raw)) or error
        raise UserError(f"can't read the image {name}: {cause}") from error


def make_thumbnail(raw: RawImage, preprocess: Preprocess, side: int) -> Image.Image:
    """Decode an image for people to see: whole, upright, in colour, and within `side` pixels.

    Raises:
        ValueError: With the cause, if the image can't be read.
    """
    # A JPEG is read at no less than twice the stored size.
    picture, _ = to_picture(raw, preprocess.changed(stored_size=side // 2, channels=3))
    picture.thumbnail((side, side))
    return picture
