from fsl_core import Component, hookimpl
from fsl_plugins.synthesizers.neural_dictionary import NeuralDictionary
from fsl_plugins.synthesizers.registration import Registration
from fsl_plugins.synthesizers.weight_attention import WeightAttention


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [NeuralDictionary, Registration, WeightAttention]
