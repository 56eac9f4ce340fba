import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from fsl_core import UserError, check, run
from fsl_core.components.registry import installed
from fsl_core.migrations.datasets import frozen
from fsl_plugins.datasets.class_split import split_classes
from support import choose, write_classes

NAMES = ["60", "64", "héron", "cat, black", "猫", *(f"c{number}" for number in range(10))]


def splits(root="data", **options):
    return choose("dataset", "image_folder", root=Path(root), **options).build().splits()


def empty_files(counts, root="data"):
    for name, count in counts.items():
        Path(root, name).mkdir(parents=True)
        for index in range(count):
            Path(root, name, f"{index}.jpg").touch()


def manifest_of(photos, split="*"):
    return [f"{p},{p.parent.name},{p.parts[-3]}" for p in sorted(photos.glob(f"{split}/*/*"))]


@pytest.mark.parametrize("form", ["manifest", "beside", "manifests", "zip", "wrapped", "names"])
def test_every_form_gives_the_same_data(load, save, photos, form):
    root = "data"
    if form in ("manifest", "beside"):
        save("data/all.csv", "\n".join(["path,label,split", *reversed(manifest_of(photos))]))
        root = "data/all.csv" if form == "manifest" else root
    elif form == "manifests":
        for split in ("train", "val", "test"):
            save(f"data/{split}.csv", "\n".join(manifest_of(photos, split)))
    elif form == "zip":
        root = shutil.make_archive("data", "zip", photos.parent, photos.name)
    elif form == "wrapped":
        shutil.copytree(photos, "data/photos")
    else:
        for split, name in {"train": "Training", "val": "valid", "test": "TEST"}.items():
            shutil.copytree(photos / split, Path("data", name))
    assert load("image_folder", root).fingerprint == load("image_folder", photos).fingerprint


def test_the_class_split_ignores_the_run_seed_and_is_in_the_results(tiny_recipe):
    write_classes(Path("data"), dict.fromkeys(NAMES, 8))
    untrained = ["dataset.root=data", "stages.pretrain.steps=0", "stages.meta.steps=0"]
    first = run(tiny_recipe, untrained)
    split = first.results.provenance["data"]["class_split"]
    assert [len(split[name]) for name in ("train", "val", "test")] == [7, 3, 5]
    assert sorted(name for names in split.values() for name in names) == sorted(NAMES)
    assert check(tiny_recipe, [*untrained, "seed=5"]).splits.class_names() == split
    assert splits(split_seed=1).class_names() != split
    assert splits(split_seed=1, split_file=first.folder / "results.json").class_names() == split


def test_a_split_file_is_written_then_followed():
    empty_files(dict.fromkeys(NAMES, 3))
    saved = splits(split_file=Path("split.json")).class_names()
    assert splits(split_file=Path("split.json"), split_seed=1).class_names() == saved
    empty_files({"new": 3})
    with pytest.raises(UserError, match=r'class "new" is not in .*split\.json'):
        splits(split_file=Path("split.json"))


def test_small_classes_become_the_tail_and_the_smallest_can_be_left_out():
    head, tail = {"a": 400, "b": 60, "c": 25}, {f"t{count}": count for count in range(2, 14)}
    empty_files(head | tail)
    assert splits().train.classes == ("a", "b", "c")
    assert (
        splits(holdout=(20, 20)).train.classes == splits(seen_images=50).train.classes == ("a", "b")
    )
    found = splits(min_images=6)
    assert {*found.val.classes, *found.test.classes} == {f"t{count}" for count in range(6, 14)}
    assert "under 6 images: 4 classes" in found.caveats[0]


@pytest.mark.parametrize("resplit", [None, True])
def test_a_class_is_not_left_out_for_being_small_in_one_split(resplit):
    empty_files(dict.fromkeys(NAMES, 8) | {"rare": 3}, "data/train")
    empty_files(dict.fromkeys(NAMES, 8) | {"60": 2, "rare": 2}, "data/val")

    def kept(found):
        return {name for names in found.class_names().values() for name in names}

    assert kept(splits(resplit=resplit, min_images=6)) == set(NAMES)
    stored = frozen("image_folder_v1", installed().find)
    options = stored.Options(root=Path("data"), resplit=True, min_images=6)
    assert kept(stored(options).splits()) == set(NAMES) - {"60"}


