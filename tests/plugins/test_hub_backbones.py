"""Backbones by the names that they have on the Hugging Face Hub. The models here are made up."""

import json
import shutil

import pytest
import timm
import torch
from safetensors.torch import save_file

from fsl_core import Model, UserError, load_recipe, run
from fsl_plugins.backbones.hub import processor_preprocess

transformers = pytest.importorskip("transformers")
SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
MODELS = {
    "dinov2": ("Dinov2Model", SMALL | {"image_size": 28, "layerscale_value": 0.5}),
    "vit": ("ViTForImageClassification", SMALL | {"image_size": 16, "intermediate_size": 24}),
    "resnet": ("ResNetModel", {"embedding_size": 4, "hidden_sizes": [8, 8], "depths": [1, 1]}),
}


def published(folder, kind):
    name, config = MODELS[kind]
    model = getattr(transformers, name)(transformers.AutoConfig.for_model(kind, **config)).eval()
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.3)
    model.save_pretrained(folder)
    processor = {"size": 16, "image_mean": [0.4] * 3, "image_std": [0.3] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model.base_model


def backbone_of(name):
    recipe = load_recipe({"dataset": "demo", "backbone": name, "method": "protonet"})
    backbone = recipe.backbone.build(recipe.preprocess)
    backbone.load_pretrained()
    return backbone.eval()


@pytest.mark.parametrize("kind", MODELS)
@torch.no_grad()
def test_features_are_those_of_transformers(tmp_path, kind):
    images = torch.randn(2, 3, 16, 16)
    theirs = published(tmp_path / kind, kind)(images).last_hidden_state
    ours = backbone_of(kind)
    assert (ours.preprocess.size, ours.preprocess.mean) == (16, [0.4] * 3)
    summary = theirs.mean((2, 3)) if kind == "resnet" else theirs[:, 0]
    local = theirs if kind == "resnet" else theirs[:, 1:].mT.unflatten(2, (4, 4))
    torch.testing.assert_close(ours(images), summary, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours.feature_map(images), local, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", ["dinov2", "resnet"])
def test_a_saved_model_needs_neither_the_hub_nor_the_folder(tmp_path, tiny_recipe, photos, kind):
    published(tmp_path / kind, kind)
    quick = [f"backbone={kind}", "method=teen", "stages={pretrain: {steps: 0}, meta: {steps: 0}}"]
    before = [each.probability for each in run(tiny_recipe, quick, out="run").model.predict(photos)]
    shutil.rmtree(kind)
    assert [each.probability for each in Model.load("run").predict(photos)] == pytest.approx(before)


@pytest.mark.parametrize("prefix", ["timm/", "hf-hub:timm/", "hf_hub:timm/"])
def test_timms_names_on_the_hub_mean_its_published_weights(prefix):
    recipe = load_recipe(
        {"dataset": "demo", "method": "protonet", "backbone": f"{prefix}resnet18.a1_in1k"}
    )
    assert recipe.backbone.options.pretrained and recipe.preprocess.size == 224
    assert recipe.backbone.build(recipe.preprocess).dim == 512
    assert load_recipe(recipe.plain()).plain() == recipe.plain()


@torch.no_grad()
def test_someone_elses_timm_model(tmp_path):
    model, images = (
        timm.create_model("test_resnet", num_classes=3).eval(),
        torch.randn(1, 3, 32, 32),
    )
    (folder := tmp_path / "theirs").mkdir()
    save_file(model.state_dict(), folder / "model.safetensors")
    settings = {key: model.pretrained_cfg[key] for key in ("mean", "std", "crop_pct", "classifier")}
    settings |= {"input_size": [3, 32, 32], "first_conv": "conv1.0", "num_classes": 3}
    config = {"architecture": "test_resnet", "num_classes": 3, "pretrained_cfg": settings}
    (folder / "config.json").write_text(json.dumps(config))
    expected = model.forward_head(model.forward_features(images), pre_logits=True)
    torch.testing.assert_close(backbone_of("theirs")(images), expected)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            {
                "size": {"shortest_edge": 256},
                "crop_size": 224,
                "do_center_crop": True,
                "resample": 3,
            },
            (224, 0.875, "crop", "bicubic"),
        ),
        ({"size": {"height": 384, "width": 384}}, (384, 1, "stretch", "bilinear")),
        ({"size": 224, "crop_pct": 0.875, "resample": 3}, (224, 0.875, "crop", "bicubic")),
    ],
)
def test_each_model_has_its_own_preprocessing(config, expected):
    found = processor_preprocess(config)
    assert tuple(found[key] for key in ("size", "crop", "square", "interpolation")) == expected


def test_a_model_that_cannot_be_had_is_named(monkeypatch):
    def refuse(*_, **__):
        raise OSError("404 Client Error.\nmore")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(UserError, match=r"config.json of the backbone nobody/nothing: 404"):
        backbone_of("nobody/nothing")
