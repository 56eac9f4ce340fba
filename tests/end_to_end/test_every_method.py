"""Adding, predicting, saving and exporting go through the method interface alone."""

import json

import numpy as np
import pytest
from fsl_plugins.evaluations.fixed_shots import fixed_shots
from PIL import Image

from fsl_core import Model, run
from fsl_core.components.registry import installed
from support import write_classes

METHODS = sorted(entry.component.name for entry in installed().entries("method"))
QUICK = [
    "stages.pretrain.select=null",
    "stages.meta={steps: 2, select: null}",
    "evaluate.tasks=2",
    "evaluate.calibration_tasks=4",
]


@pytest.mark.parametrize("name", METHODS)
def test_a_run_takes_new_classes(name, tiny_recipe, tmp_path, fsl):
    trained = run(tiny_recipe, [f"method={name}", *QUICK], out="run").model
    assert trained.calibration.caveat == ""
    new = write_classes(tmp_path / "new", {"one": 1, "two": 2, "seven": 7})
    if trained.method.tags.generalized:
        before = (*trained.seen_classes, *trained.novel_classes)
        assert {each.label for each in trained.predict(new)} <= set(before)
        added = fsl("add", "run", new, "--out", "added")
        assert added.code == 0 and "Old classes:" in added.out, added.err
        assert Model.load("added").classes == (*before, "one", "seven", "two")
    else:
        for refused in (fsl("add", "run", new, "--out", "added"), fsl("predict", "run", new)):
            assert refused.code == 2 and name in refused.err and "--replace" in refused.err

    assert fsl("add", "run", new, "--out", "replaced", "--replace").code == 0
    assert (
        fsl("add", "replaced", write_classes(tmp_path / "x", {"x": 2}), "--out", "more").code == 0
    )
    assert Model.load("more").classes == ("one", "seven", "two", "x")

    replace = not trained.method.tags.generalized
    unsaved = list(trained.add_classes(new, replace=replace).predict(new))
    printed = fsl("predict", "replaced" if replace else "added", new, "--json").out
    saved = [json.loads(line) for line in printed.splitlines()]
    assert len(saved) == 10
    expected = [each.probability for each in unsaved]
    assert [row["probability"] for row in saved] == pytest.approx(expected, abs=1e-4)

    onnxruntime = pytest.importorskip("onnxruntime")
    exported = fsl("export", "replaced" if replace else "added", "--out", "model.onnx")
    if trained.method.tags.transductive:
        assert exported.code == 2 and "transductive" in exported.err
        return
    assert exported.code == 0, exported.err
    pixels = np.stack([np.array(Image.open(row["path"])) for row in saved])
    found, _ = onnxruntime.InferenceSession("model.onnx").run(None, {"pixels": pixels})
    assert found.max(1) == pytest.approx(expected, abs=1e-3)


def test_trained_novel_classes_score_as_in_the_all_class_protocol(tiny_recipe, photos):
    done = run(tiny_recipe, ["method=gcr", *QUICK, "evaluate.all_classes=true"], out="run")
    model, test = Model.load("run"), done.data["test"]
    files = sorted((photos / "test").glob("*/*.png"))
    shots = fixed_shots(test, 1, seed=0, draw=0).ravel()
    spare = np.setdiff1d(np.arange(len(test)), shots).reshape(5, -1)[:, :2].ravel()
    queries = [files[index] for index in spare]
    queries += [file for file in sorted(photos.glob("train/*/*.png")) if file.stem >= "010"]
    right = [
        a.label == file.parent.name for a, file in zip(model.predict(queries), queries, strict=True)
    ]
    reported = json.loads((done.folder / "results.json").read_text())["metrics"]
    assert any(right[:10])
    assert 100 * np.mean(right) == pytest.approx(reported["test/all1s/acc_a"]["mean"], abs=0.01)


def test_a_run_keeps_validation_images_and_no_test_image(tiny_run):
    model = Model.load(tiny_run.folder)
    expected = model.encoder.features(tiny_run.data["seen_val"])
    assert model.probes.features == pytest.approx(expected, abs=1e-5)
    assert model.calibration.caveat == "" and len(model.calibration.beside_seen.bias) > 5


def test_a_run_without_validation_data_says_that_it_is_rough(tiny_recipe, photos, fsl):
    run(tiny_recipe, [*QUICK, "dataset.holdout=[0, 2]"], out="run")
    added = fsl("add", "run", photos / "test", "--out", "added")
    assert added.code == 0 and "training images" in added.err


def test_a_method_that_fails_on_uneven_tasks_keeps_its_results(tiny_recipe, monkeypatch, capsys):
    protonet = installed().find("method", "protonet")

    def adapt(self, support):
        assert support.mask.all(), "even shots only"
        return support.mean()

    monkeypatch.setattr(protonet, "adapt", adapt)
    done = run(tiny_recipe, ["method=protonet", *QUICK], out="run")
    assert "even shots only" in capsys.readouterr().err
    assert (done.folder / "results.json").exists()
    assert "never calibrated" in Model.load("run").calibration.caveat