def test_classes_that_each_split_numbers_are_not_counted_together():
    empty_files(dict.fromkeys("012345", 8) | {"2": 4}, "data/train")
    empty_files(dict.fromkeys("012", 8) | {"2": 4}, "data/test")
    assert splits(resplit=False, min_images=6).test.classes == ("test 0", "test 1")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=60), st.integers(0, 9))
def test_any_split_has_each_class_once_and_no_small_seen_class(sizes, seed):
    counts = {f"c{index}": size for index, size in enumerate([20, 20, *sizes])}
    split = split_classes(counts, 20, seed, Path("data"))
    assert sorted(name for names in split.values() for name in names) == sorted(counts)
    assert len(split["train"]) >= 2 and len(split["test"]) >= 2 and len(split["val"]) != 1
    assert all(counts[name] >= 20 for name in split["train"])
    assert split == split_classes(dict(reversed(counts.items())), 20, seed, Path("data"))


@pytest.mark.parametrize("second", ["val", "test"])
def test_splits_with_the_same_classes_are_pooled_and_split_by_class(second):
    for split in ("train", second):
        empty_files(dict.fromkeys(NAMES, 4), f"data/{split}")
    found = splits()
    assert found.class_names() == splits(resplit=True).class_names()
    assert not {*found.train.classes} & {*found.test.classes} and set(found.test.counts) == {8}
    assert "share 15 classes of 15, so all images were pooled" in found.caveats[-1]


def test_a_few_training_classes_are_left_out_of_the_unseen_ones():
    for split, names in {"train": "abc", "val": "bdgh", "test": "Adef"}.items():
        empty_files(dict.fromkeys(names, 4), f"data/{split}")
    found = splits()
    assert found.class_names() == {"train": [*"abc"], "val": [*"gh"], "test": [*"def"]}
    assert "test split: 1 class" in found.caveats[0] and "val split: 2 classes" in found.caveats[1]


def test_splits_that_may_number_their_own_classes_are_not_pooled_unasked():
    for split, count in {"train": 6, "test": 3}.items():
        empty_files(dict.fromkeys(map(str, range(count)), 4), f"data/{split}")
    with pytest.raises(UserError, match="If each split numbers its own classes"):
        splits()
    assert splits(resplit=False).test.classes == ("test 0", "test 1", "test 2")
    assert splits(resplit=True).split_by_fsl


def test_shared_classes_that_are_too_few_to_split_are_refused():
    for split in ("train", "test"):
        empty_files(dict.fromkeys("abc", 4), f"data/{split}")
    with pytest.raises(UserError, match="use `fsl fit`"):
        splits()


@pytest.mark.parametrize("second", ["val", "test"])
def test_sessions_take_numbered_classes_in_their_order(second):
    for split in ("train", second):
        empty_files(dict.fromkeys(map(str, range(12)), 4), f"data/{split}")
    found = splits(base_classes=4)
    assert found.train.classes == found.seen_test.classes == ("0", "1", "2", "3")
    assert found.test.classes == found.test_shots.classes == tuple(map(str, range(4, 12)))


def test_only_sessions_take_one_class_at_a_time(tiny_recipe):
    for split in ("train", "test"):
        write_classes(Path("data", split), {f"c{n}": 6 for n in range(6)})
    with pytest.raises(UserError, match="a task needs 2 classes"):
        check(tiny_recipe, ["evaluate.ways=1"])
    overrides = [
        "dataset={root: data, base_classes: 4}",
        "stages={pretrain: {steps: 0}, meta: {steps: 0}}",
        "evaluate={evaluations: sessions, ways: 1}",
    ]
    assert check(tiny_recipe, overrides).recipe.evaluate.ways == [1]


@pytest.mark.warns("outside any class folder")
def test_extra_seen_images_and_loose_ones(photos, capsys):
    shutil.copytree(photos, "data")
    empty_files({"class01": 2}, "data/seen_test")
    Path("data/train/stray.jpg").touch()
    found = splits()
    assert (found.seen_test.labels.tolist(), found.seen_source) == (
        [1, 1],
        "extra images: seen_test",
    )
    assert "1 image outside any class folder, such as stray.jpg" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": 9, "b": 9}, "has 2 classes; splitting them into seen and unseen ones needs 4"),
        (dict.fromkeys("abcd", 2), "has 0 classes with the 3 images that a seen class needs"),
        (dict.fromkeys("abcd", 9) | {"e": 0}, 'class "e" in .* has 0 images'),
    ],
)
def test_too_little_is_refused(counts, message):
    empty_files(counts)
    with pytest.raises(UserError, match=message):
        splits()
