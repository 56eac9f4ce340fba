"""Backbones by the names that they have on the Hugging Face Hub. The models here are made up."""

import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import errors
from PIL import Image
from safetensors.torch import load_file, save_file

from fsl_core import Model, Preprocess, UserError, load_recipe, run
from fsl_core.data.io.decode import decode
from fsl_core.migrations.recipes import BACKBONES
from fsl_plugins.backbones.hub_preprocess import processor_preprocess, read_processor

transformers = pytest.importorskip("transformers")
LAYERS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SMALL = LAYERS | {"patch_size": 4}
VIT = SMALL | {"image_size": 16, "intermediate_size": 24}
TEXT = LAYERS | {"intermediate_size": 24, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}
MODELS = {
    "dinov2": ("Dinov2Model", SMALL | {"image_size": 28, "layerscale_value": 0.5}),
    "vit": ("ViTForImageClassification", VIT),
    "resnet": ("ResNetModel", {"embedding_size": 4, "hidden_sizes": [8, 8], "depths": [1, 1]}),
    "deit": ("DeiTForImageClassificationWithTeacher", VIT),
    "vit_mae": ("ViTMAEModel", VIT),
    "ijepa": ("IJepaModel", VIT),
    "clip": ("CLIPModel", {"vision_config": VIT, "text_config": TEXT}),
    "siglip": ("SiglipModel", {"vision_config": VIT, "text_config": TEXT}),
    "siglip2": ("Siglip2Model", {"vision_config": VIT, "text_config": TEXT}),
}
UNTRAINED = ["method=teen", "stages={pretrain: {steps: 0}, meta: {steps: 0}}"]


def published(folder, kind, **saving):
    name, config = MODELS[kind]
    model = getattr(transformers, name)(transformers.AutoConfig.for_model(kind, **config)).eval()
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.3)
    model.save_pretrained(folder, **saving)
    processor = {"size": 16, "image_mean": [0.4] * 3, "image_std": [0.3] * 3}
    Path(folder, "preprocessor_config.json").write_text(json.dumps(processor))
    return model.base_model


def edit_config(folder, **changes):
    file = Path(folder, "config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def backbone_of(name, **preprocess):
    recipe = load_recipe(
        {"dataset": "demo", "backbone": name, "method": "protonet", "preprocess": preprocess}
    )
    backbone = recipe.backbone.build(recipe.preprocess)
    backbone.load_pretrained()
    return backbone.eval()


@pytest.mark.parametrize("kind", ["dinov2", "vit", "resnet"])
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


@pytest.mark.parametrize("kind", ["dinov2", "deit"])
def test_a_saved_model_needs_neither_the_hub_nor_the_folder(tmp_path, tiny_recipe, photos, kind):
    published(tmp_path / kind, kind)
    quick = [f"backbone={kind}", *UNTRAINED]
    before = [each.probability for each in run(tiny_recipe, quick, out="run").model.predict(photos)]
    shutil.rmtree(kind)
    file = Path("run/model/model.json")
    for name in (str(tmp_path / kind), r"C:\models\mine", "hugging_face"):
        content = json.loads(file.read_text())
        content["architecture"]["backbone"]["name"] = name
        file.write_text(json.dumps(content))
        after = [each.probability for each in Model.load("run").predict(photos)]
        assert after == pytest.approx(before)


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
    with pytest.raises(UserError, match="pools by itself"):
        backbone_of({"name": "theirs", "pooling": "mean"})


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


CROPPED = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}
SQUARE = {"size": {"height": 32, "width": 32}}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("ViT", {}),
        ("ViT", SQUARE | {"do_rescale": False, "do_normalize": False}),
        ("Bit", {}),
        ("Bit", {"size": 40, "crop_size": 32}),
        ("CLIP", {"size": 32, "crop_size": 32}),
        ("Siglip", SQUARE),
        ("DeiT", {"size": 40, "crop_size": 32}),
        ("MobileViT", CROPPED),
        ("EfficientNet", SQUARE),
        ("EfficientNet", SQUARE | {"rescale_factor": 1 / 127.5, "rescale_offset": True}),
        ("ConvNext", {"size": 224}),
        ("ConvNext", {"size": 384}),
        ("PoolFormer", {"size": 36, "crop_size": 36}),
        ("Levit", {}),
        ("MobileNetV2", {}),
        ("Beit", {}),
    ],
)
@pytest.mark.parametrize("saved", [True, False], ids=["saved", "older file"])
def test_the_input_is_that_of_transformers_own_processor(tmp_path, family, settings, saved):
    processor = getattr(transformers, f"{family}ImageProcessor")(**settings)
    if saved:
        processor.save_pretrained(tmp_path)
    else:
        stated = settings | {"feature_extractor_type": f"{family}FeatureExtractor"}
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    y, x = np.mgrid[0:1:200j, 0:1:300j]  # ramps show which part is kept, and in which channel
    image = Image.fromarray((np.dstack([x, y, 0.2 + 0 * x]) * 255).astype(np.uint8))
    theirs = processor(image, return_tensors="pt").pixel_values.float()
    preprocess = Preprocess(**processor_preprocess(read_processor(str(tmp_path))))
    ours = preprocess.apply(torch.from_numpy(decode(image, preprocess, "ramps"))[None])
    assert ours.shape == theirs.shape and (ours - theirs).abs().mean() < 0.01 * theirs.std()


