"""Training part of a backbone, on part of the images."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from fsl_core import ClassCounts, Preprocess, UserError, check, evaluate, run
from fsl_core.data.augment import Augment, Distortion
from fsl_core.data.images import Images
from fsl_core.data.io import row_file as records
from fsl_core.data.io.row_file import Records
from fsl_core.features.cut import Cut, before_last_blocks, is_among
from fsl_core.features.encoder import Encoder
from fsl_core.features.trunk import Trunk
from fsl_core.model.model import Architecture
from fsl_core.training.step import TrainingStep

LAST = "stages.meta.last_blocks=1"
CUTS = {
    "conv4": "blocks.3.0",
    "resnet12": "layer4.0",
    "resnet20": "stages.2.0",
    "test_resnet": "layer4.0",
    "test_vit": "blocks.5",
    "test_convnext": "stages.3.downsample.0",
    "test_efficientnet": "blocks.4.0.conv_pw",
    "swin_tiny_patch4_window7_224": "layers.3.downsample.norm",
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def trunk_images(monkeypatch):
    """The size of each batch that goes through cached layers."""
    sizes, view = [], Trunk._view
    monkeypatch.setattr(Trunk, "_view", lambda s, *a: sizes.append(len(a[1])) or view(s, *a))
    return sizes


def build(backbone, method="protonet", size=32):
    architecture = Architecture(backbone=backbone, method=method, preprocess=Preprocess(size=size))
    return architecture.build(ClassCounts(3)).eval()


@pytest.mark.parametrize("backbone", CUTS)
def test_a_cut_network_has_the_whole_ones_features_and_gradients(backbone):
    method, images = build(backbone), torch.randn(3, 3, 32, 32)
    frozen = before_last_blocks(method, 1)
    cut = Cut.find(method, frozen, images[:2])
    assert cut.name == f"backbone.net.{CUTS[backbone]}"
    trained = [p for name, p in method.named_parameters() if not is_among(name, frozen)]
    assert 0 < len(trained) < len([*method.parameters()]) / 2
    whole, parts = method.encode(images), cut.after(cut.before(images).detach())
    torch.testing.assert_close(parts, whole)
    expected, found = (torch.autograd.grad(f.square().sum(), trained) for f in (whole, parts))
    torch.testing.assert_close(found, expected)


def test_no_cut_comes_after_something_that_learns_is_random_or_runs_twice():
    images = torch.randn(2, 3, 32, 32)
    without_token = ["backbone.net.patch_embed", "backbone.net.blocks.0"]
    assert Cut.find(build("test_vit"), without_token, images).name.endswith("patch_embed.norm")
    assert Cut.find(build("conv4"), ["backbone.net.blocks.2"], images) is None
    two_views = build("conv4", "whitened_views")
    assert Cut.find(two_views, ["backbone.net.blocks.0"], images) is None
    method = build("conv4")
    method.backbone.net.blocks.insert(1, nn.Dropout(0.5))
    frozen = ["backbone.net.blocks.0", "backbone.net.blocks.2"]
    assert Cut.find(method, frozen, images).name == "backbone.net.blocks.1"


@pytest.mark.parametrize("method", ["castle", "relationnet", "gcr"])
@pytest.mark.slow
def test_the_cache_changes_only_rounding(tiny_recipe, trunk_images, method):
    settings = [f"method={method}", LAST, "stages.meta.select=null"]
    plain = run(tiny_recipe, [*settings, "stages.meta.cache=false"])
    assert not trunk_images
    cached = run(tiny_recipe, settings)
    assert trunk_images
    weights = [each.model.method.state_dict() for each in (cached, plain)]
    torch.testing.assert_close(*weights, atol=2e-3, rtol=2e-3)
    for key, figures in plain.results.metrics.items():
        assert cached.results.metrics[key]["mean"] == pytest.approx(figures["mean"], abs=1.5)


def test_only_the_last_block_changes(tiny_recipe):
    before, after = (
        run(tiny_recipe, [setting]).model.method.backbone.state_dict()
        for setting in ("stages.meta.steps=0", LAST)
    )
    changed = {name.split(".")[2] for name in before if not before[name].equal(after[name])}
    assert changed == {"3"}


@pytest.mark.warns("meta-trained at 1 shot, and is tested at 2")
def test_first_layers_run_once_an_image_across_steps_splits_and_runs(tiny_recipe, trunk_images):
    first = run(tiny_recipe, ["stages.meta.freeze=[backbone.net.blocks.0]", "method=protonet"])
    assert sum(trunk_images) == sum(map(len, first.data.values()))
    trunk_images.clear()
    run(tiny_recipe, ["stages.meta.last_blocks=3"])
    evaluate(first.folder, ["evaluate.shots=2"])
    assert not trunk_images
    run(tiny_recipe, ["stages.meta.last_blocks=3", "seed=1"])
    assert trunk_images


def test_views_differ_and_repeat_whatever_the_batch(tiny_run):
    method, images = tiny_run.model.method, tiny_run.data["train"]
    trunk, augment = (
        Trunk.of(method, ["backbone.net.blocks.0"], images.runtime),
        Distortion(Augment(rotate=30)),
    )
    together = trunk.features(images, np.array([1, 0, 0, 0]), np.array([2, 0, 1, 2]), augment)
    assert torch.pdist(together).min() > 1e-3
    shutil.rmtree("cache/trunks")
    alone = trunk.features(images, np.array([0]), np.array([2]), augment)
    torch.testing.assert_close(alone[0], together[3], atol=1e-3, rtol=1e-3)


def test_a_stage_draws_its_views_and_spares_what_may_not_be_augmented(tiny_recipe, monkeypatch):
    seen, features = {True: set(), False: set()}, Trunk.features

    def spy(trunk, images, index, views=None, augment=None):
        for label, view in zip(images.labels[index], () if views is None else views, strict=False):
            seen[label >= 8].add(view)
        return features(trunk, images, index, views, augment)

    monkeypatch.setattr(Trunk, "features", spy)
    stage = "stages.meta={last_blocks: 1, views: 3, augment: {flip: true}}"
    run(tiny_recipe, ["method={name: gcr, augment_base: false}", stage])
    assert seen == {True: {1, 2, 3}, False: {0}}


@pytest.mark.warns("its disk is nearly full")
def test_missing_damaged_and_unwritable_rows_are_not_found(monkeypatch, capsys):
    file, values = Records(Path.cwd() / "rows", 3), np.arange(6, dtype=np.float16).reshape(2, 3)
    file.write(np.array([4, 1]), values)
    found_values, found = file.read(np.arange(6))
    assert np.flatnonzero(found).tolist() == [1, 4] and (found_values[[4, 1]] == values).all()
    file.path.write_bytes(file.path.read_bytes()[:-1] + b"\x01")
    monkeypatch.setattr(records, "SPARE_BYTES", 2**62)
    file.write(np.array([0]), values[:1])
    assert np.flatnonzero(file.read(np.arange(6))[1]).tolist() == [1]
    assert "nearly full" in capsys.readouterr().err


def test_a_frozen_backbone_embeds_no_image_again_for_another_run(tiny_recipe, monkeypatch):
    sizes, encode = [], Encoder._encode_some
    monkeypatch.setattr(
        Encoder, "_encode_some", lambda s, *a: sizes.append(len(a[1])) or encode(s, *a)
    )
    frozen = ["method=leo", "stages.pretrain.steps=0", "stages.meta.freeze=backbone"]
    first = run(tiny_recipe, frozen, out="first")
    assert sizes
    sizes.clear()
    assert run(tiny_recipe, frozen, out="second").results.metrics == first.results.metrics
    assert not sizes


@pytest.mark.warns("3 validation images of each seen class are trained on")
def test_held_out_images_are_trained_on_and_then_never_validate(tiny_recipe, monkeypatch):
    drawn, gathered, forward, take = set(), [], TrainingStep.forward, Images.gather

    def spy(step, draw):
        if step.stage.held_out:
            drawn.update(step.images.hashes[np.append(draw.support, draw.query)].tolist())
        return forward(step, draw)

    monkeypatch.setattr(TrainingStep, "forward", spy)
    monkeypatch.setattr(Images, "gather", lambda s, i: gathered.append(s.hashes[i]) or take(s, i))
    stage = "stages.meta={held_out: 3, freeze: backbone, sampler: {seen_queries: 8}}"
    done = run(tiny_recipe, ["dataset.holdout=[5, 2]", stage])
    seen_val = done.data["seen_val"]
    assert drawn == set(seen_val.first(3).hashes.tolist())
    uses = Counter(np.concatenate(gathered).tolist())
    assert {uses[each] for each in seen_val.hashes.tolist()} == {1}
    assert len(done.model.examples) == 8 * 2
    assert "3 validation images of each seen class are trained on" in done.caveats[0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("last_blocks=5", "stages.meta.last_blocks is 5, but conv4 has 4 blocks"),
        ("views=2", "Set the stage's augment"),
        ("held_out=2", "2 are to be trained on, and one must be left"),
        ("held_out=1", "what stages.meta.held_out keeps has 1 image; 1 shot and 2 queries"),
        ("per_class=2", "what stages.meta.per_class keeps has 2 images"),
    ],
)
def test_what_cant_work_is_refused_before_training(tiny_recipe, setting, message):
    with pytest.raises(UserError, match=message):
        check(tiny_recipe, [f"stages.meta.{setting}"])


def test_a_resumed_run_cant_take_up_a_new_option(tiny_recipe, tiny_run):
    shutil.copytree(tiny_run.folder, "run")
    with pytest.raises(UserError, match=r"last_blocks was .*, and is now 1"):
        run(tiny_recipe, [LAST], out="run", resume=True)
