"""MC + kNN (the CASTLE paper, B.1.1)."""

from fsl_core import Pretraining


class McKnn(Pretraining):
    """The pre-trained head's logits, beside negative squared distances to prototypes."""

    name = "mc_knn"
    cite = "Ye et al. 2019, Learning Classifier Synthesis for Generalized Few-Shot Learning"
    stages = {}
