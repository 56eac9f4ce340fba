import json

import pytest
import torch

from fsl_core import UserError, check, load_recipe, run
from support import choose


def stage(tiny_recipe, options):
    return load_recipe(tiny_recipe, [f"stages.meta={{lr: 2, steps: 4, {options}}}"]).stages["meta"]


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ("schedule: constant", [2, 2, 2, 2]),
        ("schedule: cosine", [2, 1 + 0.5**0.5, 1, 1 - 0.5**0.5]),
        ("schedule: {name: step, factor: 0.1, every: 3}", [2, 2, 2, 0.2]),
        ("schedule: constant, warmup: 3", [0.5, 1, 1.5, 2]),
        ("schedule: {name: step, factor: 0.5, every: 1}, warmup: 1", [1, 1, 0.5, 0.25]),
    ],
)
def test_schedules_and_warm_up_by_hand(tiny_recipe, options, rates):
    assert [*map(stage(tiny_recipe, options).learning_rate, range(4))] == pytest.approx(rates)


def test_lr_scale_multiplies_the_step_of_a_part_and_nested_parts_multiply(tiny_recipe):
    def weights(options):
        settings = ["stages.pretrain.steps=0", f"stages.meta={{select: null, lr: 1, {options}}}"]
        return run(tiny_recipe, settings).model.method.state_dict()

    start, plain = weights("steps: 0"), weights("steps: 1")
    scaled = weights("steps: 1, lr_scale: {backbone: 0.5, backbone.net.blocks.1: 4}")
    blocks = "backbone.net.blocks"
    for name, factor in {
        "head.weight": 1,
        f"{blocks}.0.0.weight": 0.5,
        f"{blocks}.1.0.weight": 2,
    }.items():
        assert not plain[name].allclose(start[name])
        torch.testing.assert_close(scaled[name] - start[name], factor * (plain[name] - start[name]))


@pytest.mark.parametrize(
    ("name", "made"), [("adamw", "AdamW"), ("timm/adam", "Adam"), ("lamb", "Lamb"), ("sgd", "SGD")]
)
def test_optimisers_by_name(tiny_recipe, name, made):
    parameters = [("weight", torch.nn.Parameter(torch.zeros(2, 2)))]
    optimizer = stage(tiny_recipe, f"optimizer: {name}").build_optimizer(parameters)
    assert type(optimizer).__name__ == made and optimizer.param_groups[0]["weight_decay"] == 5e-4


def test_one_of_timms_trains_with_its_arguments(tiny_recipe):
    def losses(optimizer):
        done = run(tiny_recipe, ["stages.meta.steps=0", f"stages.pretrain.optimizer={optimizer}"])
        return json.loads((done.folder / "curves.json").read_text())["stages"]["pretrain"]

    assert losses("lion") != losses("{name: lion, arguments: {betas: [0.1, 0.2]}}")


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        ("adamm", "Did you mean adam"),
        ("adahessian", "second derivatives"),
        ("{name: lamb, arguments: {beats: 1}}", "stages.meta.optimizer: timm can't make lamb"),
    ],
)
def test_an_optimiser_that_cant_work_is_refused_before_training(tiny_recipe, optimizer, message):
    with pytest.raises(UserError, match=message):
        check(tiny_recipe, [f"stages.meta.optimizer={optimizer}"])


def test_cutout_fills_one_square_with_the_mean():
    torch.manual_seed(0)
    images = torch.rand(50, 3, 16, 16)
    cut = choose("augmentation", "cutout", side=0.25).build().apply(images)
    changed = (cut != images).all(1)
    assert changed.sum((1, 2)).max() == 16 and changed.any(2).sum(1).max() == 4
    means = images.mean((2, 3), keepdim=True).expand_as(images)
    assert cut[cut != images].equal(means[cut != images])
