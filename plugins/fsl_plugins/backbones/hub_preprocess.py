"""The preprocessing that a published model states, as the options of `Preprocess`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fsl_core import UserError
from fsl_plugins.backbones import hub

SQUARES: dict[Any, str] = {"squash": "stretch", "border": "pad"}
"""How an image is made square, by timm's `crop_mode`."""
BILINEAR, BICUBIC = 2, 3
"""Pillow's numbers for the two interpolations."""
CLASS_DEFAULTS: dict[str, dict[str, Any]] = {
    "ViT": {},
    "Bit": {
        "size": {"shortest_edge": 224},
        "default_to_square": False,
        "do_center_crop": True,
        "crop_size": 224,
        "resample": BICUBIC,
        "image_mean": [0.48145466, 0.4578275, 0.40821073],
        "image_std": [0.26862954, 0.26130258, 0.27577711],
    },
}
"""The defaults of ViT's and DINOv2's processors, so that those models need no transformers."""
CONVNEXT_STRETCHES_FROM, LEVIT_CROP = 384, 224 / 256


def timm_preprocess(config: dict[str, Any]) -> dict[str, Any]:
    """Return the options of `Preprocess` that a timm model's `pretrained_cfg` states."""
    channels, size, _ = config["input_size"]
    options = {
        "size": size,
        "channels": channels,
        "crop": min(config["crop_pct"], 1),
        "square": SQUARES.get(config.get("crop_mode"), "crop"),
        "interpolation": "bilinear" if config.get("interpolation") == "bilinear" else "bicubic",
        "mean": list(config["mean"]),
        "std": list(config["std"]),
    }
    if options["square"] == "pad":
        mean_colour = bytes(round(255 * value) for value in np.broadcast_to(config["mean"], 3))
        options["background"] = f"#{mean_colour.hex()}"
    return options


def read_processor(name: str) -> dict[str, Any] | None:
    """Return the settings of a transformers model's image processor, or None if it has none."""
    files = ["preprocessor_config.json", "processor_config.json"]
    # In a folder that was saved into twice, transformers takes the second. The Hub mostly lacks it.
    for ordered in (files[::-1] if Path(name).is_absolute() else files, files[:1]):
        if path := hub.find_file(name, *ordered):
            content = hub.read_object(path)
            if settings := content if path.name == files[0] else content.get("image_processor"):
                return settings
    return None


def processor_preprocess(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the options of `Preprocess` that do what a transformers image processor does.

    Args:
        settings: The processor's file. Its class supplies whatever that leaves out.
    """
    stated = settings.get("image_processor_type") or settings.get("feature_extractor_type") or ""
    family = str(stated).replace("FeatureExtractor", "ImageProcessor").split("ImageProcessor")[0]
    settings = _fill_defaults(family, {k: v for k, v in settings.items() if v is not None})
    interpolation = "bilinear" if settings.get("resample", BILINEAR) == BILINEAR else "bicubic"
    return _geometry(family, settings) | _colours(settings) | {"interpolation": interpolation}


def import_transformers(needed_by: str) -> Any:
    """Import transformers, which is slow and optional, or say that `needed_by` needs it."""
    try:
        import transformers
    except ImportError:
        raise UserError(f"{needed_by} needs the `hf` extra: pip install transformers") from None
    return transformers


def _fill_defaults(family: str, settings: dict[str, Any]) -> dict[str, Any]:
    if not family or family in CLASS_DEFAULTS:
        return CLASS_DEFAULTS.get(family, {}) | settings
    transformers = import_transformers(f"a backbone with {family}'s image processor")
    with suppress(AttributeError):  # a class that is in the repository, whose code is never run
        processor = getattr(transformers, f"{family}ImageProcessor")
        names = ("do_normalize", "do_center_crop")  # which `to_dict` leaves out when they are None
        return dict.fromkeys(names) | processor.from_dict(settings).to_dict()  # type: ignore[no-any-return]
    return settings


def _geometry(family: str, settings: dict[str, Any]) -> dict[str, Any]:
    size = settings.get("size") or 224
    if isinstance(size, dict):
        keeps_aspect = bool(size.get("shortest_edge"))
    else:
        keeps_aspect = not settings.get("default_to_square", True)
    side, crop = _side(size), settings.get("crop_pct")
    if family == "Levit" and keeps_aspect:
        crop = LEVIT_CROP
    if family == "ConvNext" and side >= CONVNEXT_STRETCHES_FROM:
        crop, keeps_aspect = None, False
    resized = int(side / crop) if crop else side
    if settings.get("do_center_crop") and settings.get("crop_size"):
        side = _side(settings["crop_size"])
    square = "crop" if keeps_aspect or crop else "stretch"
    return {"size": side, "crop": min(side / resized, 1), "square": square}


def _colours(settings: dict[str, Any]) -> dict[str, Any]:
    """Fold a processor's rescaling and normalisation into one mean and std of pixels in [0, 1]."""
    normalises = settings.get("do_normalize", True)
    mean = np.atleast_1d(settings.get("image_mean", 0.5) if normalises else 0.0)
    std = np.atleast_1d(settings.get("image_std", 0.5) if normalises else 1.0)
    scale = 255.0
    if settings.get("do_rescale", True):
        scale *= settings.get("rescale_factor", 1 / 255)
        mean = mean + bool(settings.get("rescale_offset"))
    if settings.get("include_top"):  # EfficientNet divides by the deviation once more
        std = std * settings["image_std"]
    return {
        "channels": 3,
        "order": "bgr" if settings.get("do_flip_channel_order") else "rgb",
        "mean": (mean / scale).tolist(),
        "std": (std / scale).tolist(),
    }


def _side(size: Any) -> int:
    if isinstance(size, dict):
        size = size.get("shortest_edge") or size.get("height") or size.get("longest_edge") or 224
    return int(size[0] if isinstance(size, list | tuple) else size)
