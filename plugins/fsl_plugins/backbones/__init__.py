from fsl_core import Component, hookimpl
from fsl_plugins.backbones.conv4 import Conv4, RelationNetConv4
from fsl_plugins.backbones.hugging_face import HuggingFace
from fsl_plugins.backbones.module import Module
from fsl_plugins.backbones.resnet12 import ResNet12
from fsl_plugins.backbones.small_resnets import CastleResNet, ResNet20
from fsl_plugins.backbones.timm_model import TimmModel


@hookimpl
def fsl_components() -> list[type[Component]]:
    # timm comes first, to take the Hub's names of its own models.
    return [
        CastleResNet,
        Conv4,
        Module,
        RelationNetConv4,
        ResNet12,
        ResNet20,
        TimmModel,
        HuggingFace,
    ]
