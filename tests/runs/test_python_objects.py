"""Classes, modules and data that exist only in Python."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from fsl_core import Episodes, Method, Model, Tags, UserError, benchmark, build, check, ops, run
from support import class_images

pytestmark = pytest.mark.warns("No stage has trained this model")
IMAGES = np.concatenate([class_images(f"class{label}", 8) for label in range(12)])
LABELS = np.repeat(np.arange(12), 8)
TENSORS = torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255
TASKS = {"ways": 3, "shots": 1, "queries": 3, "tasks": 30}


class Nearest(Method):
    def adapt(self, support):
        return support.mean()

    def score(self, state, query):
        return -ops.squared_distance(query, state)


class Plain(nn.Module):
    """It takes one size alone, and calls `view`."""

    def __init__(self):
        super().__init__()
        self.convolution, self.linear = nn.Conv2d(3, 4, 4, 4), nn.Linear(64, 16)

    def forward(self, images):
        return self.linear(self.convolution(images).view(len(images), -1))


def accuracies(model, data):
    return benchmark(model, data, **TASKS).values["test/3w1s/u_to_u"][0]


def test_a_benchmark_is_right_and_writes_nothing_here():
    found = accuracies(build(Nearest, nn.Identity()), (IMAGES, LABELS))
    tasks = Episodes(Episodes.Options(ways=3, queries=3, tasks=500), LABELS, [0, 0, 3, 1, 0]).draw(
        0
    )
    pixels = TENSORS.flatten(1)
    said = torch.cdist(pixels[tasks.query[:30]], pixels[tasks.support[:30, :, 0]]).argmin(-1)
    assert found == pytest.approx(100 * (said == torch.arange(9) // 3).float().mean(1).numpy())
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    "data",
    [
        torch.utils.data.TensorDataset(TENSORS, torch.from_numpy(LABELS)),
        (TENSORS.numpy(), 3 + 7 * LABELS),
        [
            (Image.fromarray(image), f"{label:02d}")
            for image, label in zip(IMAGES, LABELS, strict=True)
        ],
        {"test": (IMAGES, LABELS)},
    ],
    ids=["tensors", "labels with gaps", "PIL and names", "one split"],
)
def test_every_form_of_the_same_data_gives_the_same_results(data):
    model = build(Nearest, Plain(), size=16)
    assert np.array_equal(accuracies(model, data), accuracies(model, (IMAGES, LABELS)))


def test_a_module_sees_normalised_images_as_they_were_given():
    normalised = (TENSORS - torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1)) / 0.2
    recipe = {"dataset": (normalised, LABELS), "backbone": nn.Identity(), "method": Nearest}
    plan = check(recipe | {"evaluate": TASKS})
    pixels = torch.from_numpy(np.stack(list(plan.splits.train.source.raw())))
    torch.testing.assert_close(plan.recipe.preprocess.apply(pixels), normalised, atol=1e-5, rtol=0)


def test_splits_give_generalized_results():
    parts = {"train": LABELS < 6, "val": (LABELS > 5) & (LABELS < 9), "test": LABELS > 8}
    data = {name: (IMAGES[kept], LABELS[kept]) for name, kept in parts.items()}
    results = benchmark(build("centred_cosine", nn.Identity()), data, **TASKS)
    assert results.metrics["test/3w1s/hm_calibrated"]["mean"] > 80
    assert "test/3w1s/hm" not in benchmark(build("centred_cosine"), data["test"], **TASKS).metrics


def test_a_mapping_of_objects_trains_and_leaves_the_module_alone(photos):
    network = Plain()
    before = network.linear.weight.clone()
    stages = {"meta": {"steps": 3, "sampler": {"ways": 3, "queries": 2}}}
    recipe = {"dataset": (IMAGES, LABELS), "backbone": network, "method": Nearest, "stages": stages}
    done = run(recipe | {"evaluate": TASKS, "tracker": "none"})
    trained = Model.load(done.folder).method.backbone.net.linear.weight
    assert network.linear.weight.equal(before) and 0 < (trained - before).abs().max() < 0.1
    assert accuracies(done.model, (IMAGES, LABELS)).mean() > 50
    larger = build(Nearest, network, size=16).add_classes(photos / "val", replace=True)
    assert len(list(larger.predict(photos / "val"))) == 48


def test_a_mapping_extends_a_recipe_and_its_mistakes_are_named(tiny_recipe):
    assert check({"extends": str(tiny_recipe), "method": Nearest}).recipe.method.name == "nearest"
    with pytest.raises(UserError, match=r"evaluate\.shot is not an option"):
        check({"extends": str(tiny_recipe), "evaluate": {"shot": 1}})


def test_a_cell_that_is_run_again_replaces_its_class():
    for _ in range(2):

        class MyMethod(Nearest):
            pass

        assert (
            type(build(MyMethod, Plain(), size=16).method) is MyMethod
            and MyMethod.name == "my_method"
        )

    class Impostor(Nearest):
        name = "protonet"

    with pytest.raises(UserError, match='already has a method "protonet"'):
        build(Impostor)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((IMAGES, LABELS[1:]), "96 images for 95 labels"),
        ((TENSORS.flatten(1), LABELS), r"an image is float32 \[768\]"),
        ((TENSORS * torch.nan, LABELS), "NaN"),
        (torch.utils.data.TensorDataset(TENSORS), r"must be \(image, label\)"),
        ((IMAGES[6:], LABELS[6:]), 'class "0" in the given data .* has 2 images'),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(UserError, match=message):
        benchmark(build(Nearest, nn.Identity()), data, **TASKS)


def test_a_module_that_takes_one_size_alone_needs_it_given():
    with pytest.raises(UserError, match=r"can't take 84×84 images.*size"):
        build(Nearest, Plain())


def test_tags_are_declared_inherited_or_follow_from_what_is_defined():
    class Transductive(Nearest):
        tags = Tags(transductive=True)

    class Generalized(Transductive):
        def score_seen(self, state, query): ...

    class Declared(Generalized):
        tags = Tags(generalized=False, cacheable=False)

    assert Nearest.tags == Tags(False, False, False, True, False)
    assert Generalized.tags == Tags(True, True, False, True, False)
    assert Declared.tags == Tags(False, False, False, False, False)
