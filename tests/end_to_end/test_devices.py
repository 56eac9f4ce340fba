"""The GPU path, under a GPU's rules but with no GPU. test_every_method.py has the runs."""

import json

import pytest
import torch

from fsl_core import Model, UserError
from fsl_core.data.decoded import Data
from fsl_core.features.encoder import Encoder
from fsl_core.runtime import Runtime
from pretend_cuda import GPU, pretend_cuda


@pytest.fixture
def gpu():
    with pretend_cuda():
        yield


@pytest.fixture
def succeeds(fsl):
    def call(*arguments):
        code, out, err = fsl(*arguments, "--debug")
        assert code == 0, err
        return out

    return call


def test_the_pretence_catches_what_cuda_would(gpu):
    there = torch.ones(2, device="cuda")
    assert (there + 1).device == GPU and there.cpu().numpy().sum() == 2
    for fault in (lambda: there + torch.ones(2), there.numpy, there.double):
        with pytest.raises((RuntimeError, TypeError)):
            fault()


def test_fit_add_and_predict_answer_alike_on_both_devices(gpu, succeeds, photos, monkeypatch):
    chosen, choose, answers = [], Runtime.choose, {}
    monkeypatch.setattr(
        Runtime, "choose", lambda *a, **k: chosen.append(choose(*a, **k)) or chosen[-1]
    )
    small = ["--backbone", "conv4", "--size", 16]
    succeeds("fit", photos / "train", "--out", "model", *small, "--device", "cuda")
    for device in ("cuda", "cpu"):
        succeeds("add", "model", photos / "val", "--out", device, "--device", device)
        lines = succeeds("predict", device, photos / "val", "--json", "--device", device)
        answers[device] = [json.loads(line)["probability"] for line in lines.splitlines()]
    assert [each.device.type for each in chosen] == ["cuda"] * 3 + ["cpu"] * 2
    assert answers["cuda"] == pytest.approx(answers["cpu"], abs=1e-4)


@pytest.mark.warns("no kernel image")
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


@pytest.mark.warns("untested")
def test_mps_is_offered_as_untested_and_never_chosen_unasked(monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="no Apple GPU"):
        Runtime.choose("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert Runtime.choose().device.type != "mps"
    assert Runtime.choose("mps") == Runtime(torch.device("mps"))
    assert "untested" in capsys.readouterr().err


def test_cached_features_upload_no_images(tiny_run, gpu, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", "cache")
    model = Model.load(tiny_run.folder)
    images = Data(tiny_run.data.splits, tiny_run.recipe.preprocess, model.runtime)["train"]
    encoder = Encoder(model.method, model.runtime, cache=True)
    expected = encoder.features(images)
    monkeypatch.setattr(type(images), "gather", lambda *_: pytest.fail("it uploaded images"))
    assert torch.equal(encoder.features(images), expected)
