"""Building and calling a transformers vision model, without running any code that it names."""

import inspect
from typing import Any

import torch
from torch import Tensor

from fsl_core import UserError
from fsl_plugins.backbones import hub
from fsl_plugins.backbones.hub_preprocess import import_transformers

NAMES_CODE = ("auto_map", "custom_pipelines", "quantization_config", "transformers_weights")
"""Keys of a config that have transformers fetch or run more than its own model and weights."""
OPTIONAL_TENSORS = ("pooler.", "mask_token", "num_batches_tracked")
"""Tensors that weights may lack. Only a pooler's layer norm is used, which needs no training."""


def build_model(name: str, config: dict[str, Any], pretrained: bool) -> Any:
    """Build a transformers model, or of one that also reads text, its vision tower.

    Args:
        name: The model's repository or folder, which is read only for the weights.
        config: The model's config.json.
        pretrained: Whether to load the published weights. None that is used may be missing.

    Returns:
        The network, in float32.
    """
    transformers = import_transformers(name)
    settings = {"dtype": torch.float32, "trust_remote_code": False}
    missing: list[str] = []
    with hub.explained(f"transformers can't build {name}"):
        parsed = transformers.AutoConfig.for_model(**without_code(config))
        if parsed.model_type == "vit_mae":
            parsed.mask_ratio = 0.0  # it would hide most patches, in evaluation too
        if pretrained:
            model, report = transformers.AutoModel.from_pretrained(
                hub.find_weights(name)[0].parent,
                config=parsed,
                weights_only=True,
                local_files_only=True,
                output_loading_info=True,
                **settings,
            )
            missing = sorted(report["missing_keys"])
        else:
            has_tower = parsed.model_type in ("siglip", "clip")  # that builds without the text's
            own = parsed.vision_config if has_tower else parsed
            model = transformers.AutoModel.from_config(own, **settings)
    if hasattr(model, "vision_model"):
        model, missing = model.vision_model, [key for key in missing if "vision_model." in key]
    _check_inputs(name, model)
    if missing := [key for key in missing if not any(part in key for part in OPTIONAL_TENSORS)]:
        raise UserError(
            f"the weights of {name} lack {len(missing)} of its tensors, such as {missing[0]}, "
            "which would be random. Choose another backbone."
        )
    return model.float().train()


def run_model(model: Any, images: Tensor, size: int) -> Any:
    """Return a model's output for normalised images [B,C,H,W], which are to be `size` pixels."""
    arguments: dict[str, Any] = {}
    can_resize = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    if can_resize and getattr(model.config, "image_size", size) != size:
        arguments["interpolate_pos_encoding"] = True
    if model.config.model_type == "vit_mae":  # it sorts the patches by this noise
        patches = (images.shape[-1] // model.config.patch_size) ** 2
        order = torch.arange(patches, device=images.device).expand(images.shape[0], -1)
        arguments["noise"] = order.float()
    return model(pixel_values=images, **arguments)


def _check_inputs(name: str, model: Any) -> None:
    parameters = inspect.signature(model.forward).parameters
    main_input = getattr(model, "main_input_name", "pixel_values")
    if "pixel_values" not in parameters or main_input != "pixel_values":
        raise UserError(f"{name} is not a vision model.")
    if "spatial_shapes" in parameters:
        raise UserError(
            f"{name} takes lists of patches (NaFlex), not square images. "
            "Choose a model of its family that has a fixed size."
        )


def without_code(config: Any) -> Any:
    """Copy a config without the keys, at any depth, by which it could choose code to run.

    An `attn_implementation`, for one, may name a kernel on the Hub.
    """
    if isinstance(config, list):
        return [without_code(each) for each in config]
    if not isinstance(config, dict):
        return config
    return {
        key: without_code(value)
        for key, value in config.items()
        if not (key in NAMES_CODE or str(key).startswith("_") or "_implementation" in str(key))
    }
