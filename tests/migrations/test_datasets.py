"""A stored run lists its files as it did, though today's reader wouldn't."""

from pathlib import Path

from fsl_core.components.registry import installed
from fsl_core.migrations.datasets import frozen, upgrade
from shapes import at


def listed(root="in", **stored):
    section = upgrade({"name": "image_folder", "root": Path(root), **stored})
    dataset = frozen(section.pop("name"), installed().find)
    parts = dataset(dataset.Options(**section)).unchecked()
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


def test_a_manifest_may_be_in_windows_1252_and_its_flags_are_ignored():
    touch("1.jpg", "2.jpg")
    Path("in/a.csv").write_text("path,label,is_valid\n1.jpg,héron,0\n2.jpg,-1,1\n", "cp1252")
    assert listed("in/a.csv", rules=2) == {"all": {"-1": 1, "héron": 1}}


def test_other_sections_keep_their_names_and_options():
    assert upgrade({"name": "mini_imagenet"}) == {"name": "mini_imagenet", "auxiliary": True}
    assert upgrade({"name": "mine", "rules": 3}) == {"name": "mine", "rules": 3}
    assert frozen("mine", installed().find) is None
