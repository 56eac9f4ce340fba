"""A model's files on the Hugging Face Hub or in a folder, and the preprocessing that they state."""

import json
from pathlib import Path
from typing import Any

from fsl_core import UserError

PREFIXES = ("hf-hub:", "hf_hub:", "hf:")
SQUARES: dict[Any, str] = {"squash": "stretch", "border": "pad"}
"""By timm's `crop_mode`."""
BILINEAR = 2
"""Pillow's number for it."""


def repository(name: str) -> str:
    return name.partition(":")[2] if name.startswith(PREFIXES) else name


def hub_file(name: str, file: str) -> Path:
    """Downloaded once, into Hugging Face's own cache."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder / file
    from huggingface_hub import hf_hub_download

    repo, _, revision = repository(name).partition("@")
    try:
        return Path(hf_hub_download(repo, file, revision=revision or None))
    except Exception as error:  # the hub's client raises many kinds
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"can't get {file} of the backbone {name}: {cause} Check the name. Offline, name a "
            "folder with the model's files as the backbone."
        ) from error


def hub_json(name: str, file: str) -> dict[str, Any]:
    path = hub_file(name, file)
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"the backbone {name} has no readable {file}: {error}.") from error


def timm_preprocess(config: dict[str, Any]) -> dict[str, Any]:
    """From a timm model's `pretrained_cfg`."""
    channels, size, _ = config["input_size"]
    return {
        "size": size,
        "channels": channels,
        "crop": min(config["crop_pct"], 1),
        "square": SQUARES.get(config.get("crop_mode"), "crop"),
        "interpolation": "bilinear" if config.get("interpolation") == "bilinear" else "bicubic",
        "mean": list(config["mean"]),
        "std": list(config["std"]),
    }


def processor_preprocess(config: dict[str, Any]) -> dict[str, Any]:
    """From a transformers model's preprocessor_config.json."""
    size, crop = config.get("size", 224), min(config.get("crop_pct") or 1, 1)
    by_shorter_side = isinstance(size, dict) and "shortest_edge" in size
    side = _side(size)
    if config.get("do_center_crop") and config.get("crop_size"):
        side, crop = _side(config["crop_size"]), min(_side(config["crop_size"]) / side, 1)
    crops = by_shorter_side or "crop_pct" in config or config.get("do_center_crop")
    normalises = config.get("do_normalize", True)
    return {
        "size": side,
        "channels": 3,
        "crop": crop,
        "square": "crop" if crops else "stretch",
        "interpolation": "bilinear" if config.get("resample", BILINEAR) == BILINEAR else "bicubic",
        "mean": config.get("image_mean", 0.5) if normalises else 0,
        "std": config.get("image_std", 0.5) if normalises else 1,
    }


def _side(size: int | dict[str, int]) -> int:
    return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]
