from fsl_core import Component, hookimpl
from fsl_neighbours.metric import WorstClass
from fsl_neighbours.synthesizer import Neighbours


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [Neighbours, WorstClass]
