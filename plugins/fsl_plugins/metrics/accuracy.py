"""Accuracies X→Y: queries of X among the classes of Y (the CASTLE paper, B.2)."""

from torch import Tensor

from fsl_core import Metric, Scored


class UnseenToUnseen(Metric):
    """U→U: the standard few-shot accuracy."""

    name, standard, needs_seen = "u_to_u", True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.unseen_mean(scored.right_in_group)


class SeenToSeen(Metric):
    """S→S: the many-shot accuracy."""

    name, standard = "s_to_s", True

    def measure(self, scored: Scored) -> Tensor:
        return scored.seen_mean(scored.right_in_group)


class SeenToAll(Metric):
    """S→S∪U: the accuracy of seen queries among all classes."""

    name, standard, calibratable = "s_to_su", True, True

    def measure(self, scored: Scored) -> Tensor:
        return scored.seen_mean(scored.right)


class UnseenToAll(Metric):
    """U→S∪U: the accuracy of unseen queries among all classes."""

    name, standard, calibratable = "u_to_su", True, True

    def measure(self, scored: Scored) -> Tensor:
        return scored.unseen_mean(scored.right)


class MeanAccuracy(Metric):
    """S∪U→S∪U: the accuracy of all queries among all classes."""

    name, standard, calibratable = "acc", True, True

    def measure(self, scored: Scored) -> Tensor:
        return scored.right.float().mean(-1)


class Delta(Metric):
    """Δ: the accuracy that the two groups lose, on average, when classified together."""

    name, standard, calibratable, higher_is_better = "delta", True, True, False

    def measure(self, scored: Scored) -> Tensor:
        lost = scored.right_in_group & ~scored.right
        return (scored.seen_mean(lost) + scored.unseen_mean(lost)) / 2
