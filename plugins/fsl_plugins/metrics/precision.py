"""Sample-wise MAP among all classes (the CASTLE paper, B.2): the true class's reciprocal rank."""

from torch import Tensor

from fsl_core import Metric, Scored


class SeenMap(Metric):
    """The sample-wise MAP of seen queries among all classes."""

    name, standard, calibratable, headline = "s_to_su_map", True, True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.seen_mean(1 / scored.rank)


class UnseenMap(Metric):
    """The sample-wise MAP of unseen queries among all classes."""

    name, standard, calibratable, headline = "u_to_su_map", True, True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.unseen_mean(1 / scored.rank)