@torch.no_grad()
def test_deit_gives_its_class_token_and_no_random_pooler():
    images = torch.randn(2, 3, 16, 16)
    theirs = published("deit", "deit")(images).last_hidden_state
    assert_close(backbone_of("deit")(images), theirs[:, 0])


@torch.no_grad()
def test_mae_sees_every_patch_in_its_place():
    model, images = published("mae", "vit_mae"), torch.randn(2, 3, 16, 16)
    model.config.mask_ratio = 0.0
    theirs = model(images)
    patches = theirs.last_hidden_state[:, 1:].take_along_dim(theirs.ids_restore[..., None], 1)
    ours = backbone_of("mae")
    assert_close(ours(images), theirs.last_hidden_state[:, 0])
    assert_close(ours.feature_map(images), patches.mT.unflatten(2, (4, 4)))


@torch.no_grad()
def test_without_a_class_token_the_summary_is_the_mean():
    images = torch.randn(2, 3, 16, 16)
    theirs = published("ijepa", "ijepa")(images).last_hidden_state
    assert_close(backbone_of("ijepa")(images), theirs.mean(1))


@torch.no_grad()
def test_stored_models_keep_the_summary_that_they_were_fitted_on():
    images = torch.randn(2, 3, 16, 16)
    theirs = published("ijepa", "ijepa")(images).last_hidden_state
    assert_close(backbone_of({"name": "ijepa"} | BACKBONES["HuggingFace"])(images), theirs[:, 0])
    published("deit", "deit")
    deit = backbone_of({"name": "deit"} | BACKBONES["HuggingFace"])
    assert_close(deit(images), deit.net(images).pooler_output)


@pytest.mark.parametrize("kind", ["clip", "siglip"])
@pytest.mark.parametrize("size", [16, 24])
@torch.no_grad()
def test_a_vision_tower_takes_any_whole_number_of_patches(kind, size):
    tower, images = published(kind, kind).vision_model, torch.randn(2, 3, size, size)
    theirs = tower(images, interpolate_pos_encoding=True).pooler_output
    assert_close(backbone_of(kind, size=size)(images), theirs)
    with pytest.raises(UserError, match=r"preprocess\.size=20"):
        backbone_of(kind, size=18)


def test_naflex_is_refused():
    published("naflex", "siglip2")
    with pytest.raises(UserError, match="NaFlex"):
        backbone_of("naflex")


