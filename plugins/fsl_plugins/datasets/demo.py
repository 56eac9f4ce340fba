"""A demo data set that needs no download: distorted characters in matplotlib's fonts."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fsl_core import Dataset, ImageSource, Split, Splits, digest
from fsl_core.data import Pixels

CHARACTERS = (
    "ABCDEFGHJKLMNPQRSTUVWXYZabdefghijkmnqrty2345679&@?#%£¥§"
    "ΓΔΘΛΞΠΣΦΨΩαβγδεζθλμξπστφψωБДЖИЛЦЧШЪЫЭЮЯЂЉÞßæðŋ"
)
"""Twins such as Latin and Greek A are left out, so no shape is both seen and unseen."""
FONTS = (
    *(f"DejaVuSans{style}" for style in ("", "-Bold", "-Oblique", "Mono", "Mono-BoldOblique")),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic", "BolIta")),
)
IMAGES_PER_CLASS, VAL_CLASSES, TEST_CLASSES = 60, 16, 20
CANVAS = 56


class Glyphs(ImageSource):
    """`IMAGES_PER_CLASS` drawings of each character, the same every time."""

    def __init__(self, characters: str) -> None:
        self.characters = [c for c in characters for _ in range(IMAGES_PER_CLASS)]

    def __len__(self) -> int:
        return len(self.characters)

    def key(self) -> str:
        return digest(self.characters, Path(__file__).read_bytes(), version("matplotlib"))

    def name(self, row: int) -> str:
        return f"{self.characters[row]} #{row % IMAGES_PER_CLASS}"

    def raw(self) -> Iterator[Pixels]:
        for row, character in enumerate(self.characters):
            yield _distorted(
                character, np.random.default_rng([ord(character), row % IMAGES_PER_CLASS])
            )


class Demo(Dataset):
    """A demo, not a benchmark: 101 distorted characters, 60 images each. Needs no download."""

    name = "demo"
    caveat = "This is the demo data set of drawn characters, not a benchmark."

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        return {"preprocess": {"size": 28, "channels": 1, "mean": [0.2], "std": [0.3]}}

    def read(self) -> Splits:
        order = "".join(sorted(CHARACTERS, key=digest))
        unseen = VAL_CLASSES + TEST_CLASSES
        parts = (order[unseen:], order[:VAL_CLASSES], order[VAL_CLASSES:unseen])
        train, val, test = (Split.of(s, s.characters, "the demo data") for s in map(Glyphs, parts))
        return Splits(train, val, test)


@cache
def _glyph(character: str, font: str) -> Image.Image:
    import matplotlib

    face = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf"), 40)
    left, top, right, bottom = face.getbbox(character)
    image = Image.new("L", (CANVAS, CANVAS))
    corner = ((CANVAS - left - right) / 2, (CANVAS - top - bottom) / 2)
    ImageDraw.Draw(image).text(corner, character, 255, face)
    return image


def _distorted(character: str, random: np.random.Generator) -> Pixels:
    angle, middle = random.uniform(-0.45, 0.45), np.full(2, CANVAS / 2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ (0.9 * np.eye(2) + random.uniform(-0.2, 0.2, (2, 2)))
    offset = middle - linear @ middle + random.uniform(-5, 5, 2)
    image = _glyph(character, FONTS[random.integers(len(FONTS))]).transform(
        (CANVAS, CANVAS),
        Image.Transform.AFFINE,
        np.column_stack([linear, offset]).ravel().tolist(),
        Image.Resampling.BILINEAR,
    )
    for ink in (0, 200, 200):
        ImageDraw.Draw(image).line(random.uniform(0, CANVAS, 4).tolist(), ink, width=2)
    pixels = np.asarray(image) * random.uniform(0.6, 1) + random.normal(20, 30, (CANVAS, CANVAS))
    return np.asarray(pixels.clip(0, 255), np.uint8)
