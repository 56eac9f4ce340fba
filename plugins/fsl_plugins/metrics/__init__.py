from fsl_core import Component, hookimpl
from fsl_plugins.metrics import accuracy
from fsl_plugins.metrics.ausuc import Ausuc
from fsl_plugins.metrics.harmonic import HarmonicMean, HarmonicMeanOfMap
from fsl_plugins.metrics.precision import SeenMap, UnseenMap


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [
        accuracy.UnseenToUnseen,
        accuracy.SeenToSeen,
        accuracy.SeenToAll,
        accuracy.UnseenToAll,
        accuracy.MeanAccuracy,
        accuracy.Delta,
        HarmonicMean,
        SeenMap,
        UnseenMap,
        HarmonicMeanOfMap,
        Ausuc,
    ]