def test_weights_that_lack_a_tensor_are_refused():
    published("deit", "deit")
    weights = load_file("deit/model.safetensors")
    del weights["deit.layernorm.weight"]
    save_file(weights, "deit/model.safetensors")
    with pytest.raises(UserError, match=r"lack 1 of its tensors, such as layernorm\.weight"):
        backbone_of("deit")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Serves the folder `remote` as any repository, one file at a time."""

    def download(repo, file, **_):
        if not Path("remote", file).exists():
            raise errors.EntryNotFoundError(file)
        return shutil.copy(Path("remote", file), tmp_path / "snapshot")

    (tmp_path / "snapshot").mkdir()
    monkeypatch.delenv("FSL_OFFLINE")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)


@pytest.mark.parametrize("kind", ["vit", "deit"])
@pytest.mark.parametrize("form", ["shards", "bin"])
@torch.no_grad()
def test_weights_may_be_in_shards_or_in_a_bin(hub, kind, form):
    model = published("remote", kind, max_shard_size="8KB" if form == "shards" else "1GB")
    if form == "bin":
        torch.save(load_file("remote/model.safetensors"), "remote/pytorch_model.bin")
        Path("remote/model.safetensors").unlink()
    assert not Path("remote/model.safetensors").exists()
    images = torch.randn(2, 3, 16, 16)
    assert_close(backbone_of("some/one")(images), model(images).last_hidden_state[:, 0])


def test_the_image_processor_may_be_inside_a_whole_processors_file(hub):
    published("remote", "clip")
    Path("remote/preprocessor_config.json").unlink()
    processor = transformers.CLIPImageProcessor(size=16, crop_size=16, image_mean=[0.1] * 3)
    content = {"image_processor": processor.to_dict(), "processor_class": "CLIPProcessor"}
    Path("remote/processor_config.json").write_text(json.dumps(content))
    for name in ("remote", "some/one"):
        assert backbone_of(name).preprocess.mean == [0.1] * 3


def test_a_model_without_a_processor_needs_its_normalisation_to_be_given():
    published("vit", "vit")
    Path("vit/preprocessor_config.json").unlink()
    with pytest.raises(UserError, match=r"set preprocess\.mean and preprocess\.std"):
        backbone_of("vit", mean=0.2)
    preprocess = backbone_of("vit", mean=0.2, std=0.1).preprocess
    assert (preprocess.size, preprocess.mean, preprocess.std) == (16, [0.2], [0.1])


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OSError("404 Client Error."), r"config.json of the backbone nobody/nothing: 404"),
        (errors.GatedRepoError("401", response=Mock(headers={})), "licence.*hf auth login"),
        (errors.RepositoryNotFoundError("401", response=Mock(headers={})), "name.*HF_TOKEN"),
    ],
)
def test_a_model_that_cannot_be_had_is_named_with_the_cause(monkeypatch, error, said):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=error))
    with pytest.raises(UserError, match=said):
        backbone_of("nobody/nothing")


def test_offline_only_the_cache_is_read(monkeypatch):
    download = Mock(side_effect=errors.LocalEntryNotFoundError("not cached"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(UserError, match="FSL_OFFLINE is set"):
        backbone_of("nobody/nothing")
    assert [call.kwargs["local_files_only"] for call in download.mock_calls] == [True]


def test_code_that_a_config_names_is_not_run(monkeypatch):
    published("deit", "deit")
    Path("deit/mine.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w').close()")
    classes = {"AutoModel": "mine.Model", "AutoConfig": "mine.Config"}
    edit_config("deit", auto_map=classes, attn_implementation="some/kernel")
    monkeypatch.setattr("builtins.input", lambda _: "y")
    assert backbone_of("deit").net.config._attn_implementation == "sdpa"
    edit_config("deit", model_type="mine")
    with pytest.raises(UserError, match="can't build"):
        backbone_of("deit")
    assert not Path("ran").exists()


@pytest.mark.parametrize("kind", ["vit", "deit"])
def test_a_pickle_is_not_run(kind):
    class Marker:
        def __reduce__(self):
            return open, ("ran", "w")

    published(kind, kind)
    Path(kind, "model.safetensors").unlink()
    torch.save({"weight": Marker()}, f"{kind}/pytorch_model.bin")
    with pytest.raises(UserError):
        backbone_of(kind)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"architecture": "local-dir:elsewhere"}, "isn't in timm"),
        ({"model_args": {"checkpoint_path": "other.pth"}}, "checkpoint_path"),
        ({"model_args": {"pretrained_cfg_overlay": {"file": "other.pth"}}}, "pretrained_cfg"),
    ],
)
def test_a_stored_timm_config_can_only_describe_a_network(config, said):
    with pytest.raises(UserError, match=said):
        backbone_of({"name": "some/one", "config": {"architecture": "test_resnet"} | config})
