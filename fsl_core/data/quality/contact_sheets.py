"""Pictures of an audit: a contact sheet of the classes, and the duplicates side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fsl_core.data.images import Images
from fsl_core.data.io.pixels import Pixels
from fsl_core.data.quality.audit import Audit, Duplicate
from fsl_core.data.split import Indices

WIDTH, SIDE, GAP, LINE = 1330, 64, 8, 18
IMAGES_A_CLASS = 5
MAX_CLASSES, MAX_HELD_OUT_CLASSES, MAX_DUPLICATES = 24, 8, 48

Tile = tuple[str, Sequence[Pixels]]
"""A caption over a row of images."""


def contact_sheet(data: Mapping[str, Images]) -> Image.Image:
    """Evenly spaced images of evenly spaced classes, as the backbone's input is cut from them."""
    sections = {}
    for name, images in data.items():
        most = MAX_HELD_OUT_CLASSES if name.startswith("seen_") else MAX_CLASSES
        tiles = []
        for label in _spaced(np.arange(len(images.classes)), most):
            members = np.flatnonzero(images.labels == label)
            pixels = images.read(_spaced(members, IMAGES_A_CLASS))
            tiles.append((f"{images.classes[label]} ({len(members)})", list(pixels)))
        sections[f"{name}: {len(tiles)} of {len(images.classes)} classes"] = tiles
    return _sheet(sections, IMAGES_A_CLASS)


def duplicates_sheet(audit: Audit) -> Image.Image:
    def tile(duplicate: Duplicate) -> Tile:
        pair = duplicate.images[0], duplicate.images[-1]
        similarity = f" {duplicate.similarity:.2f}" if duplicate.similarity else ""
        return f"{pair[0].split}, {pair[1].split}{similarity}", [*map(audit.pixels, pair)]

    sections = {}
    for kind, found in (("exact", audit.exact), ("near", audit.near)):
        tiles = [*map(tile, found[:MAX_DUPLICATES])]
        sections[f"{kind} duplicates: {len(tiles)} of {len(found)}"] = tiles
    return _sheet(sections, 2)


def _spaced(items: Indices, most: int) -> Indices:
    return np.asarray(items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)])


def _sheet(sections: Mapping[str, Sequence[Tile]], images_a_tile: int) -> Image.Image:
    tile_width, tile_height = images_a_tile * SIDE + GAP, LINE + SIDE + GAP
    columns = (WIDTH - GAP) // tile_width
    heights = [2 * LINE + -(-len(tiles) // columns) * tile_height for tiles in sections.values()]
    sheet, top = Image.new("RGB", (WIDTH, sum(heights) + GAP), "white"), GAP
    draw, heading, caption = ImageDraw.Draw(sheet), _font("-Bold", 16), _font("", 10)
    for (title, tiles), height in zip(sections.items(), heights, strict=True):
        draw.text((GAP, top), title, "black", heading)
        for index, (text, images) in enumerate(tiles):
            row, column = divmod(index, columns)
            x, y = GAP + column * tile_width, top + LINE + GAP + row * tile_height
            text = " ".join(text.split())
            while caption.getlength(text) > tile_width - GAP:
                text = f"…{text[2:]}"
            draw.text((x, y + 2), text, "black", caption)
            for place, pixels in enumerate(images):
                image = Image.fromarray(pixels.squeeze()).resize((SIDE - 1, SIDE - 1))
                sheet.paste(image, (x + place * SIDE, y + LINE))
        top += height
    return sheet


def _font(style: str, size: int) -> ImageFont.FreeTypeFont:
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    return ImageFont.truetype(folder / f"DejaVuSans{style}.ttf", size)
