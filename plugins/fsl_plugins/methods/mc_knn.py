"""MC + kNN (the CASTLE paper, B.1.1)."""

from fsl_core import Pretraining


class McKnn(Pretraining):
    """The pre-trained head's logits, beside negative squared distances to prototypes.

    The backbone and a linear head are pre-trained on the seen classes, and nothing more is trained.
    Seen classes score by that head, and new ones by their prototypes' distance to the query. The
    two scales differ, so the joint answer needs calibration.

    Ye et al. 2019, "Learning Classifier Synthesis for Generalized Few-Shot Learning".
    https://arxiv.org/abs/1906.02944
    This is the baseline of the paper's B.1.1.
    """

    name = "mc_knn"
    cite = "Ye et al. 2019, Learning Classifier Synthesis for Generalized Few-Shot Learning"
    stages = {}
