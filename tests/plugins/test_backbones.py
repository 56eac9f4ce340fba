import pytest
import timm
import torch
from safetensors.torch import save_file

from fsl_core import Preprocess, UserError, load_recipe
from fsl_core.data.io.decode import decode
from fsl_core.model.published_weights import load_checkpoint
from fsl_plugins.backbones.winograd import Conv3x3, winograd
from support import choose


def backbone(name, size=32, **options):
    return choose("backbone", name, **options).build(Preprocess(size=size))


@pytest.mark.parametrize(
    ("name", "size", "dim"),
    [
        ("conv4", 28, 64),
        ("conv4", 84, 1600),
        ("resnet12", 16, 640),
        ("castle_resnet", 16, 640),
        ("resnet20", 32, 64),
        ("mobilenetv3_small_050", 84, 1024),  # wider than its num_features
        ("test_vit", 96, 64),
    ],
)
def test_gives_features_not_logits(name, size, dim):
    network = backbone(name, size)
    assert network(torch.randn(2, 3, size, size)).shape == (2, dim) == (2, network.dim)


@pytest.mark.parametrize("name", ["conv4", "resnet12", "resnet20", "castle_resnet"])
def test_ours_are_timm_models(name):
    choose("backbone", name)
    assert timm.create_model(name, num_classes=7)(torch.randn(2, 3, 16, 16)).shape == (2, 7)


def test_sizes_that_a_network_cannot_take_are_refused():
    with pytest.raises(UserError, match=r"preprocess\.size=96"):
        backbone("test_vit", 84)
    with pytest.raises(UserError, match="can't take 8×8"):
        _ = backbone("resnet12", 8).dim


def test_pretrained_weights_bring_their_preprocessing():
    recipe = load_recipe("quickstart", ["backbone={name: resnet18.a1_in1k, pretrained: true}"])
    assert (recipe.preprocess.size, recipe.preprocess.channels, recipe.preprocess.crop) == (
        224,
        3,
        0.95,
    )


def test_drop_block_reaches_its_rate_and_rests_in_evaluation():
    torch.manual_seed(0)
    drop = backbone("resnet12", drop_block=0.1, drop_block_steps=2).net.layer3[0].drop
    ones = torch.ones(64, 64, 10, 10)
    rates = [float((drop(ones) == 0).float().mean()) for _ in range(3)]
    assert rates == pytest.approx([0.05, 0.1, 0.1], abs=0.015)
    assert torch.equal(drop.eval()(ones), ones)


@pytest.mark.parametrize("prefix", ["", "module.", "encoder.", "encoder.module."])
@pytest.mark.parametrize("kind", ["safetensors", "feat"])
def test_checkpoints_load_with_their_head(tmp_path, prefix, kind):
    source, target, head = backbone("conv4").net, backbone("conv4").net, torch.randn(5, 256)
    tensors = {prefix + name: t for name, t in source.state_dict().items()} | {"fc.weight": head}
    if kind == "feat":
        torch.save({"params": tensors}, tmp_path / "weights")
    else:
        save_file(tensors, tmp_path / "weights")
    assert torch.equal(load_checkpoint(target, tmp_path / "weights"), head)
    torch.testing.assert_close(target.state_dict(), source.state_dict())


def test_another_networks_checkpoint_is_refused_and_nothing_is_loaded(tmp_path):
    tensors = backbone("conv4").net.state_dict()
    tensors["blocks.9.0.weight"] = tensors.pop("blocks.3.0.weight")
    tensors["blocks.1.0.weight"] = torch.zeros(3)
    save_file(tensors, tmp_path / "other")
    target = backbone("conv4").net
    before = target.blocks[0][0].weight.clone()
    expected = (
        "missing: blocks.3.0.weight; unexpected: blocks.9.0.weight; of another shape: blocks.1"
    )
    with pytest.raises(UserError, match=expected):
        load_checkpoint(target, tmp_path / "other")
    assert torch.equal(target.blocks[0][0].weight, before)


