"""The demo, and the real data sets where FSL_DATA has them."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import Preprocess, Split
from fsl_core.data.quality.audit import Audit
from fsl_core.features.encoder import Encoder
from fsl_core.runtime import Runtime
from support import build_method, choose

SPLITS = ("train", "val", "test")


def sizes(splits):
    return [(len(split.classes), len(split)) for split in splits.named().values()]


def test_the_demo_is_the_same_every_time_and_shares_no_class():
    first, second = (choose("dataset", "demo").build().splits() for _ in range(2))
    assert sizes(first) == [(65, 3120), (16, 960), (20, 1200), (65, 390), (65, 390)]
    assert len({name for names in first.class_names().values() for name in names}) == 101
    images, again = first.test.source.raw(), second.test.source.raw()
    assert np.array_equal(one := next(images), next(again)) and (one != next(images)).any()


@pytest.mark.parametrize(
    ("name", "folder", "classes", "images", "held_out"),
    [
        ("omniglot", "omniglot", (1028, 172, 423), 20, (2, 3)),
        ("cifar_fs", "cifar-100", (64, 16, 20), 600, (50, 100)),
        ("fc100", "cifar-100", (60, 20, 20), 600, (50, 100)),
    ],
)
def test_the_published_sizes(real_data, name, folder, classes, images, held_out):
    splits = choose("dataset", name, root=real_data(folder)).build().splits()
    counts = (images - sum(held_out), images, images, *held_out)
    expected = zip((*classes, classes[0], classes[0]), counts, strict=True)
    assert sizes(splits) == [(number, number * count) for number, count in expected]


def test_the_audit_finds_cifars_babies_among_its_girls(real_data):
    root = real_data("cifar-100")
    files = {
        name: Split.of_files({name: list(root.glob(f"*/{name}/*"))}, name)
        for name in ("girl", "baby")
    }
    assert sum(group.across_splits for group in Audit.of(files, Preprocess(size=32)).exact) == 4


def test_mini_imagenet_gives_the_same_features_in_every_layout(real_data, load, save):
    """On two images of each class."""
    real = real_data("mini-imagenet")
    for split in SPLITS:
        rows = (real / f"{split}.csv").read_text().split()[1::300]
        save(f"ravi/{split}.csv", "\n".join(rows))
        for file, label in (row.split(",") for row in rows):
            save(f"folders/{split}/{label}/{file}", (real / "images" / file).read_bytes())
    Path("ravi/images").symlink_to(real / "images")
    ravi = load("mini_imagenet", "ravi", size=84, holdout=(0, 0))
    for split, images in ravi.items():
        pixels, name = (
            images.read(np.arange(len(images))),
            split.replace("train", "train_phase_train"),
        )
        content = {"data": pixels, "labels": images.labels.tolist()}
        save(f"gidaris/miniImageNet_category_split_{name}.pickle", pickle.dumps(content, 2))
        rows = {name: np.flatnonzero(images.labels == n) for n, name in enumerate(images.classes)}
        content = {"image_data": pixels, "class_dict": rows}
        save(f"ren/mini-imagenet-cache-{split}.pkl", pickle.dumps(content))
    method = build_method("protonet").float()
    method.backbone.preprocess = Preprocess(size=84)
    encoder = Encoder(method, Runtime(torch.device("cpu")))
    expected = encoder.features(ravi["test"])
    assert expected.std(0).max() > 0
    for layout in ("folders", "gidaris", "ren"):
        data = load("mini_imagenet", layout, size=84, holdout=(0, 0))
        assert data.fingerprint == ravi.fingerprint
        assert torch.equal(encoder.features(data["test"]), expected)
