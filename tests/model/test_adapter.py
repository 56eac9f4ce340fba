"""LoRA, on made-up transformers."""

import json
import shutil
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from fsl_core import (
    Model,
    UserError,
    build,
    check,
    evaluate,
    export_onnx,
    hookimpl,
    merge_adapter,
    run,
)
from fsl_core.model.adapter import copy_merged

pytest.importorskip("peft")
FIRST, SECOND = "a" * 40, "b" * 40
CONFIG = {"model_type": "vit", "hidden_size": 16, "num_hidden_layers": 2, "patch_size": 4}
CONFIG |= {"num_attention_heads": 2, "intermediate_size": 32, "image_size": 16}
QUICK = [
    "backbone={name: someone/vit, lora: {rank: 2}}",
    "method=protonet",
    "stages.pretrain={steps: 2, select: null}",
    "stages.meta={steps: 4, select: {every: 1, tasks: 2}, last_blocks: 1}",
    "evaluate.calibration_tasks=0",
]


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts a commit of someone/vit into the Hub's cache, as its newest, and returns its folder."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    home = tmp_path / "hub" / "models--someone--vit"

    def add(commit):
        (folder := home / "snapshots" / commit).mkdir(parents=True, exist_ok=True)
        (home / "refs").mkdir(exist_ok=True)
        (home / "refs" / "main").write_text(commit)
        (folder / "config.json").write_text(json.dumps(CONFIG))
        (folder / "preprocessor_config.json").write_text('{"size": 16}')
        network = timm.models.VisionTransformer(
            16, 4, num_classes=0, embed_dim=16, depth=2, num_heads=2, mlp_ratio=2
        )
        weights = {name: 0.3 * torch.randn_like(t) for name, t in network.state_dict().items()}
        save_file(weights, folder / "model.safetensors")
        return folder

    return add


class Interrupt:
    @hookimpl
    def fsl_train_metrics(self, stage, step):
        if (stage, step) == ("meta", 3):
            raise KeyboardInterrupt


def answers(model, photos):
    return [each.probability for each in model.predict(photos / "test" / "class12")]


@pytest.mark.warns("The backbone is that of a protonet run")
def test_a_run_trains_and_stores_the_adapter_alone(publish, tiny_recipe, photos):
    base, settings = publish(FIRST), [*QUICK, "checkpoint_seconds=0"]
    with pytest.raises(KeyboardInterrupt):
        run(tiny_recipe, settings, out="run", listeners=[Interrupt()])
    stored = [load_file(file) for file in Path("run").rglob("*.safetensors")]
    for state in (torch.load(file) for file in Path("run").rglob("*.pt")):
        stored += [state["method"], state["progress"]["best_weights"]]
    publish(SECOND)
    model = run(tiny_recipe, settings, out="run", resume=True).model
    stored.append(saved := load_file("run/model/weights.safetensors"))
    assert len(stored) == 6
    assert all("lora_" in name for each in stored for name in each if name.startswith("backbone"))
    updates = [tensor for name, tensor in saved.items() if "lora_B" in name]
    assert len(updates) == 8 and all(each.any() for each in updates)
    assert FIRST in Path("run/recipe.yaml").read_text()
    expected = answers(model, photos)
    assert answers(Model.load("run"), photos) == expected
    assert evaluate("run", ["method=teen"]).results.metrics

    merge_adapter(model).save("merged")
    merged, own = load_file("merged/weights.safetensors"), load_file(base / "model.safetensors")
    for name, tensor in own.items():
        stem = f"backbone.net.{name.removesuffix('.weight')}.lora_%s.default.weight"
        update = 16 / 2 * saved[stem % "B"] @ saved[stem % "A"] if stem % "A" in saved else 0
        torch.testing.assert_close(merged[f"backbone.net.{name}"], tensor + update)
    assert answers(model, photos) == expected

    publish(FIRST)
    with pytest.raises(UserError, match="aren't those that the adapter was trained on"):
        Model.load("run")
    shutil.rmtree("hub")
    with pytest.raises(UserError, match=f"someone/vit@{FIRST}"):
        Model.load("run")
    assert answers(Model.load("merged"), photos) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_an_export_has_the_adapter_merged(publish, tiny_recipe, photos):
    onnx = pytest.importorskip("onnx")
    model = run(tiny_recipe, [*QUICK, f"backbone={{name: {publish(FIRST)}, lora: {{}}}}"]).model
    agreement = export_onnx(model, "model.onnx", photos=photos / "val")
    assert agreement.largest_difference < 1e-4
    assert not [each for each in onnx.load("model.onnx").graph.initializer if "lora" in each.name]


