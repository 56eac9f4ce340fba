from fsl_core import Component, hookimpl
from fsl_plugins.datasets.cifar import FC100, CifarFS
from fsl_plugins.datasets.demo import Demo
from fsl_plugins.datasets.hub_data import HubData
from fsl_plugins.datasets.image_folder import ImageFolder
from fsl_plugins.datasets.in_memory import InMemory
from fsl_plugins.datasets.incremental import FscilCifar100, FscilCub200, FscilMiniImageNet
from fsl_plugins.datasets.mini_imagenet import MiniImageNet
from fsl_plugins.datasets.omniglot import Omniglot
from fsl_plugins.datasets.same_classes import SameClasses
from fsl_plugins.datasets.tiered_imagenet import TieredImageNet


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [
        CifarFS,
        Demo,
        FC100,
        FscilCifar100,
        FscilCub200,
        FscilMiniImageNet,
        HubData,
        ImageFolder,
        InMemory,
        MiniImageNet,
        Omniglot,
        SameClasses,
        TieredImageNet,
    ]
