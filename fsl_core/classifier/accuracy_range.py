"""The accuracy to expect on new photos, and a range for it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

BURSTY = (0.15, 0.3)
"""The share of photos that join an earlier one's burst. Up to the first, they are look-alikes such
as new photos will have too. From the second, only folds that keep bursts together count."""
DECISIVE_WEIGHT = 0.5
"""Above this `burst_weight`, whatever needs one kind of fold keeps bursts together."""
WIDE_GAP = 5
Z = 1.96


def wilson(percent: float, count: float) -> tuple[float, float]:
    """The 95% interval of an accuracy on `count` independent images."""
    share, weight = percent / 100, Z**2 / count
    centre, half = share + weight / 2, Z * np.sqrt((share * (1 - share) + weight / 4) / count)
    low, high = (100 * float(centre + sign * half) / (1 + weight) for sign in (-1, 1))
    return max(min(low, percent), 0), min(max(high, percent), 100)


def burst_weight(copies: int, bursts: int) -> float:
    """From 0 to 1, given how many groups there are of each kind."""
    return float(np.interp(1 - bursts / copies, BURSTY, (0, 1)))


@dataclass(frozen=True)
class Estimate:
    """An accuracy to expect and its range, in percent, with what they were measured on."""

    accuracy: float
    range: tuple[float, float]
    basis: str
    warning: str = ""

    @classmethod
    def from_folds(cls, random: float, grouped: float, weight: float, bursts: int) -> Self:
        """The range allows for sampling, and for half of the gap between the two kinds of fold."""
        accuracy, gap = random + weight * (grouped - random), abs(random - grouped)
        low, high = wilson(accuracy, bursts)
        warning = ""
        if random - grouped > WIDE_GAP and (weight > 0 or grouped < low):
            warning = (
                f"Random folds give {random:.1f}%, but folds that keep near neighbours together "
                f"give {grouped:.1f}%. Many photos seem to come in bursts, so the forecast is "
                "rough. Photos from another day, given as --val, would settle it."
            )
        basis = "folds that keep near neighbours together" if weight else "folds of the photos"
        ends = max(low - gap / 2, 0), min(high + gap / 2, 100)
        return cls(accuracy, ends, basis, warning)
