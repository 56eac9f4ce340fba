"""A stored run lists its files as it did, though today's reader wouldn't."""

from pathlib import Path

import pytest
import torch

from fsl_core import Preprocess
from fsl_core.components.registry import installed
from fsl_core.data.decoded import Data
from fsl_core.migrations.datasets import frozen, upgrade
from fsl_core.runtime import Runtime
from shapes import SHAPES, at, draw, save


def stored_dataset(root="in", **stored):
    section = upgrade({"name": "image_folder", "root": Path(root), **stored})
    dataset = frozen(section.pop("name"), installed().find)
    return dataset(dataset.Options(**section))


def listed(root="in", **stored):
    parts = stored_dataset(root, **stored).unchecked()
    return {n: dict(zip(s.classes, s.counts.tolist(), strict=True)) for n, s in parts.items()}


def touch(*names):
    for name in names:
        at(Path("in", name)).touch()


def test_the_first_listing_has_thumbnails_and_fewer_formats_and_splits():
    touch("a/1.jpg", "a/@eaDir/1.jpg", "b/1.jpg", "b/2.jp2", "b/3.jp2")
    assert (listed(), listed(rules=2)) == ({"all": {"a": 2, "b": 1}}, {"all": {"a": 1, "b": 3}})
    touch("x/train_set/a/1.jpg", "x/test_set/a/1.jpg")
    assert listed("in/x") == {"all": {"test_set": 1, "train_set": 1}}
    assert listed("in/x", rules=2) == {"test": {"a": 1}, "train": {"a": 1}}


def test_folders_stay_classes_beside_a_table():
    touch("part_1/1.jpg", "part_2/2.jpg", "Skip/3.jpg")
    Path("in/a.csv").write_text("path,label\npart_1/1.jpg,cat\npart_2/2.jpg,dog\n")
    assert listed(rules=2) == {"all": {"Skip": 1, "part_1": 1, "part_2": 1}}


@pytest.mark.warns("read as Windows-1252")
def test_a_manifest_may_be_in_windows_1252_and_its_flags_are_ignored():
    touch("1.jpg", "2.jpg")
    Path("in/a.csv").write_text("path,label,is_valid\n1.jpg,héron,0\n2.jpg,-1,1\n", "cp1252")
    assert listed("in/a.csv", rules=2) == {"all": {"-1": 1, "héron": 1}}


def test_other_sections_keep_their_names_and_options():
    mini = {"name": "mini_imagenet"}
    assert upgrade(mini) == mini | {"auxiliary": True, "flat_val": False}
    assert upgrade({"name": "mine", "rules": 3}) == {"name": "mine", "rules": 3}
    assert frozen("mine", installed().find) is None


@pytest.mark.warns("Found copies")
def test_copies_stay_in_the_figures():
    for shape in SHAPES[:4]:
        for copy in range(4):
            save(draw(shape), f"in/{shape}/{copy}.png")
    splits = stored_dataset(rules=2).splits()
    data = Data(splits, Preprocess(size=32), Runtime(torch.device("cpu")))
    assert (len(data["test"]), len(data["seen_test"])) == (8, 2)
    assert "seen-class figures are too high" in data.splits.caveats[-1]
