"""Two real processes on gloo."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fsl_core import Results, evaluate, run

SPY = """
import atexit, json, os, sys
from pathlib import Path
from fsl_core import hookimpl
from fsl_core.evaluation.scorer import Scorer
from fsl_core.features.encoder import digest_tensors
from fsl_core.training.loop import StageLoop
from fsl_core.training.step import TrainingStep

seen = {"draws": [], "weights": [], "tasks": 0, "written": []}
forward, run, score = TrainingStep.forward, StageLoop.run, Scorer._score

def spy_forward(step, draw):
    seen["draws"].append(draw.query.tolist())
    return forward(step, draw)

def spy_run(loop, *arguments):
    kept = run(loop, *arguments)
    seen["weights"] += [digest_tensors(kept), digest_tensors(loop.method.state_dict())]
    return kept

def spy_score(scorer, tasks, **options):
    seen["tasks"] += len(tasks) * (len(scorer.unseen.classes) == 5)
    return score(scorer, tasks, **options)

@hookimpl
def fsl_components():
    return []

def audit(event, arguments):
    if event == "open" and "run/" in str(arguments[0]) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        seen["written"].append(str(arguments[0]))

TrainingStep.forward, StageLoop.run, Scorer._score = spy_forward, spy_run, spy_score
sys.addaudithook(audit)
if "RANK" in os.environ:
    atexit.register(lambda: Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps(seen)))
"""


def test_two_processes_train_one_model_and_share_the_evaluation(tiny_recipe, tmp_path):
    Path("spy.py").write_text(SPY)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    overrides = ["plugins=spy.py", "evaluate.tasks=1000", "stages.meta.accumulate=2"]
    done = subprocess.run(
        [*torchrun, *local, "-m", "fsl_core", "run", tiny_recipe, *overrides, "--out=run"],
        env=os.environ | {"FSL_CACHE": str(tmp_path / "cache"), "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[:3000]
    leader, follower = (json.loads(Path(f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert len(leader["draws"]) == 6 + 12
    assert not any(draw in follower["draws"] for draw in leader["draws"])
    assert len(leader["weights"]) == 4 and leader["weights"] == follower["weights"]
    assert (leader["tasks"], follower["tasks"]) == (500, 500)
    assert leader["written"] and not follower["written"]
    assert done.stdout.count("u_to_u") == 1
    assert evaluate("run", ["plugins=[]"]).results.metrics == Results.load("run").metrics


def test_accumulating_two_draws_is_one_step_on_both(tiny_recipe):
    # A frozen backbone leaves no batch norm, which would see the halves apart.
    common = [
        "stages.meta.steps=0",
        "stages.pretrain={freeze: backbone, augment: null, select: null}",
    ]
    whole = run(tiny_recipe, common).model.method.head.weight
    halved = [*common, "stages.pretrain.sampler.size=8"]
    halves = run(tiny_recipe, [*halved, "stages.pretrain.accumulate=2"]).model.method.head.weight
    assert halves.flatten().tolist() == pytest.approx(whole.flatten().tolist(), abs=1e-6)
    assert not run(tiny_recipe, halved).model.method.head.weight.allclose(whole, atol=1e-6)


def test_training_goes_on_when_compiling_fails(tiny_recipe, tiny_run, monkeypatch, capsys):
    import torch

    def broken(graph, inputs):
        raise RuntimeError("no compiler here")

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **_: compile(function, backend=broken))
    finished = run(tiny_recipe, ["stages.meta.compile=true"])
    assert "compiling failed" in capsys.readouterr().err
    assert finished.results.metrics == tiny_run.results.metrics
