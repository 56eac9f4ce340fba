"""Every built-in recipe is checked, and one for each method is run, on a pretended GPU.

A failed calibration or report is a warning, which conftest.py turns into a failed test.
"""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fsl_core import Model, check, run
from fsl_core.recipe.library import builtin_recipes
from pretend_cuda import pretend_cuda
from support import in_miniature, list_builtin_methods, write_classes

METHODS = list_builtin_methods()
SESSIONS = "evaluate={evaluations: sessions, ways: 3, shots: 1}"
CASES = {name: [f"{name}_omniglot"] for name in METHODS} | {
    "whitened_means": ["centred_cosine_omniglot", "method=whitened_means"],
    "whitened_views": ["best_omniglot"],
    "cosine_pretraining": ["best_omniglot", "method=cosine_pretraining"],
    "moment_pretraining": ["best_mini", "method=moment_pretraining"],
    "oslo": ["oslo_omniglot", "evaluate.evaluations=[episodic, {name: open_set, unknown: 1}]"],
    "gcr": [
        "gcr_omniglot",
        "method.later_steps=1",
        "evaluate.evaluations=[episodic, all_classes, later_classes, seen_from_shots]",
        "evaluate.draws=1",
    ],
    # Fewer inner steps, or fewer features.
    "ifsl": ["ifsl_omniglot", "method={newton_steps: 1, cg_steps: 2}"],
    "finetune": ["finetune_omniglot", "method.steps=2"],
    "tim": ["tim_omniglot", "method.steps=2"],
    "alpha_tim": ["alpha_tim_omniglot", "method.steps=2"],
    "maml": ["maml_omniglot", "method={inner_steps: 1, test_steps: 1}"],
    "meta_lstm": ["meta_lstm_omniglot", "method.inner_steps=1"],
    "metaoptnet": ["metaoptnet_omniglot", "method.svm_steps=2"],
    "ranpac": ["ranpac_omniglot", "method.width=50"],
    # Other ways through a run.
    "matchingnet-context": ["matchingnet_joint_mini", "method.context_steps=1", "evaluate.draws=1"],
    "castle-registration": ["castle_held_out_mini", "method.synthesizer=registration"],
    "castle-last_block": ["castle_last_block_mini", "stages.meta={views: 2, augment: {pad: 1}}"],
    "teen-sessions": ["teen_fscil_cifar100", SESSIONS],
}
CASES |= {
    name: ["centred_cosine_omniglot", f"method={name}", "backbone={name: words}"]
    for name in ("blend", "linear_probe", "tip_adapter", "zero_shot")
}
EXPORTED = ["acastle", "maml", "tim"]
"""Seen scores that depend on the task, an adapted backbone, and a transductive method."""


@pytest.mark.parametrize("name", builtin_recipes())
@pytest.mark.slow
def test_every_recipe_passes_its_checks(stand_in, name):
    settings = in_miniature(stand_in)
    if "ranpac" in name:
        settings.append("method.width=50")
    if "fscil" in name:
        settings += [SESSIONS, "backbone.pools=3"]
    if "oslo" in name:
        settings.append("evaluate.evaluations={name: open_set, unknown: 1}")
    method = check(name, settings, smoke=True).recipe.method.name
    assert name.startswith(method) or name.startswith(("best_", "quickstart"))


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("new"), {"one": 1, "two": 2, "seven": 7}, 20)


@pytest.mark.warns("is transductive: an answer depends on the images given with it")
@pytest.mark.parametrize("case", CASES)
def test_a_method_runs_takes_classes_and_answers_alike_on_the_cpu(case, stand_in, new, fsl, words):
    recipe, *overrides = CASES[case]
    settings = [*in_miniature(stand_in), "evaluate={ways: 3, calibration_tasks: 2}", *overrides]
    with pretend_cuda():
        done = run(recipe, settings, out="run", smoke=True)
        trained, tags = done.model, done.model.method.tags
        larger = trained.add_classes(new, replace=not tags.generalized)
        expected = [each.probability for each in larger.predict(new)]
    assert trained.method.name == case.partition("-")[0]
    assert done.results.provenance["device"]["type"] == "cuda"
    assert all(np.isfinite(each["mean"]) for each in done.results.metrics.values())
    assert any(key.endswith(("u_to_u", "sessions/last")) for key in done.results.metrics)
    assert trained.calibration.caveat == "" and trained.calibration.known
    assert trained.method.name in Path("run/report.html").read_text("utf-8")

    before = (*trained.seen_classes, *trained.novel_classes) if tags.generalized else ()
    added = fsl("add", "run", new, "--out", "added")
    if tags.generalized:
        assert added.code == 0 and "Old classes:" in added.out, added.err
    else:
        for refused in (added, fsl("predict", "run", new)):
            assert refused.code == 2 and case in refused.err and "--replace" in refused.err
        assert fsl("add", "run", new, "--out", "added", "--replace").code == 0
    loaded = Model.load("added")
    assert loaded.classes == (*before, "one", "seven", "two")
    answers = list(loaded.predict(new))
    assert [each.probability for each in answers] == pytest.approx(expected, abs=1e-4)

    if case in EXPORTED:
        onnxruntime = pytest.importorskip("onnxruntime")
        exported = fsl("export", "added", "--out", "model.onnx")
        if tags.transductive:
            assert exported.code == 2 and "transductive" in exported.err
            return
        assert exported.code == 0, exported.err
        pixels = np.stack([np.array(Image.open(each.path)) for each in answers])
        found, _ = onnxruntime.InferenceSession("model.onnx").run(None, {"pixels": pixels})
        assert found.max(1) == pytest.approx(expected, abs=1e-3)
