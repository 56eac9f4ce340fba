from fsl_core import Component, hookimpl
from fsl_plugins.methods.castle import Castle
from fsl_plugins.methods.centred_cosine import CentredCosine
from fsl_plugins.methods.protonet import ProtoNet


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [Castle, CentredCosine, ProtoNet]
