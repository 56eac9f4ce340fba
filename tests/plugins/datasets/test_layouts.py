"""`fit`, `add`, `test` and `run` all read these."""

import os
import shutil
import unicodedata
from pathlib import Path

import pytest

from fsl_core import Manifest, Model, UserError
from fsl_core.model.photos import TO_TEST, list_photos, read_photos
from shapes import FLAGS, SHAPES, at, write_shapes
from support import choose

ROWS = [(f"im{number}", name) for number, name in enumerate(["cat", "dog"] * 2)]
EXPECTED = {"cat": ["im0", "im2"], "dog": ["im1", "im3"]}


def files(folder, name="{stem}.jpg"):
    for stem, label in ROWS:
        at(Path(folder, name.format(stem=stem, label=label))).touch()


def table(path, header, row):
    lines = [row.format(stem=s, label=n, cat=int(n == "cat"), dog=int(n == "dog")) for s, n in ROWS]
    at(path).write_text("\n".join(filter(None, [header, *lines])))


def found(photos, *wanted):
    split = list_photos(photos, *wanted)
    stems = [Path(split.source.name(row)).stem for row in split.rows]
    return {
        n: [s for s, i in zip(stems, split.labels, strict=True) if split.classes[i] == n]
        for n in split.classes
    }


@pytest.mark.parametrize(
    "splits",
    [
        ("train", "valid", "test"),
        ("Training", "validation", "Testing"),
        ("wrapper/training_set", "wrapper/val_set", "wrapper/test_set"),
        ("seg_train/seg_train", "val", "seg_test/seg_test"),
    ],
)
def test_split_folders_in_their_usual_spellings(splits):
    for folder, prefix in zip(splits, ("", "v", "t"), strict=True):
        files(f"in/{folder}", f"{{label}}/{prefix}{{stem}}.jpg")
    for root in ("in", shutil.make_archive("packed", "zip", "in")):
        assert found(root) == EXPECTED and found(root, TO_TEST)["cat"] == ["tim0", "tim2"]
        assert set(read_photos(root)) == {"train", "val", "test"}


@pytest.mark.warns("Found copies")
def test_each_command_says_what_it_took(fsl):
    for start, split in enumerate(("train", "valid", "test")):
        write_shapes(f"in/{split}", 4, start=4 * start)
    fitted = fsl("fit", "in", "--out", "model", *FLAGS)
    assert "taking the train split" in fitted.err and "validation photos" in fitted.out
    assert Model.load("model").classes == SHAPES
    assert "taking the train split" in fsl("add", "model", "in", "--out", "b", "--replace").err
    assert "taking the test split, in/test: 24 images" in fsl("test", "model", "in").err


@pytest.mark.warns("subfolders are merged")
def test_a_class_may_be_called_train_or_be_alone():
    for name in ("train/steam", "bus", "car", "van"):
        files(f"in/{name}")
    assert list(found("in")) == ["bus", "car", "train", "van"]
    files("one/cat")
    files("one/cat/more", "more.jpg")
    assert list(found("one")) == list(found(shutil.make_archive("one", "zip", "one"))) == ["cat"]


@pytest.mark.warns("has no class folders")
def test_splits_with_no_labels_are_not_classes():
    files("in/train")
    files("in/test")
    with pytest.raises(UserError, match="named as a split, but has no class folders"):
        found("in")


@pytest.mark.warns("subfolders are merged")
def test_merged_subfolders_are_named(capsys):
    files("in/pets", "{label}/{stem}.jpg")
    files("in/wild")
    assert list(found("in")) == ["pets", "wild"]
    assert 'in/pets/dog is read as "pets"' in capsys.readouterr().err


@pytest.mark.warns("isn't in UTF-8", "read as two classes")
def test_a_name_has_one_spelling_and_twins_are_shown(capsys):
    for name in (
        "héron",
        unicodedata.normalize("NFD", "héron"),
        os.fsdecode(b"h\xe9ron"),
        "Cat",
        "cat ",
    ):
        files(f"in/{name}")
    assert sorted(map(len, found("in").values())) == [4, 4, 12]
    assert '"Cat" and "cat "' in capsys.readouterr().err


MANIFESTS = {
    "ids": ("labels.csv", "id,label", "{stem},{label}", "train"),
    "ids by split": ("train.csv", "label,image_id", "{label},{stem}", "train_images"),
    "beside": ("labels.csv", "file,label", "{stem}.jpg,{label}", "photos"),
    "one-hot": ("train/_classes.csv", "filename, cat, dog", "{stem}.jpg, {cat}, {dog}", "train"),
    "label studio": (
        "export.csv",
        "annotation_id,annotator,choice,id,image",
        "1,1,{label},7,/data/upload/1/0a1b2c3d-{stem}.jpg",
        "images",
    ),
    "spaces": ("train.txt", "", "my photos/{stem}.jpg {label}", "my photos"),
}


@pytest.mark.parametrize("kind", MANIFESTS)
@pytest.mark.warns("lists no labelled images")
def test_manifests_of_other_tools(kind):
    name, header, row, folder = MANIFESTS[kind]
    files(f"in/{folder}")
    table(f"in/{name}", header, row)
    if kind.startswith("ids"):
        files("in/test")
        table("in/sample_submission.csv", "id,label", "{stem},cat")
    if kind == "ids by split":
        table("in/test.csv", "image_id", "{stem}")
    assert found(f"in/{name}") == found("in") == EXPECTED
    assert f"/{folder}/" in list_photos(f"in/{name}").source.name(0)


def test_the_error_suggests_the_options_that_settle_it():
    files("elsewhere")
    table("in/a.csv", "photo,species,site", "{stem}.jpg,{label},wood")
    with pytest.raises(UserError, match=r"one of photo, species, site .* --label-column"):
        found("in/a.csv")
    with pytest.raises(UserError, match="--images"):
        found(Manifest("in/a.csv", label_column="species"))
    with pytest.raises(UserError, match='no column "kind"'):
        found(Manifest("in/a.csv", label_column="kind"))
    assert found(Manifest("in/a.csv", "photo", "species", "elsewhere")) == EXPECTED
    dataset = choose(
        "dataset", "image_folder", root="in/a.csv", label_column="species", images="elsewhere"
    )
    assert dataset.build().unchecked()["all"].classes == ("cat", "dog")


def test_two_ones_in_a_row_are_refused():
    files("in")
    table("in/a.csv", "file,cat,dog", "{stem}.jpg,1,{dog}")
    with pytest.raises(UserError, match="line 3: an image has one class, but this has cat and dog"):
        found("in/a.csv")


def test_cubs_layout():
    files("in/images", "{label}/{stem}.jpg")
    table("in/images.txt", "", "{stem} {label}/{stem}.jpg")
    table("in/train_test_split.txt", "", "{stem} {cat}")
    assert (list(found("in")), list(found("in", TO_TEST))) == (["cat"], ["dog"])
