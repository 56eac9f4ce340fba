from fsl_core import Component, hookimpl
from fsl_plugins.optimization.optimizers import Adam, Muon, Sgd, TimmOptimizer
from fsl_plugins.optimization.schedules import Constant, Cosine, Step


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [Adam, Muon, Sgd, TimmOptimizer, Constant, Cosine, Step]
