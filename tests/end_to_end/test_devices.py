"""The GPU path, under a GPU's rules but with no GPU."""

import json
from pathlib import Path

import pytest
import torch

from fsl_core import Model, Results, UserError
from fsl_core.components.registry import installed
from fsl_core.data.decoded import Data
from fsl_core.features.encoder import Encoder
from fsl_core.runtime import Runtime
from pretend_cuda import GPU, pretend_cuda

METHODS = [e.component.name for e in installed().entries("method") if e.provider == "fsl-core"]
CASES = {name: [f"method={name}"] for name in METHODS} | {
    "cosine_pretraining": ["stages.pretrain={method: cosine_pretraining, optimizer: muon}"],
    "ifsl": ["method={name: ifsl, newton_steps: 1, cg_steps: 2}"],
    "maml": ["method={name: maml, inner_steps: 1}"],
    "metaoptnet": ["method={name: metaoptnet, svm_steps: 2}"],
    "matchingnet_context": ["method={name: matchingnet, context_steps: 1}"],
    "registration": ["method.synthesizer=registration"],
    "gcr": [
        "method={name: gcr, later_steps: 1}",
        "stages.hallucinator={steps: 1, sampler: {ways: 4, queries: 2}}",
        "evaluate={all_classes: true, later_classes: true, seen_from_shots: 2}",
    ],
    "last_block": ["stages.meta={last_blocks: 1, views: 2}"],
}
BRIEF = [
    "stages.pretrain={steps: 1, select: null}",
    "stages.meta={steps: 1, select: {tasks: 2}, augment: {pad: 1, min_area: 0.8, jitter: 0.1}}",
    "evaluate={tasks: 3, calibration_tasks: 2}",
]
FORGIVEN = ("is not calibrated for", "couldn't make")
"""The warnings that stand for an exception."""


@pytest.fixture
def gpu():
    with pretend_cuda():
        yield


@pytest.fixture
def succeeds(fsl):
    def call(*arguments):
        code, out, err = fsl(*arguments, "--debug")
        assert code == 0 and not any(text in err for text in FORGIVEN), err
        return out

    return call


def test_the_pretence_catches_what_cuda_would(gpu):
    there = torch.ones(2, device="cuda")
    assert (there + 1).device == GPU and there.cpu().numpy().sum() == 2
    for fault in (lambda: there + torch.ones(2), there.numpy, there.double):
        with pytest.raises((RuntimeError, TypeError)):
            fault()


@pytest.mark.parametrize("case", CASES)
def test_every_method_trains_is_tested_and_takes_classes(gpu, succeeds, tiny_recipe, photos, case):
    succeeds("run", tiny_recipe, *BRIEF, *CASES[case], "--out", "run")
    assert Results.load("run").provenance["device"]["type"] == "cuda"
    replace = [] if Model.load("run").method.tags.generalized else ["--replace"]
    succeeds("add", "run", photos / "val", "--out", "larger", *replace)
    assert len(succeeds("predict", "larger", photos / "val/class08", "--json").splitlines()) == 12


def test_an_error_in_calibration_fails_those_tests(gpu, succeeds, tiny_recipe, monkeypatch):
    monkeypatch.setattr("fsl_core.classifier.calibrate.fit_calibration", lambda *_: 1 / 0)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        succeeds("run", tiny_recipe, *BRIEF)


def test_fit_add_and_predict_answer_alike_on_both_devices(gpu, succeeds, photos, monkeypatch):
    chosen, choose, answers = [], Runtime.choose, {}
    monkeypatch.setattr(Runtime, "choose", lambda *a: chosen.append(choose(*a)) or chosen[-1])
    monkeypatch.setattr("fsl_core.classifier.fit.TASKS_TO_CALIBRATE", 3)
    small = ["--backbone", "conv4", "--size", 16]
    succeeds("fit", photos / "train", "--out", "model", *small, "--device", "cuda")
    for device in ("cuda", "cpu"):
        succeeds("add", "model", photos / "val", "--out", device, "--device", device)
        lines = succeeds("predict", device, photos / "val", "--json", "--device", device)
        answers[device] = [json.loads(line)["probability"] for line in lines.splitlines()]
    assert [each.device.type for each in chosen] == ["cuda"] * 3 + ["cpu"] * 2
    assert answers["cuda"] == pytest.approx(answers["cpu"], abs=1e-4)


def test_a_card_that_torch_has_no_kernels_for(gpu, monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nfor execution")

    monkeypatch.setattr(torch, "ones", fail)
    assert Runtime.choose().device.type == "cpu"
    assert "no kernel image is available. The CPU is used" in capsys.readouterr().err
    with pytest.raises(UserError, match="no kernel image"):
        Runtime.choose("cuda")


def test_float32_means_no_tf32(gpu, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    Runtime.choose("cuda", "float32")
    assert not torch.backends.cudnn.allow_tf32


def test_mps_is_offered_as_untested_and_never_chosen_unasked(monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="no Apple GPU"):
        Runtime.choose("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert Runtime.choose().device.type != "mps"
    assert Runtime.choose("mps") == Runtime(torch.device("mps"))
    assert "untested" in capsys.readouterr().err


def test_cached_features_upload_no_images(tiny_run, gpu):
    model = Model.load(tiny_run.folder)

    def uploads():
        images = Data(tiny_run.data.splits, tiny_run.recipe.preprocess, model.runtime)["train"]
        images = images.take(images.rows[:7])
        Encoder(model.method, model.runtime, cache=True).features(images)
        return "_resident" in vars(images)

    assert [uploads(), uploads()] == [True, False]


def test_failing_to_compile_the_backward_pass_costs_nothing(
    fsl, tiny_recipe, tiny_run, monkeypatch
):
    def fail(gradient):
        raise RuntimeError("no compiler for the backward pass")

    def compile_badly(encode, **_):
        def call(images):
            features = encode(images)
            features.register_hook(fail)
            return features

        return call

    monkeypatch.setattr(torch, "compile", compile_badly)
    code, _, err = fsl("run", tiny_recipe, "stages.meta.compile=true", "--out", "run")
    assert code == 0 and "training goes on without: no compiler for the backward" in err
    assert Results.load(Path("run")).metrics == tiny_run.results.metrics
