from fsl_core import Component, hookimpl
from fsl_plugins.synthesizers.neural_dictionary import NeuralDictionary


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [NeuralDictionary]