def test_a_checkpoint_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    torch.save({"params": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(UserError, match="plain tensors"):
        load_checkpoint(backbone("conv4").net, tmp_path / "trap.pth")
    assert not (tmp_path / "sprung").exists()


def test_the_trained_resnet12_loads(shared_data):
    head = load_checkpoint(backbone("resnet12", 84).net, shared_data / "resnet12-mini.safetensors")
    assert head.shape == (64, 640)


def test_the_trained_resnet12_gives_its_known_feature(shared_data, real_data):
    path = real_data("mini-imagenet") / "images" / "n0153282900001191.jpg"
    recipe = load_recipe("castle_mini")
    network = recipe.backbone.build(recipe.preprocess).eval()
    head = load_checkpoint(network.net, shared_data / "resnet12-mini.safetensors")
    pixels = torch.from_numpy(decode(path, recipe.preprocess, path.name))
    with torch.no_grad():
        feature = network(recipe.preprocess.apply(pixels[None]))[0]
    logits, classes = (head @ feature).topk(2)
    assert [float(feature.norm()), *logits.tolist()] == pytest.approx(
        [15.53, 17.79, 5.39], abs=0.02
    )
    assert classes.tolist() == [0, 26]


@pytest.mark.parametrize("side", [1, 4, 5, 10, 13, 21, 42])
def test_winograd_is_a_convolution(side):
    maps = torch.randn(5, 3, side, side, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(8, 3, 3, 3, dtype=torch.float64, requires_grad=True)
    results = winograd(maps, weight), torch.conv2d(maps, weight, padding=1)
    torch.testing.assert_close(*results)
    gradients = (torch.autograd.grad(each.sin().sum(), (maps, weight)) for each in results)
    torch.testing.assert_close(*gradients)


def test_a_wide_layer_takes_winograd_and_loses_little_in_float32():
    layer, maps = Conv3x3(160, 160), torch.randn(3, 160, 21, 21)
    exact = torch.conv2d(maps.double(), layer.weight.double(), padding=1)
    assert layer(maps).equal(winograd(maps, layer.weight))
    assert (layer(maps) - exact).std() < 2e-5 * exact.std()


@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
def test_winograd_has_a_convolutions_derivatives_in_float32(capability, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    maps, weights = torch.randn(2, 5, 3, 10, 10), 0.2 * torch.randn(2, 8, 3, 3, 3)

    def derivatives(convolve):
        first = torch.func.grad(lambda *each: convolve(*each).sin().mean(), (0, 1))
        second = torch.func.grad(lambda *each: first(*each)[1].square().sum(), (0, 1))
        return torch.vmap(first)(maps, weights), second(maps[0], weights[0])

    exact = derivatives(lambda *each: torch.conv2d(*each, padding=1))
    torch.testing.assert_close(derivatives(winograd), exact, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("capability", "is_enabled", "is_used"),
    [("AVX512", True, True), ("AVX512", False, False), ("AVX2", True, False)],
)
def test_winograd_takes_onednn_only_with_avx512(capability, is_enabled, is_used, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", is_enabled)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        winograd(torch.randn(2, 3, 10, 10), torch.randn(8, 3, 3, 3))
    kernels = {event.key for event in profile.key_averages()}
    assert "aten::bmm" in kernels
    assert ("mkldnn::_linear_pointwise" in kernels) == is_used


@pytest.mark.parametrize(("trains", "has_amx"), [(True, False), (True, True), (False, False)])
def test_in_bfloat16_only_training_without_amx_takes_winograd(trains, has_amx, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: has_amx)
    layer, maps = Conv3x3(128, 512), torch.randn(11, 128, 10, 10).bfloat16()
    by_winograd = winograd(maps.float(), layer.weight)
    with torch.autocast("cpu"), torch.set_grad_enabled(trains):
        assert layer(maps).float().equal(by_winograd) == (trains and not has_amx)


def test_bgr_reverses_the_channels_before_they_are_normalised():
    red = torch.tensor([255, 0, 0], dtype=torch.uint8).expand(1, 8, 8, 3)
    preprocess = Preprocess(size=8, order="bgr", mean=[0.1, 0.2, 0.3], std=1)
    assert preprocess.apply(red)[0, :, 0, 0].tolist() == pytest.approx([-0.1, -0.2, 0.7])
