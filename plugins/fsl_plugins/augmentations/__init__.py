from fsl_core import Component, hookimpl
from fsl_plugins.augmentations.auto_augment import AutoAugment
from fsl_plugins.augmentations.cutout import Cutout


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [AutoAugment, Cutout]
