import pickle
from pathlib import Path

import numpy as np
import pytest

from fsl_core.components.registry import installed
from fsl_core.migrations.datasets import frozen
from shapes import at
from support import choose

CLASSES = {"train": ["apple", "train"], "val": ["bear"], "test": ["bed"]}
NAMES = [f"{word}_s_{number:02}.png" for word in ("a", "b", "c", "d") for number in range(10)]
OFFICIAL = {"train": [n for n in NAMES if n not in NAMES[::4]], "test": NAMES[::4]}


def write(layout, classes=("apple", "bear", "bed", "train")):
    for split, names in CLASSES.items():
        at(f"{layout}/splits/cifar-fs/{split}.txt").write_text("\n".join(names))
    for part, names in OFFICIAL.items():
        entries = [(label, name) for name in names[::-1] for label in range(len(classes))]
        if layout == "pickles":
            labels, files = map(list, zip(*entries, strict=True))
            data = np.zeros((len(entries), 3072), np.uint8)
            batch = {"data": data, "fine_labels": labels, "filenames": files}
            Path(layout, part).write_bytes(pickle.dumps(batch))
            Path(layout, "meta").write_bytes(pickle.dumps({"fine_label_names": list(classes)}))
        else:
            for label, name in entries:
                at(Path(layout, part if layout == "folders" else "", classes[label], name)).touch()


def apples(split):
    return [split.source.name(row)[-10:] for row in split.rows[split.labels == 0]]


def splits(layout, holdout=(8, 8), name="cifar_fs"):
    return choose("dataset", name, root=Path(layout), holdout=holdout).build().splits()


def test_seen_classes_are_tested_on_the_official_images_in_every_layout():
    for layout in ("folders", "pickles"):
        write(layout)
    folders, pickles = splits("folders"), splits("pickles")
    assert sorted(apples(folders.seen_test)) == OFFICIAL["test"]
    assert sorted(apples(folders.train) + apples(folders.seen_val)) == OFFICIAL["train"]
    assert len({name[0] for name in apples(folders.seen_val)}) > 2
    assert all(apples(split) == apples(pickles.named()[n]) for n, split in folders.named().items())
    assert sorted(apples(splits("folders", (0, 0)).train)) == NAMES


def test_class_folders_alone_have_a_class_called_train_and_a_random_holdout():
    write("flat")
    found = splits("flat")
    assert found.train.classes == ("apple", "train") and found.train.counts.tolist() == [24, 24]
    assert len({name[0] for name in apples(found.seen_test)}) > 2
    listed = choose("dataset", "image_folder", root=Path("flat")).build().unchecked()
    assert listed["all"].classes == ("apple", "bear", "bed", "train")


@pytest.mark.parametrize(
    ("name", "last"), [("cifar_fs", NAMES), ("fscil_cifar100", OFFICIAL["train"])]
)
def test_only_a_stored_run_validates_on_the_last_images_by_name(name, last):
    write("folders", ["apple", "bear", "bed", "train", *(f"z{n}" for n in range(57))])
    stored = frozen(f"{name}_v1", installed().find)
    old = stored(stored.Options(root=Path("folders"), holdout=(8, 0))).splits()
    assert apples(old.seen_val) == last[-8:]
    assert len({each[0] for each in apples(splits("folders", (8, 0), name).seen_val)}) > 2
