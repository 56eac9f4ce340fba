"""`fsl add` and `fsl predict`, on the saved model that later releases must go on opening."""

import csv
import io
import json
import shutil
import unicodedata
from pathlib import Path

import pytest
import torch
from PIL import Image

from fsl_core import Model, UserError
from fsl_core.classifier.effects import old_accuracy, resemblances
from fsl_core.model import classifier
from support import class_images, write_classes

SAVED = Path(__file__).parents[1] / "stored/cc7bddd/classifier"
OLD = ("ant", "bee", "cat", "dog", "eel", "café, noir")


def write_later(root, name, start, count, folder=None):
    """Images of the class `name` that `write_classes` with `start` of them didn't write."""
    (root / (folder or name)).mkdir(parents=True)
    for index, pixels in enumerate(class_images(name, start + count)[start:], start):
        Image.fromarray(pixels).save(root / (folder or name) / f"{index:03d}.png")
    return root


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


def share(model, folder, label):
    answers = [each.label == label for each in model.predict(folder)]
    return sum(answers) / len(answers)


@pytest.fixture(scope="module")
def model():
    return Model.load(SAVED / "model")


def test_a_stored_model_gives_its_recorded_answers(tmp_path):
    shutil.copytree(SAVED / "model", "moved")
    moved = Model.load("moved")
    assert moved.classes == OLD
    expected = json.loads((SAVED / "answers.json").read_text(encoding="utf-8"))
    answers = {Path(each.path).name: each for each in moved.predict(SAVED / "images")}
    assert {name: each.label for name, each in answers.items()} == {
        name: label for name, (label, _) in expected.items()
    }
    for name, (_, probability) in expected.items():
        assert answers[name].probability == pytest.approx(probability, abs=1e-3)


def test_adding_learns_new_classes_and_leaves_the_model_as_it_was(fsl, tmp_path):
    shutil.copytree(SAVED / "model", "model")
    before = {file: file.read_bytes() for file in Path("model").iterdir()}
    added = fsl("add", "model", write_classes(tmp_path / "new", {"gnu": 5, "hen": 1}), "--out", "b")
    assert added.code == 0 and "Added hen from 1 image. It resembles" in added.out
    assert {file: file.read_bytes() for file in Path("model").iterdir()} == before
    larger = Model.load("b")
    assert share(larger, write_later(tmp_path / "gnu", "gnu", 5, 20), "gnu") > 0.7
    assert share(larger, write_later(tmp_path / "ant", "ant", 30, 20), "ant") > 0.7


def test_additions_in_a_row_equal_one(model, tmp_path):
    first, second = ({"gnu": 3}, {"hen": 1, "ibis": 6})
    both = write_classes(tmp_path / "both", first | second)
    model.add_classes(write_classes(tmp_path / "first", first)).save("step")
    twice = Model.load("step").add_classes(write_classes(tmp_path / "second", second))
    assert [each.probability for each in twice.predict(both)] == pytest.approx(
        [each.probability for each in model.add_classes(both).predict(both)], abs=1e-4
    )


@pytest.mark.parametrize("name", ["ant", "café, noir"])
def test_images_join_a_class_that_exists(model, tmp_path, name):
    spelt = unicodedata.normalize("NFD", name)
    more = model.add_classes(write_later(tmp_path / "more", "new look", 0, 12, spelt))
    queries = write_later(tmp_path / "queries", "new look", 12, 20)
    assert more.classes == model.classes
    assert share(more, queries, name) > share(model, queries, name) + 0.3


def test_an_image_that_a_class_has_is_not_counted_again(model, tmp_path):
    once = model.add_classes(write_classes(tmp_path / "two", {"gnu": 2}))
    assert len(once.add_classes(write_classes(tmp_path / "five", {"gnu": 5})).shots["gnu"]) == 5


def test_each_class_is_scaled_for_its_own_count(model, tmp_path):
    larger = model.add_classes(write_classes(tmp_path / "new", {"gnu": 1, "hen": 5, "ibis": 60}))
    table = model.calibration.beside_seen.scale
    assert table[0] != table[4]
    assert larger.classifier.scale[-3:].tolist() == pytest.approx([table[0], table[4], table[-1]])


def test_classes_can_be_removed_and_made_again(fsl, tmp_path):
    result = fsl("add", SAVED / "model", "--remove", "ant", "--remove", "café, noir", "--out", "b")
    assert result.code == 0
    smaller, ants = Model.load("b"), write_classes(tmp_path / "ants", {"ant": 6})
    assert smaller.classes == OLD[1:-1]
    assert sum(guess.probability for guess in next(smaller.predict(ants, top=9)).top) == (
        pytest.approx(1)
    )
    again = smaller.add_classes(write_later(tmp_path / "other", "gnu", 0, 6, "ant"))
    assert share(again, write_later(tmp_path / "gnus", "gnu", 6, 10), "ant") > 0.7
    assert share(again, ants, "ant") < 0.5


