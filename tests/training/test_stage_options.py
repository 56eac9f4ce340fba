"""A stage's `sizes`, `seed` and `skip_if_loaded`."""

import pytest
import torch

from fsl_core import UserError, check, run, sweep
from fsl_core.weights import save_weights
from fsl_plugins.backbones.conv4 import Conv4Network

QUICK = ["stages.pretrain.select=null", "stages.meta.select=null", "evaluate.calibration_tasks=0"]


@pytest.mark.parametrize("augment", ["null", "{flip: true}"])
def test_images_have_each_size_for_an_equal_part_of_the_stage(tiny_recipe, monkeypatch, augment):
    sides, forward = [], Conv4Network.forward_features

    def watch(network, images):
        sides.extend([images.shape[-1]] * (network.training and len(images) == 16))
        return forward(network, images)

    monkeypatch.setattr(Conv4Network, "forward_features", watch)
    stage = f"stages.pretrain={{sizes: [8, 12], augment: {augment}}}"
    run(tiny_recipe, [*QUICK, stage, "stages.meta.steps=0"])
    assert sides == [8, 8, 12, 12, 16, 16]


def test_no_size_is_larger_than_the_backbones(tiny_recipe):
    stage = check(tiny_recipe, ["stages.pretrain.sizes=[12, 48]"]).recipe.stages["pretrain"]
    assert [stage.image_size(step, 16) for step in range(6)] == [12, 12, 16, 16, 16, 16]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["backbone.pools=4"], "sizes: pretraining on conv4 can't take 8×8 images"),
        (["stages.pretrain.views=2"], "sizes can't go with views or cache"),
    ],
)
def test_sizes_that_cant_work_are_refused_before_training(tiny_recipe, settings, message):
    with pytest.raises(UserError, match=message):
        check(tiny_recipe, ["stages.pretrain.sizes=[8]", *settings])


def test_seeds_share_a_stage_that_has_its_own_and_the_table_says_so(tiny_recipe, tmp_path):
    def train(name, *settings):
        done = sweep(tiny_recipe, [*QUICK, *settings], seeds=[1, 2], stages=tmp_path / name)
        stages = sorted(each.name.partition("-")[0] for each in (tmp_path / name).glob("*.json"))
        return stages, any("share a pre-training" in each for each in done.comparison.notes)

    assert train("own") == (["meta", "meta", "pretrain", "pretrain"], False)
    assert train("shared", "stages.pretrain.seed=0") == (["meta", "meta", "pretrain"], True)


def test_a_weights_file_stands_in_for_a_stage_only_if_that_asks(tiny_recipe, tmp_path):
    torch.manual_seed(0)
    network = Conv4Network(img_size=16, width=8, pools=3)
    save_weights(tmp_path / "conv4.safetensors", network.state_dict())
    loaded = f"backbone.weights={tmp_path}/conv4.safetensors"
    skips = "stages.pretrain.skip_if_loaded=true"

    def list_stages(*settings):
        return list(check(tiny_recipe, settings).recipe.active_stages)

    assert list_stages(loaded) == list_stages(skips) == ["pretrain", "meta"]
    assert list_stages(loaded, skips) == ["meta"]
