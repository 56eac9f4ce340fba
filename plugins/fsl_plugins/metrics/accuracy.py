"""Accuracies X→Y: queries of X among the classes of Y (the CASTLE paper, B.2)."""

from torch import Tensor

from fsl_core import Metric, Scored


class UnseenToUnseen(Metric):
    """U→U: the standard few-shot accuracy."""

    name, standard, needs_seen = "u_to_u", True, False
    title, selects = "Few-shot accuracy", True

    def measure(self, scored: Scored) -> Tensor:
        return scored.unseen_mean(scored.right_in_group)


class SeenToSeen(Metric):
    """S→S: the many-shot accuracy."""

    name, standard, headline = "s_to_s", True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.seen_mean(scored.right_in_group)


class SeenToAll(Metric):
    """S→S∪U: the accuracy of seen queries among all classes."""

    name, standard, calibratable, headline = "s_to_su", True, True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.seen_mean(scored.right)


class UnseenToAll(Metric):
    """U→S∪U: the accuracy of unseen queries among all classes."""

    name, standard, calibratable, headline = "u_to_su", True, True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.unseen_mean(scored.right)


class MeanAccuracy(Metric):
    """S∪U→S∪U: the accuracy of all queries among all classes."""

    name, standard, calibratable, headline = "acc", True, True, False

    def measure(self, scored: Scored) -> Tensor:
        return scored.right.sum(-1) / (~scored.is_unknown).sum(-1)


class Delta(Metric):
    """Δ: the accuracy that the two groups lose, on average, when classified together."""

    name, standard, calibratable, headline = "delta", True, True, False
    higher_is_better = False

    def measure(self, scored: Scored) -> Tensor:
        lost = scored.right_in_group & ~scored.right
        return (scored.seen_mean(lost) + scored.unseen_mean(lost)) / 2
