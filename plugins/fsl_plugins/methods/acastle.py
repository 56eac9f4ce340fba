"""aCASTLE, from the journal version of CASTLE (Ye, Hu and Zhan 2021)."""

from pydantic import PositiveInt

from fsl_core import Choice, Synthesizer, named
from fsl_plugins.methods.castle import Castle


class AdaptiveCastle(Castle):
    """CASTLE whose seen weights also pass through the dictionary, and so adapt to each task."""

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
        """Makes the few-shot classifiers, and adapts the many-shot ones."""
        classifiers: PositiveInt = 256
        """Z: the joint classifiers that each training episode is made into."""
