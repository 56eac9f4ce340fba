"""The recall to expect of a model on new photos, from photos that were held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fsl_core.components.options import Options
from fsl_core.data.split import Indices

SELDOM = 50
"""The recall, in percent, below which a class is said to be seldom recognised."""
LEARNING_RATE, LONE_LEARNING_RATE = 2.0, 1.5
"""The log-odds of recall rise by so much for each fall of 1 in 1/√size: for a class that was tested
with a fold missing, and from the other classes to one that couldn't be tested."""
PRIOR_GROUPS = 2
"""When a class's recall is extrapolated, that of all classes counts as so many of its groups."""
LUCKY_GROUPS = 6
"""With so many groups, a class's answers and their probabilities count the same in the mean."""
FOLD_WORTH = 0.5
"""What a held-out group counts for in the range: folds share their training photos, and so err
together."""
Z = 1.96


@dataclass(frozen=True)
class Trials:
    """R photos, each scored by a head that was fitted without its group."""

    rows: Indices
    """Their places in the data."""
    classes: Indices
    """[R,K]: each one's own class, and then its strongest rivals."""
    scores: np.ndarray
    """[R,K], which is -inf where a head had fewer classes."""
    mates: Indices
    """[R]: how many of these photos its group has in its class."""
    sizes: np.ndarray
    """[R]: the size that its own class had in that head."""

    @property
    def labels(self) -> Indices:
        return self.classes[:, 0]

    def where(self, mask: np.ndarray) -> Self:
        return type(self)(*(column[mask] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


class ClassForecast(Options):
    """What to expect of one class, in percent."""

    images: int
    """Its training photos. A class that has only its name has no forecast."""
    tested: int = 0
    """Its photos that were held out. With none, its recall goes by the other classes'."""
    recall: float | None = None
    range: tuple[float, float] = (0, 100)
    is_rough: bool = False
    """Most of its photos were guessed to be one burst. It may just be a class that varies little,
    and then its recall is far too low."""


class Forecast(Options):
    """What to expect of a model on new photos, in percent."""

    classes: dict[str, ClassForecast]
    mean_recall: float | None = None
    """Over the classes that have photos, however many. None if no photo could be held out."""
    range: tuple[float, float] = (0, 100)
    basis: str = "no held-out photo"
    """What it was measured on."""
    caveat: str = ""
    """What its user must be told, if anything."""

    @property
    def unphotographed(self) -> list[str]:
        """The classes that have only their names, and so no forecast."""
        return [name for name, each in self.classes.items() if not each.images]

    @property
    def seldom(self) -> list[str]:
        """The classes whose held-out photos were seldom or never recognised, the worst first."""
        sure = {n: each for n, each in self.classes.items() if each.tested and not each.is_rough}
        return list_seldom({name: each.recall for name, each in sure.items()})


def list_seldom(recalls: Mapping[str, float | None]) -> list[str]:
    """List the classes whose recall is below `SELDOM`, the worst first."""
    low = {name: each for name, each in recalls.items() if each is not None and each < SELDOM}
    return sorted(low, key=low.__getitem__)


def wilson(percent: float, count: float) -> tuple[float, float]:
    """Compute the 95% interval of an accuracy on `count` independent images."""
    share, weight = percent / 100, Z**2 / count
    centre, half = share + weight / 2, Z * np.sqrt((share * (1 - share) + weight / 4) / count)
    low, high = (100 * float(centre + sign * half) / (1 + weight) for sign in (-1, 1))
    return max(min(low, percent), 0), min(max(high, percent), 100)


def count_for_mean(counts: np.ndarray) -> float:
    """Count the images that make one accuracy as sure as a mean over classes of `counts` is."""
    return float(len(counts) ** 2 / (1 / counts).sum())


def make_forecast(
    trials: Trials,
    right: np.ndarray,
    chances: np.ndarray,
    images: dict[str, int],
    sizes: np.ndarray,
    basis: str,
) -> Forecast:
    """Forecast each class's recall, and their mean.

    Args:
        trials: The held-out photos.
        right: [R]: whether each was recognised.
        chances: [R]: the probability of that, which steadies the mean where photos are few.
        images: Each class's number of training photos.
        sizes: [C]: the classes' sizes in the model. In a fold, a small class was much smaller.
        basis: What the trials are of.

    Returns:
        The forecast. Its ranges count a group of photos as one.
    """
    from scipy.special import expit, logit

    def total(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(trials.labels, values, len(sizes))

    tested, groups = total(), total(1 / trials.mates)
    has_photos, sizes = sizes > 0, np.where(sizes > 0, sizes, 1)
    is_tested = tested > 0
    recall, noise = (total(each) / tested.clip(1) for each in (right, trials.sizes**-0.5))
    overall = (recall[is_tested].mean() * groups.sum() + 0.5) / (groups.sum() + 1)
    steady = (recall * groups + overall * PRIOR_GROUPS) / (groups + PRIOR_GROUPS)
    gain = expit(logit(steady) + LEARNING_RATE * (noise - sizes**-0.5)) - steady
    borrowed = expit(logit(overall) + LONE_LEARNING_RATE * (noise[is_tested].mean() - sizes**-0.5))
    expected = 100 * np.where(is_tested, recall + gain, borrowed).clip(0, 1)

    classes = {
        name: ClassForecast(images=count, tested=held, recall=each, range=wilson(each, max(n, 1)))
        if count
        else ClassForecast(images=0)
        for (name, count), held, each, n in zip(
            images.items(), tested.tolist(), expected.tolist(), groups.tolist(), strict=True
        )
    }
    luck = total(right - chances) / tested.clip(1) * LUCKY_GROUPS / (groups + LUCKY_GROUPS)
    mean = float(np.clip((expected - 100 * luck)[has_photos].mean(), 0, 100))
    count = FOLD_WORTH * min(count_for_mean(groups[has_photos].clip(1)), groups.sum())
    return Forecast(classes=classes, mean_recall=mean, range=wilson(mean, count), basis=basis)
