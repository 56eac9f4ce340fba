"""Every layout of miniImageNet and tieredImageNet, written from the same reddish images."""

import io
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fsl_core import UserError, load_recipe
from fsl_plugins.datasets import pickles

CLASSES = {"train": [1, 2], "val": [3, 4], "test": [5, 6]}
COUNT = 4
MINI, TIERED = "mini_imagenet", "tiered_imagenet"


def wnid(number):
    return f"n{number:08d}"


def red(number, index):
    """Green tells the class, and blue the image."""
    return np.full((8, 8, 3), (255, number, index), np.uint8)


def entries(split, indices=range(COUNT)):
    return [(number, index) for number in CLASSES[split] for index in indices]


def array(split, indices=range(COUNT)):
    return np.stack([red(*entry) for entry in entries(split, indices)])


def colours(images):
    return images.read(np.arange(len(images)))[:, 0, 0].tolist()


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return np.frombuffer(file.getvalue(), np.uint8)


def folders(save, dumps, split):
    for number, index in entries(split):
        save(f"data/{split}/{wnid(number)}/{index}.png", red(number, index))


def ravi(save, dumps, split):
    rows = ["filename,label"]
    for number, index in entries(split):
        save(f"data/images/{wnid(number)}{index + 1:08d}.jpg", red(number, index))
        rows.append(f"{wnid(number)}{index + 1:08d}.jpg,{wnid(number)}")
    save(f"data/{split}.csv", "\n".join(rows))


def gidaris(save, dumps, split, name=None, indices=range(COUNT)):
    name = name or {"train": "train_phase_train"}.get(split, split)
    content = {
        "data": array(split, indices),
        "labels": [9 - number for number, _ in entries(split, indices)],
        "catname2label": {wnid(number): 9 - number for number in CLASSES[split]},
    }
    save(f"data/miniImageNet_category_split_{name}.pickle", dumps(content))


def ren(save, dumps, split):
    rows = {wnid(n): [*range(i * COUNT, (i + 1) * COUNT)] for i, n in enumerate(CLASSES[split])}
    content = {"image_data": array(split), "class_dict": rows}
    save(f"data/mini-imagenet-cache-{split}.pkl", dumps(content))


def ren_with_bytes(save, dumps, split):
    ren(save, pickle.dumps, split)
    content = pickle.loads((path := Path(f"data/mini-imagenet-cache-{split}.pkl")).read_bytes())
    rows = {name.encode(): rows for name, rows in content["class_dict"].items()}
    path.unlink()
    content = {b"image_data": content["image_data"], b"class_dict": rows}
    save(str(path).replace("-val", "-validation"), pickle.dumps(content, protocol=5))


def ren_pngs(save, dumps, split):
    save(f"data/{split}_images_png.pkl", dumps([png(pixels) for pixels in array(split)]))
    save(f"data/{split}_labels.pkl", dumps({"label_specific": np.repeat([0, 1], COUNT)}))


def metaoptnet(save, dumps, split):
    save(f"data/{split}_labels.pkl", dumps({"labels": np.repeat([0, 1], COUNT).tolist()}))
    np.savez_compressed(f"data/{split}_images.npz", images=array(split)[..., ::-1])


def ilsvrc_by_number(save, dumps, split):
    """miniImageNet's lists count 9 before 10, where sorting by name wouldn't."""
    ilsvrc(save, dumps, split, first=8)


def ilsvrc(save, dumps, split, first=1):
    for number, index in entries(split):
        name = f"{wnid(number)}/{wnid(number)}_{first + index}.JPEG"
        save(f"data/train/{name}", red(number, index))
    save("data/test/ILSVRC2012_test_00000001.JPEG", red(0, 0))
    mini = [f"{wnid(n)}{index + 1:08d}.jpg,{wnid(n)}" for n, index in entries(split)]
    save(f"data/splits/mini-imagenet/{split}.csv", "\n".join(["filename,label", *mini]))
    tiered = [f"{wnid(number)},{wnid(99)}" for number in CLASSES[split]]
    save(f"data/splits/tiered-imagenet/{split}.csv", "\n".join(tiered))


@pytest.fixture
def write(save, python2_pickle):
    return lambda layout: [layout(save, python2_pickle, split) for split in CLASSES]


@pytest.mark.parametrize(
    ("name", "layout"),
    [(MINI, layout) for layout in (folders, ravi, gidaris, ren, ren_with_bytes, ilsvrc_by_number)]
    + [(TIERED, layout) for layout in (folders, ren_pngs, metaoptnet, ilsvrc)],
)
@pytest.mark.slow
def test_red_comes_out_red_in_order_and_with_its_label(load, write, name, layout):
    write(layout)
    data = load(name, holdout=(0, 0))
    for split, numbers in CLASSES.items():
        assert colours(data[split]) == [[255, *entry] for entry in entries(split)]
        assert data[split].labels.tolist() == [0] * COUNT + [1] * COUNT
        numbered = layout in (ren_pngs, metaoptnet)
        names = (f"{split}/0", f"{split}/1") if numbered else tuple(map(wnid, numbers))
        assert data[split].classes == names


