"""Hugging Face data sets, as Parquet files, by name and as objects."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fsl_core import Manifest, UserError, assess, benchmark, fit, load_recipe
from fsl_core.model.photos import read_photos
from support import class_images

datasets = pytest.importorskip("datasets")
NAMES = ["wren", "heron/grey", "owl", "crow", "tit", "jay"]
TINY = {"backbone": "conv4", "size": 16}


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def list_rows(start, stop):
    return [(png(each), name) for name in NAMES for each in class_images(name, 9)[start:stop]]


def make(rows, image="image", label="label"):
    columns = {
        image: [{"bytes": content, "path": "../photo.png"} for content, _ in rows],
        label: [NAMES.index(name) if name else -1 for _, name in rows],
    }
    features = {image: datasets.Image(), label: datasets.ClassLabel(names=NAMES)}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def save(splits, folder):
    for name, data in splits.items():
        for shard in range(2):
            data.shard(2, shard).to_parquet(f"{folder}/data/{name}-0000{shard}-of-00002.parquet")
    return folder


def contents(split):
    files = (each.read_bytes() if isinstance(each, Path) else each for each in split.source.raw())
    return sorted(zip(files, (split.classes[label] for label in split.labels), strict=True))


@pytest.fixture(autouse=True)
def private_library(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "library")


@pytest.fixture(scope="module")
def birds():
    """As is usual on the Hub, the test split has no labels."""
    hidden = [(content, None) for content, _ in list_rows(8, 9)]
    rows = {"train": list_rows(0, 6), "validation": list_rows(6, 8), "test": hidden}
    return datasets.DatasetDict({n: make(each, "photo", "bird") for n, each in rows.items()})


@pytest.mark.parametrize("form", ["object", "parquet", "saved", "name"])
@pytest.mark.warns('"test" has no labels', "validation split is tested on", "share 6 classes")
def test_every_form_gives_the_same_files_and_names(form, birds, monkeypatch):
    data, load = birds, datasets.load_dataset
    if form == "saved":
        birds.save_to_disk(data := "birds")
    elif form != "object":
        data = save(birds, "birds")
    if form == "name":

        def serve(path, name, revision):
            assert (path, name, revision) == ("someone/birds", "small", "v2")
            return load(str(Path("birds").absolute()))

        monkeypatch.setattr(datasets, "load_dataset", serve)
        data = "someone/birds:small@v2"
    parts = read_photos(data)
    assert parts.keys() == {"train", "val"}
    assert contents(parts["train"]) == sorted(list_rows(0, 6))
    assert contents(parts["val"]) == sorted(list_rows(6, 8))
    recipe = load_recipe({"dataset": data, "backbone": "conv4", "method": "protonet"})
    assert load_recipe(recipe.plain()) == recipe
    splits = recipe.dataset.build().splits()
    assert sorted(n for names in splits.class_names().values() for n in names) == sorted(NAMES)
    assert splits.test.counts.tolist() == [8, 8]


def test_a_classifier_is_the_same_from_files_and_from_objects(fsl):
    train, test = make(list_rows(0, 6)), make(list_rows(6, 9))
    save({"train": train, "test": test}, "birds")
    assert fsl("fit", "birds", "--out", "model", "--backbone", "conv4", "--size", 16).code == 0
    assert "18 images" in fsl("test", "model", "birds").err
    one, other = (fit(data, **TINY).model for data in ("birds", train))
    expected = [each.probability for each in one.predict(test["image"])]
    found = [each.probability for each in other.predict(test)]
    assert found == pytest.approx(expected, abs=1e-4)
    assert benchmark(one, test, ways=2, shots=1, queries=2, tasks=2).metrics
    assert assess(one, test).accuracy == assess(one, "birds").accuracy


@pytest.mark.warns("left out 1 image with no label")
def test_a_plain_table_is_read_with_its_groups_and_again_when_it_changes():
    rows = list_rows(0, 2)
    table = pd.DataFrame(rows, columns=["jpg", "species"]).assign(group=np.arange(12) // 2)
    table.to_parquet("birds.parquet")
    with pytest.raises(UserError, match=r"columns are jpg, species, group.*--label-column"):
        read_photos("birds.parquet")
    given = Manifest(Path("birds.parquet"), label_column="species")
    split = read_photos(given)["all"]
    assert contents(split) == sorted(rows)
    assert len({split.source.group(row) for row in range(12)}) == 6
    table.assign(species=table.species.where(table.index > 0)).to_parquet("birds.parquet")
    assert contents(read_photos(given)["all"]) == sorted(rows[1:])


def test_bad_data_is_explained(birds):
    content = list_rows(0, 1)[0][0]
    for columns, message in [
        ({"image": [content, None], "label": ["a", "b"]}, "row 1 of the data has no image"),
        ({"image": [content], "label": [["a", "b"]]}, "an image has one class"),
        ({"image": [content], "label": [0.5]}, "an image has one class"),
        ({"image": [content], "label": [""]}, 'no label in "label"'),
        ({"a": [content], "b": [content], "label": [1]}, "which has the images"),
        (
            {"image": [b"text", content] * 2, "label": [*"abab"]},
            "can't read the image .*row0000000",
        ),
    ]:
        pd.DataFrame(columns).to_parquet("bad.parquet")
        with pytest.raises(UserError, match=message):
            fit("bad.parquet", **TINY)
    cut = Path(save(birds, "birds"), "data/validation-00001-of-00002.parquet")
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(UserError, match=cut.name):
        read_photos("birds")
    with pytest.raises(UserError, match="no such folder"):
        read_photos("birds/missing")
    with pytest.raises(UserError, match=r"no folder or file, and the Hub.*Offline"):
        read_photos("someone/birds")


@pytest.mark.slow
def test_real_photos_come_back_as_their_files(real_data):
    for folder in sorted((real_data("grocery") / "val").iterdir())[:4]:
        shutil.copytree(folder, Path("photos", folder.name))
    rows = [(file.read_bytes(), file.parent.name) for file in Path("photos").glob("*/*")]
    data = datasets.Dataset.from_list([{"image": each, "label": name} for each, name in rows])
    save(
        {"train": data.cast_column("image", datasets.Image()).class_encode_column("label")}, "shop"
    )
    assert contents(read_photos("shop")["all"]) == contents(read_photos("photos")["all"])
