import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from fsl_core import evaluate, fit, run
from shapes import FLAGS, SHAPES, TINY, draw, save, write_shapes
from support import class_images

UNTRAINED = [
    "dataset.root=in",
    "stages={pretrain: {steps: 0}, meta: {steps: 0}}",
    "evaluate.ways=2",
]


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


@pytest.mark.parametrize("noise", [0, 2])
def test_fit_doesnt_learn_random_labels_from_copies(noise, capsys):
    write_copies(noise=noise)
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


def test_a_run_holds_out_whole_pictures_but_a_stored_one_keeps_its_split(tiny_recipe):
    write_copies(noise=2)
    new = run(tiny_recipe, UNTRAINED)
    train, val, test = (
        pictures(getattr(new.data.splits, n)) for n in ("train", "seen_val", "seen_test")
    )
    assert val and test and not (train & val or train & test or val & test)
    assert any("near duplicates: 96 images" in caveat for caveat in new.caveats)

    old = run(tiny_recipe, [*UNTRAINED, "dataset.rules=1"], out="old")
    assert pictures(old.data.splits.train) & pictures(old.data.splits.seen_test)
    stored = yaml.safe_load(Path("old/recipe.yaml").read_text())
    del stored["dataset"]["rules"]  # as the first release wrote it
    Path("old/recipe.yaml").write_text(yaml.safe_dump(stored, sort_keys=False))
    resumed = run(tiny_recipe, UNTRAINED, out="old", resume=True)
    assert resumed.data.fingerprint == evaluate("old").data.fingerprint == old.data.fingerprint


def test_classes_that_are_one_clip_each_are_warned_of(tiny_recipe, capsys):
    for shape in SHAPES:
        for frame in range(10):
            save(draw(shape) + np.uint8(frame), f"in/{shape}/{frame}.png")
    assert any("figures are too high" in caveat for caveat in run(tiny_recipe, UNTRAINED).caveats)
    assert fit("in", **TINY).accuracy_range == (0, 100)
    assert "the forecast means nothing" in capsys.readouterr().err