def test_a_method_with_an_inner_loop_adapts_the_adapter(publish, tiny_recipe):
    publish(FIRST)
    settings = ["method={name: maml, inner_steps: 1}", "stages.meta={steps: 1, last_blocks: null}"]
    model = run(
        tiny_recipe, [*QUICK, *settings, "stages.pretrain.steps=0", "evaluate.tasks=2"]
    ).model
    learnt = dict(model.method.named_parameters())
    assert all("lora_" in name and each.any() for name, each in learnt.items())


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_each_library_s_models_open_again_on_their_base(library, publish, tiny_recipe, photos):
    if library == "timm":
        name, home = "test_vit.r160_in1k", Path("hub/models--timm--test_vit.r160_in1k")
        (folder := home / "snapshots" / FIRST).mkdir(parents=True)
        (home / "refs").mkdir()
        (home / "refs" / "main").write_text(FIRST)
        save_file(timm.create_model("test_vit").state_dict(), folder / "model.safetensors")
    else:
        transformers, name = pytest.importorskip("transformers"), "siglip"
        sizes = {key: value for key, value in CONFIG.items() if key != "model_type"}
        transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**sizes)).save_pretrained(
            name
        )
        Path(name, "preprocessor_config.json").write_text('{"size": 16}')
    settings = [*QUICK, f"backbone={{name: {name}, lora: {{}}}}", "stages.pretrain.steps=0"]
    model = run(tiny_recipe, [*settings, "preprocess.size=32"], out="run").model
    assert model.architecture.backbone.options.lora.revision == {"timm": FIRST}.get(library)
    if library == "timm":
        (home / "refs" / "main").write_text(SECOND)
    assert answers(Model.load("run"), photos) == answers(model, photos)
    saved = load_file("run/model/weights.safetensors")
    assert {bool(each.any()) for key, each in saved.items() if "lora_B" in key} == {False, True}


def test_layers_that_a_network_would_only_read_are_adapted_too():
    beit = timm.models.Beit(16, 4, num_classes=0, embed_dim=16, depth=1, num_heads=2)
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    plain = nn.Sequential(nn.Flatten(1, 2), layer)
    for network, target in ((beit, "qkv"), (plain, "linear1")):
        choice = {"name": network, "lora": {"targets": target}}
        backbone = build("protonet", choice, size=16, channels=3).method.backbone
        with torch.no_grad():
            before = backbone(images := torch.randn(2, 3, 16, 16))
            for parameter in backbone.parameters():
                parameter.normal_()
            assert not torch.allclose(backbone(images), before, atol=1e-3)
            torch.testing.assert_close(
                copy_merged(backbone)(images), backbone(images), atol=1e-3, rtol=1e-3
            )


def test_an_adapter_that_no_stage_trains_is_pointed_out(publish, tiny_recipe):
    publish(FIRST)
    frozen = ["stages.pretrain.steps=0", "stages.meta={freeze: backbone, last_blocks: null}"]
    assert not check(tiny_recipe, QUICK).caveats
    (caveat,) = check(tiny_recipe, [*QUICK, "method=castle", *frozen]).caveats
    assert "No stage trains the adapter" in caveat


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("backbone={name: conv4, pools: 3, lora: {}}", "conv4 has none"),
        ("backbone.lora.targets=query", 'has "query" in its name.*qkv'),
        ("backbone.lora=true", "such as {rank: 8}"),
        ("backbone.lora.rank=0", "rank"),
    ],
)
def test_a_wrong_adapter_is_explained(publish, tiny_recipe, setting, message):
    publish(FIRST)
    with pytest.raises(UserError, match=message):
        check(tiny_recipe, [*QUICK, setting])
