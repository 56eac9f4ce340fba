"""A model whose adapter is part of its backbone's weights."""

from dataclasses import replace

from fsl_core.model.adapter import copy_merged
from fsl_core.model.model import Model


def merge_adapter(model: Model) -> Model:
    """Add a model's LoRA into its backbone's weights, as every export does.

    Args:
        model: Any model. It isn't changed.

    Returns:
        One that gives the same answers, and is saved whole, so that it opens without peft and
        without its base model. A model that has no adapter is returned as it is.
    """
    backbone = model.architecture.backbone
    if not backbone.options.lora:
        return model
    architecture = model.architecture.changed(backbone=backbone.changed(lora=None))
    return replace(model, architecture=architecture, method=copy_merged(model.method))
