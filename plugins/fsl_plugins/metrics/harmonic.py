"""Harmonic means over the seen and the unseen queries (the CASTLE paper, B.2)."""

from torch import Tensor

from fsl_core import Metric, Scored, ops


class HarmonicMean(Metric):
    """The harmonic mean of S→S∪U and U→S∪U."""

    name, standard, calibratable = "hm", True, True
    title, plotted, selects = "Harmonic mean", True, True

    def measure(self, scored: Scored) -> Tensor:
        right = scored.right
        return ops.harmonic_mean(scored.seen_mean(right), scored.unseen_mean(right))


class HarmonicMeanOfMap(Metric):
    """The harmonic mean of the two groups' sample-wise MAP: the true class's reciprocal rank."""

    name, standard, calibratable, headline = "hm_map", True, True, False

    def measure(self, scored: Scored) -> Tensor:
        precision = 1 / scored.rank
        return ops.harmonic_mean(scored.seen_mean(precision), scored.unseen_mean(precision))
