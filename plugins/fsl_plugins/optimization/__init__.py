from fsl_core import Component, hookimpl
from fsl_plugins.optimization.optimizers import AdamW, Muon, Sgd, TimmOptimizer
from fsl_plugins.optimization.schedules import Constant, Cosine, Step


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [AdamW, Muon, Sgd, TimmOptimizer, Constant, Cosine, Step]
