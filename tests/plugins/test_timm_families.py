"""One small model of each family, untrained, with its published preprocessing."""

import pytest
import torch
from timm.models import get_pretrained_cfg

from fsl_core import load_recipe

MODELS = [
    *("resnet10t", "convnext_atto", "efficientnet_lite0", "mobilenetv3_small_050", "regnetx_002"),
    *("densenet121", "ghostnet_050", "repvit_m0_9", "efficientvit_b0", "efficientvit_m0"),
    *("vit_tiny_patch16_224", "deit_tiny_distilled_patch16_224", "eva02_tiny_patch14_224"),
    *("swin_tiny_patch4_window7_224", "pvt_v2_b0", "poolformer_s12", "mobilevit_xxs", "levit_128s"),
    *("xcit_nano_12_p16_224", "resmlp_12_224", "edgenext_xx_small", "tiny_vit_5m_224"),
]


def published(name):
    backbone = {"name": name, "pretrained": True}
    return load_recipe({"dataset": "demo", "method": "protonet", "backbone": backbone})


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_it_gives_features_and_a_map(name):
    recipe = published(name)
    backbone = recipe.backbone.build(recipe.preprocess).eval()
    assert recipe.preprocess.size == get_pretrained_cfg(name).input_size[1]
    assert backbone(backbone.blank_image()).shape == (1, backbone.dim)
    assert backbone.feature_map(backbone.blank_image()).ndim == 4


def test_crop_mode_and_interpolation_are_followed():
    assert published("convnext_base.fb_in22k_ft_in1k_384").preprocess.square == "stretch"
    assert published("resnet18.tv_in1k").preprocess.interpolation == "bilinear"


def test_siglip_takes_its_own_size_though_its_patches_dont_divide_it():
    recipe = published("vit_so400m_patch14_siglip_384")
    with torch.device("meta"):
        assert recipe.backbone.build(recipe.preprocess).net.patch_embed.img_size == (384, 384)