def test_a_copy_of_an_old_class_is_named_and_costs_it_most(model, tmp_path):
    twin = write_later(tmp_path / "new", "bee", 30, 8, "twin")
    eager, shy = (model.add_classes(twin, favour=favour) for favour in (50, 0.001))
    assert resemblances(model, eager)["twin"][0].label == "bee"
    effect = old_accuracy(model, eager)
    assert next(iter(effect.losers)) == "bee" and effect.after < effect.before - 10
    assert old_accuracy(model, shy).after == effect.before


@pytest.mark.warns("at most 4 images")
def test_a_support_set_too_large_is_thinned_with_a_warning(model, monkeypatch, capsys):
    features = model.examples.features
    monkeypatch.setattr(classifier, "MAX_SUPPORT", 2 * 4 * features.shape[1])
    thinned = model.add_features({"many": features[:16]}).classifier.probabilities(features)
    assert "at most 4 images" in capsys.readouterr().err
    expected = model.add_features({"many": features[:16:4]}).classifier.probabilities(features)
    torch.testing.assert_close(thinned, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "b"], "nothing to add"),
        (["new", "--out", "new"], "already exists"),
        (["new", "--out", "new/gnu/000.png/b"], "is a file"),
        (["new/gnu", "--out", "b"], "no classes in new/gnu"),
        (["absent", "--out", "b"], "can't read the folder absent"),
        (["new", "--out", "b", "--favour", "0"], "above 0"),
        (["--remove", "ants", "--out", "b"], "Did you mean ant?"),
        ([*(f"--remove={name}" for name in OLD), "--out", "b"], "every class"),
    ],
)
def test_a_mistake_in_adding_is_explained_and_writes_nothing(fsl, tmp_path, arguments, message):
    write_classes(tmp_path / "new", {"gnu": 1})
    result = fsl("add", SAVED / "model", *arguments)
    assert result.code == 2 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda b: b.replace(b'"format": 1', b'"format": 9'), "Upgrade"),
        ("model.json", lambda b: b.replace(b'"removed"', b'"gone"'), "damaged at removed"),
        ("model.json", lambda b: b.replace(b"centred_cosine", b"theirs"), "needs a plugin"),
        ("model.json", lambda b: b.replace(b'"ant",', b""), "don't fit"),
        ("features.safetensors", lambda b: b[:99], "damaged"),
    ],
)
def test_a_damaged_model_is_refused(file, change, message):
    path = Path(shutil.copytree(SAVED / "model", "model"), file)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        Model.load("model")


def test_the_three_outputs_agree_and_keep_paths_as_given(fsl, tmp_path):
    write_classes(tmp_path / "a" / "deep", {"café, noir": 2, "bee": 1})
    arguments = ["predict", SAVED / "model", "./a/", "a//deep/bee/000.png", "--top", 2]
    found = rows(fsl(*arguments, "--json"))
    assert [row["path"] for row in found] == [
        "./a/deep/bee/000.png",
        "./a/deep/café, noir/000.png",
        "./a/deep/café, noir/001.png",
        "a//deep/bee/000.png",
    ]
    assert list(found[0]) == ["path", "label", "probability", "top", "familiarity", "rejected"]
    assert found[0]["top"][0] == {key: found[0][key] for key in ("label", "probability")}
    table = list(csv.DictReader(io.StringIO(fsl(*arguments, "--csv").out)))
    lines = fsl(*arguments).out.splitlines()[1:]
    for row, cells, line in zip(found, table, lines, strict=True):
        assert (cells["path"], cells["label"]) == (row["path"], row["label"])
        assert cells["top2_label"] == row["top"][1]["label"]
        assert line.startswith(row["label"]) and row["path"] in line


def test_below_the_threshold_the_answer_is_unknown(fsl):
    arguments = ["predict", SAVED / "model", SAVED / "images", "--json"]
    plain = rows(fsl(*arguments))
    threshold = sorted(row["probability"] for row in plain)[2]
    labels = [row["label"] for row in rows(fsl(*arguments, "--threshold", threshold))]
    assert labels.count("unknown") == 2
    assert labels == [
        row["label"] if row["probability"] >= threshold else "unknown" for row in plain
    ]


def test_what_is_unreadable_is_named_and_the_rest_answered(fsl, model, tmp_path):
    folder = write_classes(tmp_path / "in", {"bee": 3}) / "bee"
    (folder / "000.png").write_bytes((folder / "000.png").read_bytes()[:99])
    (tmp_path / "empty").mkdir()
    result = fsl("predict", SAVED / "model", "absent.png", "empty", folder, "--json")
    assert result.code == 2 and len(rows(result)) == 2
    assert all(name in result.err for name in ("absent.png", "no images in empty", "000.png"))
    answers = model.predict(folder)
    assert [Path(next(answers).path).name for _ in range(2)] == ["001.png", "002.png"]
    with pytest.raises(UserError, match=r"000\.png"):
        next(answers)


def test_answers_come_before_all_paths_are_read(model):
    def endless():
        while True:
            yield SAVED / "images" / "ant.png"

    assert next(model.predict(endless())).label == "ant"