@pytest.mark.parametrize("protocol", ["python 2", 2, 4, 5])
def test_a_large_list_of_pngs_is_streamed(load, save, python2_pickle, monkeypatch, protocol):
    dumps = python2_pickle if protocol == "python 2" else lambda v: pickle.dumps(v, protocol)
    for split in CLASSES:
        ren_pngs(save, dumps, split)
    monkeypatch.setattr(pickles, "STREAM_ABOVE_BYTES", 0)
    assert colours(load(TIERED, holdout=(0, 0))["test"]) == array("test")[:, 0, 0].tolist()


@pytest.mark.parametrize("layout", [ravi, gidaris, ilsvrc_by_number])
def test_the_validation_classes_can_be_base_classes(load, write, layout):
    write(layout)
    data = load(MINI, train_on_val=True, holdout=(0, 1))
    assert list(data) == ["train", "test", "seen_test"]
    assert data["train"].classes == tuple(map(wnid, [1, 2, 3, 4]))
    assert colours(data["train"]) == [[255, n, index] for n in (1, 2, 3, 4) for index in range(3)]
    assert colours(data["seen_test"]) == [[255, n, 3] for n in (1, 2, 3, 4)]
    assert data["seen_test"].labels.tolist() == [0, 1, 2, 3]


def test_gidaris_extra_images_replace_the_holdout(load, write, save, python2_pickle):
    write(gidaris)
    gidaris(save, python2_pickle, "train", "train_phase_val", [10])
    gidaris(save, python2_pickle, "train", "train_phase_test", [20])
    data = load(MINI)
    assert len(data["train"]) == 8 and "train_phase_test" in data.splits.seen_source
    assert colours(data["seen_test"]) == [[255, 1, 20], [255, 2, 20]]
    assert data["seen_test"].labels.tolist() == data["seen_val"].labels.tolist() == [0, 1]
    data = load(MINI, extra_seen=False, holdout=(1, 1))
    assert len(data["train"]) == 4 and "held out" in data.splits.seen_source


@pytest.mark.warns("auxiliary images aren't used")
def test_castles_auxiliary_images_are_used_only_on_request(load, write, save, capsys):
    write(ravi)
    assert "held out" in load(MINI, auxiliary=True, holdout=(1, 1)).splits.seen_source
    assert "auxiliary images aren't used" in capsys.readouterr().err
    save("data/images/extra.jpg", red(2, 50))
    for name in ("val", "test"):
        save(f"data/aux_{name}.csv", f"filename, label\nextra.jpg, {wnid(2)}\n")
    data = load(MINI, holdout=(1, 1))
    assert colours(data["seen_test"]) == [[255, 1, 3], [255, 2, 3]] and not data.splits.caveats
    data = load(MINI, auxiliary=True)
    assert (colours(data["seen_test"]), data["seen_test"].labels.tolist()) == ([[255, 2, 50]], [1])
    assert "aux_test.csv" in data.splits.seen_source and "overlap" in data.splits.caveats[0]
    save("data/aux_test.csv", f"filename, label\nextra.jpg, {wnid(5)}\n")
    with pytest.raises(UserError, match=f'seen classes alone, but "{wnid(5)}"'):
        load(MINI, auxiliary=True)


@pytest.mark.parametrize("name", [MINI, TIERED])
def test_ilsvrcs_validation_images_are_the_seen_test_set(load, write, save, name):
    write(ilsvrc)
    for number in range(1, 7):
        save(f"data/val/{wnid(number)}/ILSVRC2012_val_{number}.JPEG", red(number, 99))
    shutil.move("data/splits", Path("lists/splits"))
    data = load(name, "lists", ilsvrc=Path("data"), holdout=(1, 1))
    assert colours(data["seen_test"]) == [[255, 1, 99], [255, 2, 99]]
    assert len(data["train"]) == 6 and "ILSVRC" in data.splits.seen_source


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("labels.pkl", b"<!DOCTYPE html><html>", "this is a web page, not the data"),
        ("images.npz", b"<html>", "this is a web page, not the data"),
        ("images_png.pkl", b"<html>", "this is a web page, not the data"),
        ("labels.pkl", pickle.dumps({"labels": [0] * 99})[:50], "truncated"),
        ("labels.pkl", pickle.dumps({"labels": MakesAFolder()}), "mkdir, which is not plain data"),
        ("labels.pkl", pickle.dumps({"labels": np.array([None])}), "object, which is not plain"),
        ("labels.pkl", pickle.dumps({"labels": [0]}), "has 1 labels for 8 images"),
        ("images_png.pkl", pickle.dumps([png(red(0, 0))]), "has 1 images for 8 labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_runs_no_code(load, write, save, file, content, message):
    write(metaoptnet)
    save(f"data/test_{file}", content)
    with pytest.raises(UserError, match=f"test_{file}.*{message}"):
        load(TIERED, holdout=(1, 1))
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("layout", "given", "square"),
    [
        (ilsvrc, "dataset.ilsvrc=data", "stretch"),
        (ilsvrc, "dataset.root=data", "stretch"),
        (folders, "dataset.root=data", "crop"),
        (metaoptnet, "dataset.root=data", "crop"),
    ],
)
def test_only_a_cut_from_ilsvrc_is_stretched(write, layout, given, square):
    write(layout)
    assert load_recipe("castle_tiered", [given]).preprocess.square == square
    assert (
        load_recipe("castle_tiered", [given, "preprocess.square=crop"]).preprocess.square == "crop"
    )
