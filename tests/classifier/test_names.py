"""Classes by name, by photos or by both, in `fit`, `add`, `suggest` and `label`."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from fsl_core import Model, UserError, fit, suggest, suspects
from fsl_core.data.readable_names import read_names_file
from fsl_core.labelling.label_file import LabelFile
from fsl_core.labelling.session import Session
from fsl_core.labelling.views import describe_state
from support import class_images, write_classes

pytestmark = [pytest.mark.usefixtures("words"), pytest.mark.warns("the probabilities are a guess")]
TINY, FLAGS = {"backbone": "words", "size": 16}, ["--backbone", "words", "--size", "16"]
ANIMALS = ["cat", "dog", "fox", "owl", "yak"]
TESTED = np.concatenate([class_images(name, 30)[-4:] for name in ANIMALS])


def answer(model):
    return [each.label for each in model.predict(TESTED)]


def test_names_alone_make_a_model_that_has_no_forecast(fsl):
    Path("names.txt").write_text("\ufeffcat\r\n\r\nSKU-7: dog\r\nfox\nÜhü:owl\nyak\ncat\n", "utf-8")
    done = fsl("fit", "--names", "names.txt", "--out", "model", *FLAGS)
    assert done.code == 0 and "With no photos there is no forecast" in done.out
    assert (
        answer(Model.load("model")) == np.repeat(["cat", "SKU-7", "fox", "Ühü", "yak"], 4).tolist()
    )
    plain = json.loads(fsl("fit", "--names", "names.txt", "--out", "b", "--json", *FLAGS).out)
    assert plain["accuracy"] is None and len(plain["by_name_alone"]) == 5

    done = fsl("add", "model", write_classes(Path("photos"), {"cat": 4, "fox": 4}), "--out", "more")
    assert "only a name: SKU-7, yak, Ühü" in done.out and "the 2 with photos" in done.out
    Path("one.txt").write_text("emu")
    done = fsl("add", "more", "--names", "one.txt", "--remove", "yak", "--out", "last")
    assert "Added by name alone: emu" in done.out and "with 5 classes" in done.out
    assert fsl("test", "model", "photos").code == fsl("suspects", "last").code == 0


def test_names_photos_and_both_are_mixed_and_added_in_any_order():
    photos = {"cat": class_images("cat", 4), "sku1": class_images("dog", 4)}
    photos["7"] = class_images("fox", 3)
    whole = fit(photos, names={"owl": None, "yak": "", "7": "fox"}, **TINY).model
    assert answer(whole) == np.repeat(["cat", "sku1", "7", "owl", "yak"], 4).tolist()
    assert whole.forecast.unphotographed == ["owl", "yak"] and not suspects(whole)

    steps = [
        {"photos": {"cat": photos["cat"], "7": photos["7"]}},
        {"names": {"7": "fox", "owl": ""}},
        {"photos": {"sku1": photos["sku1"]}, "names": ["yak", "7"]},
    ]
    for first, *others in itertools.permutations(steps):
        model = fit(**first, **TINY).model
        for step in others:
            model = model.add_classes(**step)
        assert (model.architecture, model.classes) == (whole.architecture, whole.classes)
        assert model.forecast.mean_recall == pytest.approx(whole.forecast.mean_recall, abs=0.01)
        found, expected = ([e.probability for e in m.predict(TESTED)] for m in (model, whole))
        assert found == pytest.approx(expected, abs=1e-4)


def test_a_class_that_loses_its_photos_stays_only_if_it_was_named():
    photos = {name: class_images(name, 2) for name in ANIMALS[:4]}
    model = fit(photos, names=["dog"], **TINY).model
    moved = model.add_classes({"owl": [*photos["cat"], *photos["dog"]]})
    assert moved.classes == ("dog", "fox", "owl")


def test_misleading_names_get_little_weight_and_no_names_leaves_them_out():
    photos = {name: class_images(other, 3) for name, other in itertools.pairwise(ANIMALS)}
    named, plain = (fit(photos, names=each, **TINY).model for each in (None, False))
    assert named.method.options.weight < 1 and answer(named)[4:] == answer(plain)[4:]
    assert not plain.add_classes({"emu": class_images("emu", 2)}).method.tags.uses_names
    assert (
        plain.add_classes(names=["emu"]).architecture
        == named.add_classes(names=["emu"]).architecture
    )


def test_a_shipped_model_takes_classes_by_name():
    assert fit(names=ANIMALS, gallery=0, **TINY).model.is_refitted  # it has no photos to lose
    photos = {name: class_images(name, 4) for name in ANIMALS[:4]}
    fit(photos, gallery=0, **TINY).model.add_classes(names=["yak"]).save("model")
    assert answer(Model.load("model")) == np.repeat(ANIMALS, 4).tolist()


def test_the_best_of_several_backbones_is_fitted_as_if_alone(fsl):
    photos = write_classes(Path("photos"), dict.fromkeys(ANIMALS, 4))
    done = fsl("fit", photos, "--backbone", "conv4", *FLAGS, "--out", "model", "--json")
    found = json.loads(done.out)
    assert found["backbones"]["words"] > found["backbones"]["conv4"]
    assert (found["backbone"], found["accuracy"]) == ("words", fit(photos, **TINY).accuracy)
    assert not fit(photos, names=["emu"], backbone="conv4,words", size=16).backbones


@pytest.mark.parametrize(
    "arguments, problem",
    [
        ({}, "nothing to fit"),
        ({"names": ["cat"]}, "the only class"),
        ({"names": []}, "names is empty"),
        ({"names": ["cat", 3]}, "must be text"),
        ({"names": "none.txt"}, "can't read the file of names none.txt"),
        ({"names": ANIMALS, "backbone": "conv4"}, "conv4 has no text side.*google/siglip"),
        ({"names": ANIMALS, "backbone": ["words", "conv4"]}, "choosing among backbones needs"),
    ],
)
def test_mistakes_are_explained(arguments, problem):
    with pytest.raises(UserError, match=problem):
        fit(**TINY | arguments)


def test_a_model_with_no_text_side_refuses_names(tiny_run):
    with pytest.raises(UserError, match=r"conv4, has no text side.*google/siglip"):
        tiny_run.model.add_classes(names=["cat"])


@pytest.mark.parametrize(
    "content, expected",
    [
        (
            "a: b: c\n10:30\nx:\n a:b: c ".encode("utf-16"),
            {"a": "b: c", "10:30": "", "x": "", "a:b": "c"},
        ),
        (b" \n", "has no names"),
        (b"cat\n: a dog", "line 2 has no name"),
        (b"cat: one\ncat: two", 'line 2 describes "cat" again'),
        ("\u00e4pfel".encode("latin-1"), "isn't text in UTF-8"),
    ],
)
def test_a_file_of_names(content, expected):
    (path := Path("names.txt")).write_bytes(content)
    if isinstance(expected, dict):
        assert read_names_file(path) == expected
    else:
        with pytest.raises(UserError, match=expected):
            read_names_file(path)


def test_suggest_and_label_start_from_names():
    inbox = write_classes(Path("inbox"), dict.fromkeys(ANIMALS, 4))
    found = suggest(inbox, names=ANIMALS, count=5, **TINY)
    assert sorted(each.guess for each in found) == ANIMALS
    assert all(Path(each.path).parent.name == each.guess for each in found)

    session = Session.open(
        inbox, file := LabelFile(Path("out")), None, "cpu", names=ANIMALS, **TINY
    )
    state = describe_state(session, "unlabelled", "", 8)
    assert [each["name"] for each in state["classes"]] == ANIMALS and "no forecast" in state[
        "problem"
    ]
    assert all(each["name"].startswith(each["guesses"][0]["label"]) for each in state["photos"])
    for photo in state["photos"]:
        session.label({photo["id"]: photo["guesses"][0]["label"]})
        forecast = describe_state(session, "unlabelled", "", 1)["forecast"]
    expected = fit(file.path, names=ANIMALS, **TINY).accuracy
    assert forecast["mean_recall"] == pytest.approx(expected, abs=0.01)
    file.close()


def test_validation_photos_may_be_of_a_class_that_has_only_a_name():
    photos = {name: class_images(name, 4) for name in ("cat", "dog")}
    val = {name: class_images(name, 9)[-3:] for name in ("cat", "fox")}
    model = fit(photos, names=["fox"], val=val, gallery=2, **TINY).model
    assert model.forecast.classes["cat"].tested == 3 and model.classes == ("cat", "dog", "fox")
    assert len(model.gallery) == 2 and model.forecast.mean_recall > 90
