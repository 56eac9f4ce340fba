import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import Preprocess, UserError, fit, run
from fsl_core.data.decoded import Data
from fsl_core.runtime import Runtime
from shapes import FLAGS, SHAPES, TINY, draw, save, write_shapes
from support import choose, class_images

UNTRAINED = [
    "dataset.root=in",
    "stages={pretrain: {steps: 0}, meta: {steps: 0}}",
    "evaluate.ways=2",
]
pytestmark = pytest.mark.warns("copies or near (duplicates|copies)", "under two labels")


def write_copies(classes=6, pictures=8, noise=0):
    """Labels mean nothing. The copies of a picture are far apart in the order of names."""
    random = np.random.default_rng(0)
    for label in range(classes):
        for place, pixels in enumerate(class_images("same", classes * pictures)[label::classes]):
            for copy in range(3):
                blurred = pixels.repeat(2, 0).repeat(2, 1) + random.normal(0, noise, (32, 32, 3))
                save(blurred.clip(0, 255).astype(np.uint8), f"in/c{label}/{copy}_{place}.png")


def pictures(split):
    return {(Path(n := split.source.name(row)).parent.name, n[-5]) for row in split.rows}


def test_fit_doesnt_learn_random_labels_from_copies(capsys):
    write_copies(noise=2)
    assert fit("in", **TINY).accuracy < 35
    assert "96 images of 144" in capsys.readouterr().err


def test_one_picture_under_two_labels_is_named(fsl):
    shutil.copytree(write_shapes("in") / "disc", "in/round")
    error = fsl("fit", "in", "--out", "model", *FLAGS).err
    assert "under two labels 6 times" in error and '"disc" and "round"' in error


def test_validation_photos_that_copy_training_ones_are_left_out():
    write_shapes("in/train", 4)
    write_shapes("in/val", 3, start=3)
    assert int(fit("in", **TINY).basis.split()[0]) <= 2 * len(SHAPES)


def test_a_run_holds_out_whole_pictures(tiny_recipe):
    write_copies(noise=2)
    new = run(tiny_recipe, UNTRAINED)
    train, val, test = (
        pictures(getattr(new.data.splits, n)) for n in ("train", "seen_val", "seen_test")
    )
    assert val and test and not (train & val or train & test or val & test)
    assert any("near duplicates: 96 images" in caveat for caveat in new.caveats)
    assert not any(".png" in caveat for caveat in new.caveats)


def decoded(**options):
    splits = choose("dataset", "image_folder", root=Path("in"), **options).build().splits()
    return Data(splits, Preprocess(size=32), Runtime(torch.device("cpu")))


def write_pictures(layout):
    """By folder, the number of each picture. A negative one is a noisy copy."""
    images, random = class_images("same", 40), np.random.default_rng(0)
    for folder, numbers in layout.items():
        for place, number in enumerate(numbers):
            pixels = images[abs(number)].repeat(2, 0).repeat(2, 1)
            pixels = pixels + random.normal(0, 2 * (number < 0), pixels.shape)
            save(pixels.clip(0, 255).astype(np.uint8), f"in/{folder}/{place}_{abs(number)}.png")


def numbers(data, name):
    split = data.splits.named()[name]
    assert data[name].rows.tolist() == split.rows.tolist() and data[name].classes == split.classes
    return [int(Path(split.source.name(row)).stem.partition("_")[2]) for row in split.rows]


def test_each_picture_is_tested_once_and_none_that_is_trained_on():
    write_pictures(
        {"train/a": [1, 2], "train/b": [3, 4], "seen_test/a": [-1, 5], "seen_val/a": [5, 6, 2]}
        | {"test/c": [7, -7, 8, 3], "test/d": [9, 9], "test/e": [-4]}
        | {"val/f": [10, -8], "val/g": [11, 1]}
    )
    data = decoded()
    assert {name: numbers(data, name) for name in data} == {
        "train": [1, 2, 3, 4],
        "val": [10, 11],
        "test": [7, 8, 9],
        "seen_val": [6],
        "seen_test": [5],
    }
    assert data["test"].classes == ("c", "d")
    said = "4 images of test (leaving none in 1 class), 1 image of seen_test, 2 images of val"
    assert said in data.splits.caveats[-1]


def test_sessions_test_on_no_copy_of_a_shot():
    write_pictures(
        {"train/a": [1, 2], "train/b": [3, 4], "train/c": [5, 5, 6]}
        | {"test/a": [1, 7], "test/b": [8], "test/c": [-6, 9]}
    )
    data = decoded(base_classes=2, holdout=(0, 0))
    found = [numbers(data, name) for name in ("seen_test", "test", "test_shots")]
    assert found == [[7, 8], [9], [5, 5, 6]]


@pytest.mark.warns("the forecast means nothing")
def test_classes_that_are_one_clip_each_give_no_figure(tiny_recipe, capsys):
    for shape in SHAPES:
        for frame in range(10):
            save(draw(shape) + np.uint8(frame), f"in/{shape}/{frame}.png")
    with pytest.raises(UserError, match="is a copy or near copy"):
        run(tiny_recipe, UNTRAINED)
    assert fit("in", **TINY).accuracy_range == (0, 100)
    assert "the forecast means nothing" in capsys.readouterr().err
