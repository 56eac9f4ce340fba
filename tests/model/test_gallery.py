"""What a model with a gallery can do: refit, reject, explain and be tested."""

import csv
import io
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fsl_core import Model, UserError, assess, fit, suspects
from fsl_core.cli import main
from fsl_core.model.calibration import evidence, low_runner_up
from shapes import FLAGS, SHAPES, TINY, draw, save, write_shapes
from support import class_images, write_classes

pytestmark = pytest.mark.warns("near duplicates: 3 images")  # drawn shapes repeat
STORED = Path(__file__).parents[1] / "stored/cc7bddd/classifier" / "model"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model of the first five shapes, and its photos."""
    root = tmp_path_factory.mktemp("gallery")
    fit(write_shapes(root / "photos", 10, SHAPES[:5]), **TINY).model.save(root / "model")
    return root


@pytest.fixture
def model(folder):
    return Model.load(folder / "model")


def fresh(shape, count=20, start=100):
    return [draw(shape, start + number) for number in range(count)]


def probabilities(model):
    images = np.stack([draw(shape, 500) for shape in SHAPES])
    return [g.probability for e in model.predict(images, top=9) for g in e.top if g.label == "disc"]


def test_a_correction_is_a_refit_that_embeds_only_the_new_photos(model, folder):
    embedded = []
    hook = model.method.backbone.register_forward_hook(lambda _, x, __: embedded.append(len(x[0])))
    corrected = model.add_classes({"disc": fresh("wedge", 4)})
    hook.remove()
    assert sum(embedded) == 4 and not corrected.shots and len(model.gallery) == 50
    assert probabilities(corrected)[-1] > probabilities(model)[-1]


def test_a_mislabelled_photo_is_the_top_suspect_and_can_be_moved(fsl, folder):
    shutil.copytree(folder / "photos", "in")
    save(draw("stripes", 50), "in/disc/odd.png")
    save(draw("stripes", 50), "fix/stripes/odd.png")
    fsl("fit", "in", "--out", "model", *FLAGS)
    top = json.loads(fsl("suspects", "model", "--json", "--top", 1).out)
    assert (top["name"], top["label"], top["looks_like"]) == ("disc/odd.png", "disc", "stripes")
    result = fsl("add", "model", "fix", "--out", "fixed")
    assert "moved 1 image" in result.err and "Gave stripes 1 image more" in result.out
    assert not any("odd" in each.name for each in suspects(Model.load("fixed")))


def test_a_prediction_names_its_nearest_photos(fsl, folder):
    row = json.loads(
        fsl(
            "predict", folder / "model", folder / "photos/ring/03.png", "--json", "--explain", 2
        ).out
    )
    assert row["nearest"][0] == {
        "name": "ring/03.png",
        "label": "ring",
        "similarity": pytest.approx(1, abs=0.01),
    }
    assert len(row["nearest"]) == 2


def test_rejection_gives_up_its_share_and_turns_strangers_away(model):
    known = np.stack([image for shape in SHAPES[:5] for image in fresh(shape, 40)])
    assert not any(each.rejected for each in model.predict(known))
    assert np.mean([bool(e.rejected) for e in model.predict(known, reject=0.2)]) == pytest.approx(
        0.2, abs=0.12
    )
    strangers = list(model.predict(class_images("noise", 20), reject=0.2))
    assert np.mean([(e.label, e.rejected) == ("unknown", "unfamiliar") for e in strangers]) > 0.8


def test_a_class_named_unknown_is_told_from_a_rejection(fsl, model):
    model.add_classes({"unknown": fresh("wedge", 10)}).save("model")
    save(draw("wedge", 100), "in/a.png")
    save(class_images("noise", 1)[0], "in/b.png")
    arguments = ["predict", "model", "in", "--reject", 0.2]
    rows = list(csv.DictReader(io.StringIO(fsl(*arguments, "--csv").out)))
    assert [(row["label"], row["rejected"]) for row in rows] == [
        ("unknown", ""),
        ("unknown", "unfamiliar"),
    ]
    assert ["rejected" in line for line in fsl(*arguments).out.splitlines()] == [False, False, True]


@pytest.mark.warns("the only class is", "near duplicates: 1 image")
def test_one_class_is_not_certain_of_everything(model, capsys):
    lone = model.add_classes({"ring": fresh("ring", 5)}, replace=True)
    own, other = (
        np.mean([e.probability for e in lone.predict(fresh(s, start=200))])
        for s in ("ring", "stripes")
    )
    assert own > 0.6 and other < 0.3 and "the only class" in capsys.readouterr().err


@pytest.mark.warns("fitting again without")
def test_the_gallery_can_be_capped_or_left_out(fsl, folder, model, capsys):
    assert fsl("add", folder / "model", "--no-gallery", "--out", "bare").code == 0
    assert not list(Path("bare").glob("gallery*")) and probabilities(
        Model.load("bare")
    ) == probabilities(model)
    assert fit({s: fresh(s, 2) for s in SHAPES[3:5]}, gallery=0, **TINY).model.gallery is None
    capped = fit(folder / "photos", gallery=20, **TINY).model
    assert probabilities(capped) == pytest.approx(probabilities(model))
    larger = capped.add_classes({"wedge": fresh("wedge", 2)}).gallery
    assert np.bincount(larger.places(SHAPES)).tolist() == [4] * 5 + [2] and larger.left_out == 30
    assert "fitting again without 30 photos" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments", [["suspects"], ["predict", ".", "--explain", 1], ["predict", ".", "--reject", 0.1]]
)
def test_a_model_without_a_gallery_says_how_to_get_what_it_lacks(fsl, arguments):
    result = fsl(arguments[0], STORED, *arguments[1:])
    assert result.code == 2 and "`fsl fit`" in result.err


def test_every_form_of_an_image_gives_the_same_features(model):
    pixels = class_images("ant", 1, 32)[0]
    save(pixels, "a.png")
    tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    forms = [
        "a.png",
        Path("a.png").read_bytes(),
        Image.open("a.png"),
        pixels,
        pixels / 255,
        pixels.astype(int),
        tensor,
        tensor / 255,
    ]
    expected = model.embed(Path("a.png"))
    assert expected.shape == (1, 64)
    for form in forms:
        assert model.embed(form) == pytest.approx(expected, abs=1e-5)
        assert model.add_classes({"new": form}).gallery.labels.count("new") == 1
    assert [each.path for each in model.predict(torch.stack([tensor] * 2))] == [
        "image[0]",
        "image[1]",
    ]
    assert model.embed(forms).shape == (len(forms), 64)
    for wrong in (3, np.zeros(5), [None], np.zeros((2, 8, 8, 7))):
        with pytest.raises(UserError, match=r"image\[0\]"):
            model.embed(wrong)


@pytest.mark.warns("not resized or re-encoded")
def test_an_assessment_counts_what_predict_answers(fsl, model):
    larger = model.add_classes({"wedge": fresh("wedge", 3)})
    exact = replace(larger.examples, signatures=larger.examples.signatures[:, :0])
    replace(larger, examples=exact).save("model")  # two new shapes are all but repeats
    larger = Model.load("model")
    write_classes(write_shapes("in", 8, start=300), {"<b>stranger": 4})
    found = json.loads(fsl("test", "model", "in", "--json", "--out", "page").out)
    pairs = [
        (Path(e.path).parent.name, e) for shape in SHAPES for e in larger.predict(f"in/{shape}")
    ]
    right = [truth == each.label for truth, each in pairs]
    assert found["images"] == 48 and found["accuracy"] == pytest.approx(100 * np.mean(right)) != 100
    assert found["accuracy_interval"][0] < found["accuracy"] < found["accuracy_interval"][1]
    assert found["mean_recall"] == pytest.approx(found["accuracy"])
    assert found["added_accuracy"] == pytest.approx(100 * np.mean(right[40:]))
    said = [truth for truth, each in pairs if each.label == "disc"]
    assert found["classes"]["disc"]["precision"] == pytest.approx(
        100 * said.count("disc") / len(said)
    )
    assert found["classes"]["disc"]["recall"] == pytest.approx(100 * said.count("disc") / 8)
    assert sum(each["count"] for each in found["confusions"]) == right.count(False)
    sure = [truth == each.label for truth, each in pairs if each.probability >= 0.7]
    (cut,) = (each for each in found["thresholds"] if each["threshold"] == 0.7)
    assert (cut["answered"], cut["accuracy"]) == pytest.approx(
        (100 * len(sure) / 48, 100 * np.mean(sure))
    )
    assert (found["unknowns"]["classes"], found["unknowns"]["images"]) == (["<b>stranger"], 4)
    assert Path("page/report.html").read_text("utf-8").count("<img") == right.count(False)
    assert "already exists" in fsl("test", "model", "in", "--out", "page").err


@pytest.mark.warns("has none of the classes")
def test_training_photos_are_refused_and_strangers_have_no_accuracy(model, folder):
    with pytest.raises(UserError, match="is a copy of a training photo"):
        assess(model, folder / "photos")
    assert assess(model, {"wedge": fresh("wedge", 2)}).accuracy is None


def test_names_stay_text_in_every_output(fsl):
    names = ["=1+1", "\x1b[31mred", "<script>", "[bold]x"]
    write_classes(Path("@in"), dict.fromkeys(names, 4))
    write_classes(Path("@more"), dict.fromkeys(names, 6))
    results = [
        fsl("fit", "@in", "--out", "model", *FLAGS),
        fsl("add", "model", "@in", "--out", "more"),
        fsl("predict", "model", "@in", "--explain", 1),
        fsl("test", "model", "@more", "--out", "page"),
        fsl("suspects", "model"),
        fsl("data", "audit", "@in"),
        table := fsl("predict", "model", "@in", "--csv", "--explain", 1),
    ]
    assert not any(each.code or "\x1b" in each.out + each.err for each in results)
    assert "[bold]x" in results[3].out and "<script>" not in Path("page/report.html").read_text(
        "utf-8"
    )
    cells = [cell for row in csv.reader(io.StringIO(table.out)) for cell in row]
    assert "'=1+1" in cells and not any(cell.startswith(("=", "@")) for cell in cells)


def test_predict_prints_in_cp1252(model, monkeypatch):
    replace(model.without_gallery(), seen_classes=("猫", *model.seen_classes[1:])).save("model")
    save(draw("cross", 3), "→.png")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main(["predict", "model", "→.png"])
    assert rb"\u732b" in printed.getvalue() and rb"\u2192.png" in printed.getvalue()


def test_a_high_second_score_counts_against_the_best_and_a_low_one_does_not():
    scores = torch.tensor([[0.8, 0.6, 0.0], [0.2, 0.8, 0.1], [0.8, -0.5, -0.9]])
    assert evidence(scores, 0.2).tolist() == pytest.approx([0.6, 0.8, 0.8])
    assert evidence(scores, None).tolist() == pytest.approx([0.8] * 3)
    assert low_runner_up(scores, 0.5) == pytest.approx(0.2)
    assert low_runner_up(scores[:, :1]) is None
