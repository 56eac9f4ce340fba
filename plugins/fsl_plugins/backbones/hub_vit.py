"""Hugging Face's ViT and DINOv2 as timm's vision transformer, so that they need no extra."""

import math
import re
from functools import partial
from typing import Any

import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from fsl_plugins.backbones.timm_model import check_patches

NAMES = {
    r"^(vit|dinov2)\.": "",
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.": "",
    r"^encoder\.layer": "blocks",
    r"^layernorm": "norm",
    r"attention\.attention": "attn",
    r"attention\.output\.dense": "attn.proj",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
}
"""From their tensors' names to timm's, applied in order."""
UNUSED = ("mask_token", "pooler.", "classifier.", "decoder.")


def is_plain_vit(config: dict[str, Any]) -> bool:
    """Return whether timm's vision transformer can stand in for the model of a config.json."""
    usual = config.get("hidden_act", "gelu") == "gelu" and not config.get("use_swiglu_ffn")
    return config.get("model_type") in ("vit", "dinov2") and usual


def build_vit(name: str, config: dict[str, Any], size: int) -> Any:
    """Build timm's vision transformer for a config.json and `size`-pixel images."""
    width = config["hidden_size"]
    check_patches(name, size, config["patch_size"])
    return VisionTransformer(
        img_size=size,
        patch_size=config["patch_size"],
        in_chans=config.get("num_channels", 3),
        num_classes=0,
        embed_dim=width,
        depth=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"],
        mlp_ratio=config.get("mlp_ratio") or config["intermediate_size"] / width,
        qkv_bias=config.get("qkv_bias", True),
        init_values=config.get("layerscale_value"),
        norm_layer=partial(nn.LayerNorm, eps=config.get("layer_norm_eps", 1e-12)),
    )


def as_timm(weights: dict[str, Tensor], network: Any) -> dict[str, Tensor]:
    """Rename and reshape transformers' tensors for `network`. Any with timm's names stay."""
    renamed = {}
    for name, tensor in weights.items():
        for pattern, replacement in NAMES.items():
            name = re.sub(pattern, replacement, name)
        if not name.startswith(UNUSED):
            renamed[name] = tensor
    for name in [name for name in renamed if ".query." in name]:
        parts = (name.replace("query", part) for part in ("query", "key", "value"))
        renamed[name.replace("query", "qkv")] = torch.cat([renamed.pop(each) for each in parts])
    if (positions := renamed.get("pos_embed")) is not None:
        side = math.isqrt(positions.shape[1] - 1)
        grid = list(network.patch_embed.grid_size)
        renamed["pos_embed"] = resample_abs_pos_embed(
            positions, grid, [side, side], antialias=False
        )
    return renamed
