"""A look at a sample of a user's images, for how to store them and what that would spoil."""

import contextlib
import itertools
import math
import statistics
from pathlib import Path

import numpy as np

from fsl_core.data.io.bit_depth import Deep
from fsl_core.data.io.opening import RawImage
from fsl_core.data.io.pixels import MIN_CONTRAST, Pixels, dimensions, read
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.split import Split
from fsl_core.errors import counted

SAMPLED, OUTLYING = 100, 0.001
USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
OBLONG, OBLONG_SHARE = 1.9, 0.1
"""A centre crop loses nearly half of an image with that ratio of sides."""
LEADING_IMAGES, MAX_ENLARGEMENT = 32, 2
"""So many images decide the stored side, which may double: a store is then four times as large."""


def with_room_for_crops(preprocess: Preprocess, min_area: float, train: Split) -> Preprocess:
    """`preprocess` with a `stored_size` at which a crop of `min_area` still has `size` pixels.

    It is never more than the images have, and one that the recipe gives is kept.
    """
    if preprocess.stored_size or min_area == 1:
        return preprocess
    sample = itertools.islice(train.source.raw(), LEADING_IMAGES)
    available = statistics.median_low(min(dimensions(raw)) for raw in sample)
    wanted = math.ceil(preprocess.size * min(min_area**-0.5, MAX_ENLARGEMENT))
    side = min(wanted, available)
    return preprocess.changed(stored_size=side) if side > preprocess.side else preprocess


def value_range(train: Split, jpeg2000: str = "stored") -> tuple[float, float] | None:
    """The values that are to be black and white, if any sampled image has more than 8 bits.

    It is a usual range where the images fill half of one, and else their own, less hot pixels.
    """
    ends = []
    settings = Preprocess.model_validate({"value_range": "full", "jpeg2000": jpeg2000})
    for raw in _sample(train):
        if isinstance(raw, Path) and raw.suffix.lower() in (".jpg", ".jpeg"):
            continue
        with contextlib.suppress(Exception):  # decoding will say what is wrong with it
            if isinstance(deep := read(raw, settings), Deep):
                shown = np.isfinite(deep.values)
                shown &= True if deep.opacity is None else deep.opacity[..., None] > 0
                ends.append(np.quantile(deep.values[shown].astype(float), [OUTLYING, 1 - OUTLYING]))
    if not ends:
        return None
    low, high = float(np.min(ends)), float(np.max(ends))
    above = [white for white in USUAL_WHITES if low >= 0 and high <= white]
    if above and (low == high or 2 * (high - low) >= above[0]):
        return 0.0, float(above[0])
    return low, high if high > low else low + 1


def crop_warnings(images: Split, preprocess: Preprocess, setting: str) -> list[str]:
    """Warn if a crop was chosen for oblong images. `setting` is how the user chooses `square`."""
    sizes = [dimensions(raw) for raw in _sample(images)] if preprocess.square == "crop" else []
    oblong = [size for size in sizes if max(size) > OBLONG * min(size)]
    if len(oblong) <= OBLONG_SHARE * len(sizes):
        return []
    return [
        f"About {len(oblong) / len(sizes):.0%} of the images are oblong, such as "
        f"{oblong[0][0]}×{oblong[0][1]}, and the crop keeps only their central square. "
        f"{setting}pad or {setting}stretch keeps all of each."
    ]


def is_blank(pixels: Pixels) -> np.ndarray:
    """[n,side,side,C] → [n]: whether each has next to no contrast."""
    step = max(pixels.shape[1] // 32, 1)
    planes = np.ascontiguousarray(np.moveaxis(pixels[:, ::step, ::step], 3, 1))
    blank = np.asarray(np.ptp(planes, (2, 3)).max(1) < MIN_CONTRAST)
    blank[blank] = np.ptp(pixels[blank], (1, 2)).max(1) < MIN_CONTRAST  # thin lines were skipped
    return blank


def blank_warnings(names: list[str], background: str, values: str) -> list[str]:
    """`background` and `values` are what the user's two settings are called."""
    if not names:
        return []
    return [
        f"After decoding there is next to nothing to see in {counted(len(names), 'image')}, such "
        f"as {names[0]}. If there are more than 8 bits a value, set {values}. If shapes have the "
        f"colour that is put behind transparency, set {background}."
    ]


def _sample(images: Split) -> list[RawImage]:
    rows = np.random.default_rng(0).permutation(images.rows)[:SAMPLED]
    return images.source.sample(rows.tolist())
