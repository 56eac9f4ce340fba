import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from fsl_core import FewShotClassifier, UserError, distributed, fit
from fsl_core.runtime import Runtime, isolated
from pretend_cuda import GPU, pretend_cuda
from shapes import SHAPES, TINY, draw

CPU = Runtime(torch.device("cpu"))
LAUNCH = {"WORLD_SIZE": "2", "RANK": "0", "MASTER_ADDR": "localhost", "MASTER_PORT": "0"}


def fit_shapes():
    return fit({shape: [draw(shape, n) for n in range(3)] for shape in SHAPES[:2]}, **TINY)


def fit_table():
    return FewShotClassifier().fit(np.eye(6), np.arange(6) % 2)


@pytest.mark.parametrize("work", [fit_shapes, fit_table])
def test_fitting_leaves_the_callers_generator_and_mode_alone(work):
    before = torch.get_rng_state()
    with torch.inference_mode():
        work()
        assert torch.is_inference_mode_enabled()
    assert torch.equal(torch.get_rng_state(), before)


def test_inside_gradients_are_on_and_autocast_is_off():
    with torch.no_grad(), torch.autocast("cpu"), isolated():
        product = torch.ones(1, 1, requires_grad=True) @ torch.ones(1, 1)
    assert product.requires_grad
    assert product.dtype == torch.float32


def test_bfloat16_sees_a_weight_that_has_changed():
    layer, runtime, seen = torch.nn.Linear(1, 1, bias=False), Runtime(CPU.device, True), []
    with isolated():
        for value in (1.0, 2.0):
            torch.nn.init.constant_(layer.weight, value)
            with runtime.autocast():
                seen.append(layer(torch.ones(1)).item())
    assert seen == [1.0, 2.0]


def test_a_gpus_generator_is_restored_after_an_error_too(monkeypatch):
    state = ["the caller's"]
    monkeypatch.setattr(torch.cuda, "manual_seed", state.append)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _: state[-1])
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda value, _: state.append(value))

    @isolated()
    def fail():
        Runtime(GPU).seed(0)
        with isolated():
            Runtime(GPU).seed(1)
        raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert state == ["the caller's", state[1], state[2], state[1], "the caller's"]


def test_threads_draw_what_each_would_alone():
    both_inside = threading.Barrier(2)

    @isolated()
    def draw_number(seed, wait=0.1):
        CPU.seed(seed)
        with pytest.raises(threading.BrokenBarrierError):
            both_inside.wait(wait)
        return torch.rand(1).item()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draw_number, (0, 1))) == [draw_number(0), draw_number(1)]


@pytest.mark.parametrize(
    ("names", "alone", "joins"),
    [(["WORLD_SIZE", "RANK"], False, False), (LAUNCH, True, False), (LAUNCH, False, True)],
)
def test_only_launched_work_waits_for_other_processes(monkeypatch, names, alone, joins):
    calls = []
    monkeypatch.setattr(distributed.dist, "init_process_group", lambda *a, **_: calls.append(a))
    monkeypatch.setattr(distributed.atexit, "register", lambda _: None)
    for name in names:
        monkeypatch.setenv(name, LAUNCH[name])
    Runtime.choose("cpu", alone=alone)
    assert bool(calls) == joins


@pytest.mark.warns("torch finds no GPU, so the CPU is used")
@pytest.mark.parametrize(("cuda", "reason"), [(None, "without CUDA"), ("13.0", "for CUDA 13.0")])
def test_a_gpu_that_torch_cannot_see_is_explained(monkeypatch, capsys, cuda, reason):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert not Runtime.choose().on_gpu
    assert reason in capsys.readouterr().err
    with pytest.raises(UserError, match=reason):
        Runtime.choose("cuda")


@pytest.mark.warns("the GPU has no free memory")
def test_a_full_gpu_stops_a_run_but_not_a_prediction(monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 MiB")

    with pretend_cuda():
        monkeypatch.setattr(torch, "ones", full)
        with pytest.raises(UserError, match="no free memory"):
            Runtime.choose()
        assert not Runtime.choose(alone=True).on_gpu


def test_more_processes_than_gpus_is_named(monkeypatch):
    for name, value in (LAUNCH | {"LOCAL_RANK": "1"}).items():
        monkeypatch.setenv(name, value)
    with pretend_cuda(), pytest.raises(UserError, match="nproc-per-node=1"):
        Runtime.choose()
