"""aCASTLE, from the journal version of CASTLE (Ye, Hu and Zhan 2021)."""

from pydantic import PositiveInt

from fsl_core import Choice, Synthesizer, named
from fsl_plugins.methods.castle import Castle


class AdaptiveCastle(Castle):
    """CASTLE whose seen weights also pass through the dictionary, and so adapt to each task.

    Prototypes of the new classes and the seen classes' weights attend over each other and over
    learned bases. So the seen classifiers change with each task, as the new ones do. Training is
    CASTLE's, under one softmax over all classes.

    Ye et al. 2021, "Learning Adaptive Classifiers Synthesis for Generalized Few-Shot Learning".
    https://arxiv.org/abs/1906.02944
    """

    name = "acastle"
    cite = (
        "Ye et al. 2021, Learning Adaptive Classifiers Synthesis for Generalized Few-Shot Learning"
    )
    stages = {
        "meta": {
            "sampler": {"name": "episodes", "ways": 16, "queries": 0, "seen_queries": 128},
            "freeze": ["head"],
        }
    }

    class Options(Castle.Options):
        synthesizer: Choice[Synthesizer] = named(
            "neural_dictionary", form="attention", adapt_seen=True
        )
        """The synthesizer, which makes the new classes' weights and adapts the seen ones."""
        classifiers: PositiveInt = 256
        """Z: how many joint classifiers are sampled from each training episode."""
