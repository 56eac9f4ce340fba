"""ILSVRC-2012 in each form in which people get it. An image's colour tells its class and number."""

import io
import json
import random
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet as pq
from scipy.io import savemat

from fsl_core import UserError, load_recipe
from fsl_core.data.quality import survey
from fsl_plugins.datasets import ilsvrc, published, shards
from fsl_plugins.datasets.tiered_imagenet import TieredImageNet

MINI, TIERED = "mini_imagenet", "tiered_imagenet"
WNIDS = {0: "n01440764", 1: "n01443537", 2: "n01484850", 3: "n01491361", 4: "n01494475"}
LABELS = {"train": [2, 0], "val": [1], "test": [4]}
NUMBERS = [10, 100, 11, 9]
"""In the order of their file names."""
PLACES, BY_PLACE = [4, 1, 2], [100, 9, 10]
"""What miniImageNet's lists ask for, and get."""
TRAIN = [(label, f"{wnid}_{n}", n) for label, wnid in WNIDS.items() for n in NUMBERS]
VAL = [(n % 5, f"ILSVRC2012_val_{n:08}", 200 + n) for n in range(1, 11)]
SEEN_TEST = [[0, 205], [0, 210], [2, 202], [2, 207]]


def content(label, number):
    Image.new("RGB", (8, 8), (255, label, number)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def write(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data if isinstance(data, bytes) else data.encode())


def tar(members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, data in members:
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def dealt(images, count=3):
    images = random.Random(0).sample(images, len(images))
    return [images[start::count] for start in range(count)]


def folders(root, train=TRAIN, val=VAL):
    for split, images in {"train": train, "val": val}.items():
        for label, stem, number in images:
            write(f"{root}/{split}/{WNIDS[label]}/{stem}.JPEG", content(label, number))


def kaggle(root, train=TRAIN, val=VAL):
    folders(images := f"{root}/ILSVRC/Data/CLS-LOC", train, [])
    write(f"{images}/test/ILSVRC2012_test_00000001.JPEG", content(9, 9))
    write(f"{root}/ILSVRC/Annotations/CLS-LOC/train/{WNIDS[0]}/{WNIDS[0]}_9.xml", "<a/>")
    for label, stem, number in val:
        write(f"{images}/val/{stem}.JPEG", content(label, number))
    lines = [f"{stem},{WNIDS[label]} 1 2 3 4 {WNIDS[label]} 5 6 7 8 " for label, stem, _ in val]
    write(f"{root}/LOC_val_solution.csv", "\n".join(["ImageId,PredictionString", *lines[::-1]]))


def parquet(root, train=TRAIN, val=VAL, path=lambda stem, wnid: f"{stem}_{wnid}.JPEG"):
    Path(root, "data").mkdir(parents=True)
    for split, images in {"train": train, "validation": val}.items():
        for index, shard in enumerate(dealt(images) if images else []):
            cells = [{"bytes": content(c, n), "path": path(s, WNIDS[c])} for c, s, n in shard]
            table = pa.table({"image": cells, "label": [label for label, _, _ in shard]})
            pq.write_table(table, f"{root}/data/{split}-{index:05}-of-00003.parquet", 3)
    unlabelled = pa.table({"image": [{"bytes": content(9, 9), "path": "a.JPEG"}], "label": [-1]})
    pq.write_table(unlabelled, f"{root}/data/test-00000-of-00028.parquet")


def webdataset(root, train=TRAIN, val=VAL):
    for split, images, digits in (("train", train, 4), ("validation", val, 2)):
        for index, shard in enumerate(dealt(images) if images else []):
            members = []
            for key, (label, stem, number) in enumerate(shard):
                notes = json.dumps({"label": label, "filename": f"{stem}.JPEG"}).encode()
                parts = {"cls": b"%d" % label, "jpg": content(label, number), "json": notes}
                members += [(f"{key}.{suffix}", part) for suffix, part in parts.items()]
            write(f"{root}/imagenet1k-{split}-{index:0{digits}}.tar", tar(members))


def official(root, train=TRAIN, val=VAL):
    def packed(images):
        return tar((f"{stem}.JPEG", content(label, n)) for label, stem, n in images[::-1])

    classes = [(f"{w}.tar", packed([i for i in train if i[0] == c])) for c, w in WNIDS.items()]
    write(f"{root}/ILSVRC2012_img_train.tar", tar(classes))
    if val:
        write(f"{root}/ILSVRC2012_img_val.tar", packed(val))
        synsets = [(9 - label, wnid) for label, wnid in WNIDS.items()]
        fields = [("ILSVRC2012_ID", "O"), ("WNID", "O")]
        savemat(meta := io.BytesIO(), {"synsets": np.array(synsets, fields)})
        truth = "".join(f"{9 - label}\n" for label, _, _ in val).encode()
        data = {"meta.mat": meta.getvalue(), "ILSVRC2012_validation_ground_truth.txt": truth}
        members = [(f"ILSVRC2012_devkit_t12/data/{name}", part) for name, part in data.items()]
        write(f"{root}/ILSVRC2012_devkit_t12.tar.gz", tar(members))


FORMS = [folders, kaggle, parquet, webdataset, official]


@pytest.fixture
def lists():
    for split, labels in LABELS.items():
        wnids = [WNIDS[label] for label in labels]
        mini = [f"{wnid}{place:08}.jpg,{wnid}" for wnid in wnids for place in PLACES]
        write(f"data/splits/mini-imagenet/{split}.csv", "\n".join(["filename,label", *mini]))
        write(
            f"data/splits/tiered-imagenet/{split}.csv", "".join(f"{w},n00000001\n" for w in wnids)
        )


@pytest.fixture
def cut(load, lists):
    def call(name=TIERED, given="copy", **options):
        return load(name, ilsvrc=given and Path(given), holdout=(0, 0), **options)

    return call


def colours(images):
    return images.read(np.arange(len(images)))[:, 0, 0, 1:].tolist()


def assert_whole(data, numbers=NUMBERS):
    for split, labels in LABELS.items():
        assert colours(data[split]) == [[label, n] for label in sorted(labels) for n in numbers]
        assert data[split].classes == tuple(WNIDS[label] for label in sorted(labels))
        assert data[split].labels.tolist() == [i for i in range(len(labels)) for _ in numbers]
    assert colours(data["seen_test"]) == SEEN_TEST
    assert data["seen_test"].labels.tolist() == [0, 0, 1, 1]
    assert data.splits.seen_source == "extra images: ILSVRC-2012's validation set"
    assert not data.splits.caveats


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("name", "numbers"), [(TIERED, NUMBERS), (MINI, BY_PLACE)])
def test_every_form_gives_the_same_images_in_the_same_order(cut, monkeypatch, form, name, numbers):
    monkeypatch.setattr(ilsvrc, "LEADING_IMAGES", 2)
    form("copy")
    assert_whole(cut(name), numbers)
    assert "seen_test" not in cut(name, extra_seen=False)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_found_below_the_root_and_stretched(cut, form):
    form("data/download")
    assert_whole(cut(given=None))
    assert load_recipe("castle_tiered", ["dataset.root=data"]).preprocess.square == "stretch"


@pytest.mark.parametrize("form", FORMS)
def test_without_validation_images_some_are_held_out(load, lists, form):
    form("data", val=[])
    assert colours(load(TIERED, holdout=(1, 1))["seen_test"]) == [[0, 9], [2, 9]]


@pytest.mark.parametrize("form", FORMS)
def test_the_stored_size_is_chosen_from_the_same_images(cut, form):
    form("copy")
    first = cut().splits.train.source.raw()
    images = [raw.read_bytes() if isinstance(raw, Path) else raw for raw in first]
    assert images[:8] == [content(label, n) for label in (0, 2) for n in NUMBERS]
    assert ilsvrc.LEADING_IMAGES >= survey.LEADING_IMAGES


@pytest.mark.parametrize("level", ["", "Data", "Data/CLS-LOC", "Data/CLS-LOC/train"])
def test_any_level_of_kaggles_folders(cut, level):
    kaggle("copy")
    assert_whole(cut(given=f"copy/ILSVRC/{level}"))
    shutil.rmtree("copy/ILSVRC/Data/CLS-LOC/test")
    assert "seen_test" not in cut(given=f"copy/ILSVRC/{level}", flat_val=False)


def test_lists_are_kept_out_of_the_class_folders(cut):
    folders("data")
    assert_whole(cut(given=None, root="data/train"))


@pytest.mark.parametrize("form", [parquet, webdataset])
@pytest.mark.parametrize("level", ["..", ".", "snapshots/new"])
def test_the_hubs_cache(cut, form, level):
    repository = Path("hub/datasets--ILSVRC--imagenet-1k").absolute()
    form(repository / "snapshots/new")
    (repository / "snapshots/earlier").mkdir()
    write(repository / "refs/main", "new")
    write(repository / "blobs/readme", "")
    for number, path in enumerate([*repository.glob("snapshots/new/**/*-*.*")]):
        path.symlink_to(path.rename(repository / "blobs" / str(number)))
    assert_whole(cut(given=repository / level))


@pytest.mark.parametrize("form", [parquet, webdataset])
def test_each_shard_is_scanned_and_read_once(cut, monkeypatch, form):
    form("copy")
    monkeypatch.setattr(ilsvrc, "LEADING_IMAGES", 0)
    kind = shards.Parquet if form is parquet else shards.WebDataset
    reads, read = [], kind.read
    monkeypatch.setattr(kind, "read", lambda *given: reads.append(given[1]) or read(*given))
    assert_whole(cut())
    monkeypatch.setattr(kind, "scan", None)
    assert_whole(cut())
    assert len(reads) == len(set(reads)) > 3


@pytest.mark.parametrize(
    ("form", "lost"),
    [
        (parquet, "data/train-00002-of-00003.parquet"),
        (parquet, "data/validation-00000-of-00003.parquet"),
        (webdataset, "imagenet1k-train-0000.tar"),
        (webdataset, "imagenet1k-validation-01.tar"),
    ],
)
def test_a_missing_shard_is_named(cut, form, lost):
    form("copy")
    Path("copy", lost).unlink()
    with pytest.raises(UserError, match=f"lacks 1 shard of ImageNet: {Path(lost).name}"):
        cut()


@pytest.mark.parametrize("known_by", ["_info.json", "size"])
def test_the_last_webdataset_shard_is_missed_too(cut, monkeypatch, known_by):
    webdataset("copy")
    if known_by == "size":
        monkeypatch.setitem(shards.WebDataset.published, "train", (3, len(TRAIN)))
    else:
        names = [path.name for path in Path("copy").glob("*train*")]
        write("copy/_info.json", json.dumps({"splits": {"train": {"filenames": names}}}))
    assert_whole(cut())
    Path("copy/imagenet1k-train-0002.tar").unlink()
    with pytest.raises(UserError, match=r"lacks 1 shard of ImageNet: imagenet1k-train-0002\.tar"):
        cut()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", [MINI, TIERED])
def test_a_missing_class_is_named(cut, form, name):
    form("copy", train=[image for image in TRAIN if image[0] != 4])
    with pytest.raises(UserError, match=f"no training images of 1 class .* {WNIDS[4]}"):
        cut(name)


@pytest.mark.parametrize("form", [kaggle, parquet, webdataset])
def test_a_seen_class_without_validation_images_is_named(cut, form):
    form("copy", val=[image for image in VAL if image[0] != 2])
    with pytest.raises(UserError, match=f"no validation images of 1 class .* {WNIDS[2]}"):
        cut()


def test_a_flat_val_must_be_whole(cut):
    kaggle("copy")
    Path("copy/ILSVRC/Data/CLS-LOC/val/ILSVRC2012_val_00000005.JPEG").unlink()
    with pytest.raises(UserError, match=r"lacks 1 validation image .*val_00000005"):
        cut()


@pytest.mark.parametrize(
    ("form", "file", "size"),
    [
        (parquet, "data/train-00001-of-00003.parquet", 500),
        (webdataset, "imagenet1k-train-0001.tar", 520),
        (webdataset, "imagenet1k-train-0001.tar", 3072),  # between two samples
        (official, "ILSVRC2012_img_train.tar", 12_000),
    ],
)
def test_a_shard_that_is_cut_short_is_named(cut, form, file, size):
    form("copy")
    write(f"copy/{file}", Path("copy", file).read_bytes()[:size])
    with pytest.raises(UserError, match=f"{file}: it is damaged or cut short"):
        cut()


def test_a_repeated_shard_is_refused(cut):
    webdataset("copy")
    shutil.copy("copy/imagenet1k-train-0000.tar", "copy/imagenet1k-train-0001.tar")
    with pytest.raises(UserError, match="twice"):
        cut()


def test_labels_in_another_order_are_refused(cut):
    parquet("copy", train=[(4 - label, stem, number) for label, stem, number in TRAIN])
    with pytest.raises(UserError, match="Labels must count"):
        cut()


@pytest.mark.parametrize("name", [None, "", "image.jpg"])
def test_without_file_names_tiered_is_whole_and_mini_is_refused(cut, name):
    parquet("copy", path=lambda stem, wnid: name)
    data = cut()
    assert sorted(colours(data["test"])) == [[4, number] for number in sorted(NUMBERS)]
    assert sorted(colours(data["seen_test"])) == SEEN_TEST
    assert "another draw" in data.splits.caveats[0]
    with pytest.raises(UserError, match="lack their file names"):
        cut(MINI)


def test_results_say_when_a_copy_is_not_the_benchmark(cut, monkeypatch):
    monkeypatch.setattr(TieredImageNet, "published_size", (4, 17))
    folders("copy")
    assert "gives 16 images, and tieredImageNet has 17" in cut(extra_seen=False).splits.caveats[0]


@pytest.mark.parametrize("name", [MINI, TIERED])
@pytest.mark.parametrize("has_images", [False, True])
def test_one_message_names_every_list_and_its_folder(load, tmp_path, name, has_images):
    if has_images:
        parquet("data")
    with pytest.raises(UserError) as refusal:
        load(name)
    message, folder = str(refusal.value), name.replace("_", "-")
    assert ("If you already have ImageNet" in message.splitlines()[0]) != has_images
    assert f"lists in {tmp_path}/data/splits/{folder} " in message
    assert all(f"\n  {file.url}" in message for file in published.LISTS[folder].values())
