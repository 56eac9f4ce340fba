"""One small timm model for each form of output, untrained, with its published preprocessing."""

import pytest
import timm
import torch
from safetensors.torch import save_file
from timm.models import get_pretrained_cfg

from fsl_core import UserError, load_recipe
from fsl_plugins.backbones.hub_preprocess import timm_preprocess

MAPS = {
    "resnet10t": (512, 6, 6),
    "efficientvit_m0": (192, 4, 4),  # a map, at a fixed input size
    "deit_tiny_distilled_patch16_224": (192, 14, 14),  # patches after two other tokens
    "levit_128s": (384, 4, 4),  # patches alone
}


def published(name):
    backbone = {"name": name, "pretrained": True}
    return load_recipe({"dataset": "demo", "method": "protonet", "backbone": backbone})


@pytest.mark.parametrize("name", MAPS)
@torch.no_grad()
def test_it_gives_features_and_a_map(name):
    recipe = published(name)
    backbone = recipe.backbone.build(recipe.preprocess).eval()
    assert recipe.preprocess.size == get_pretrained_cfg(name).input_size[1]
    assert backbone(backbone.blank_image()).shape == (1, backbone.dim)
    assert backbone.output_shape(backbone.feature_map) == MAPS[name]


def test_crop_mode_and_interpolation_are_followed():
    assert published("convnext_base.fb_in22k_ft_in1k_384").preprocess.square == "stretch"
    assert published("resnet18.tv_in1k").preprocess.interpolation == "bilinear"


def test_a_border_has_the_mean_colour():
    preprocess = timm_preprocess(get_pretrained_cfg("resnet18").to_dict() | {"crop_mode": "border"})
    assert (preprocess["square"], preprocess["background"]) == ("pad", "#7c7468")


@pytest.mark.parametrize(
    ("backbone", "expected"),
    [
        ("vit_base_patch16_224.augreg_in21k", True),
        ({"name": "vit_base_patch16_224.augreg_in21k", "pretrained": False}, False),
        ("vit_base_patch16_224", False),
    ],
)
def test_a_tag_means_those_weights_and_their_preprocessing(backbone, expected):
    recipe = load_recipe({"dataset": "demo", "method": "protonet", "backbone": backbone})
    assert recipe.plain()["backbone"]["pretrained"] is expected
    assert (recipe.preprocess.size == 224 and recipe.preprocess.std == [0.5] * 3) is expected
    assert load_recipe(recipe.plain()).backbone == recipe.backbone


def test_offline_a_tags_weights_come_from_the_cache_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    name = "test_resnet.r160_in1k"
    recipe = load_recipe({"dataset": "demo", "method": "protonet", "backbone": name})
    backbone = recipe.backbone.build(recipe.preprocess)
    with pytest.raises(UserError, match="FSL_OFFLINE is set"):
        backbone.load_pretrained()
    cached, weights = tmp_path / f"models--timm--{name}", timm.create_model(name).state_dict()
    for folder in ("refs", "snapshots/abc"):
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text("abc")
    save_file(weights, cached / "snapshots/abc/model.safetensors")
    backbone.load_pretrained()
    assert all(weights[key].equal(each) for key, each in backbone.net.state_dict().items())


@pytest.mark.parametrize(
    ("name", "shape"), [("xcit_nano_12_p16_224", (128, 4, 4)), ("mambaout_femto", (288, 2, 2))]
)
def test_a_model_of_any_input_size_gives_its_patches_too(name, shape):
    recipe = load_recipe(
        {"dataset": "demo", "method": "protonet", "backbone": name, "preprocess": {"size": 64}}
    )
    backbone = recipe.backbone.build(recipe.preprocess)
    assert backbone.output_shape(backbone.feature_map) == shape


@torch.no_grad()
def test_without_patch_tokens_a_transformers_map_is_its_features():
    backbone = {"name": "test_vit", "patch_tokens": False}
    recipe = load_recipe(
        {"dataset": "demo", "method": "protonet", "backbone": backbone, "preprocess": {"size": 32}}
    )
    backbone = recipe.backbone.build(recipe.preprocess).eval()
    images = torch.randn_like(backbone.blank_image())
    assert backbone.feature_map(images).equal(backbone(images)[:, :, None, None])


def test_siglip_takes_its_own_size_though_its_patches_dont_divide_it():
    recipe = published("vit_so400m_patch14_siglip_384")
    with torch.device("meta"):
        assert recipe.backbone.build(recipe.preprocess).net.patch_embed.img_size == (384, 384)
