"""A user's own photos are kept whole, and benchmarks keep their published preprocessing."""

import numpy as np
import pytest

from fsl_core import fit, load_recipe
from fsl_core.classifier.setup import Setup
from shapes import TINY, save, write_shapes

CROPS = {"name": "resnet18.a1_in1k", "pretrained": True}
IN_MEMORY = (np.zeros((4, 8, 12, 3), np.uint8), [0, 0, 1, 1])


def settings(dataset, backbone, **preprocess):
    recipe = {"dataset": dataset, "backbone": backbone, "method": "protonet"}
    found = load_recipe(recipe | {"preprocess": preprocess}).preprocess
    return found.square, found.crop, found.to_srgb


@pytest.mark.parametrize("backbone", ["conv4", CROPS])
@pytest.mark.parametrize("dataset", [{"name": "image_folder", "root": "."}, IN_MEMORY])
def test_a_recipe_keeps_the_whole_picture_unless_told(dataset, backbone):
    assert settings(dataset, backbone) == ("stretch", 1, True)
    assert settings(dataset, backbone, square="crop", crop=0.9) == ("crop", 0.9, True)


def test_a_benchmark_keeps_its_crop():
    assert settings("mini_imagenet", "conv4") == ("crop", 1, False)
    assert settings("mini_imagenet", CROPS) == ("crop", 0.95, False)


def test_fit_overrules_a_backbones_crop(monkeypatch):
    monkeypatch.setattr(
        "fsl_core.classifier.setup._load_backbone", lambda a: a.backbone.build(a.preprocess)
    )
    found = Setup.of(CROPS["name"], 32).backbone.preprocess
    assert (found.square, found.crop, found.to_srgb) == ("stretch", 1, True)


def test_fit_sees_a_subject_at_the_edge():
    write_shapes(
        "in", 2, write=lambda p, f: save(np.hstack([p, np.full((64, 128), 50, np.uint8)]), f)
    )
    model = fit("in", **TINY).model
    assert not np.allclose(model.embed("in/disc/00.png"), model.embed("in/ring/00.png"))
