"""Storing full-size images large enough that a random crop needn't be enlarged."""

import itertools
import math
import statistics

from fsl_core.data.io.pixels import dimensions
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.split import Split

SAMPLED_IMAGES = 32
MAX_ENLARGEMENT = 2
"""Of the stored side, which makes a store four times as large."""


def with_room_for_crops(preprocess: Preprocess, min_area: float, train: Split) -> Preprocess:
    """`preprocess` with a `stored_size` at which a crop of `min_area` still has `size` pixels.

    It is never more than the images have, and one that the recipe gives is kept.
    """
    if preprocess.stored_size or min_area == 1:
        return preprocess
    sample = itertools.islice(train.source.raw(), SAMPLED_IMAGES)
    available = statistics.median_low(min(dimensions(raw)) for raw in sample)
    wanted = math.ceil(preprocess.size * min(min_area**-0.5, MAX_ENLARGEMENT))
    side = min(wanted, available)
    return preprocess.changed(stored_size=side) if side > preprocess.side else preprocess
