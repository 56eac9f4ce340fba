"""Two real processes on gloo, accumulated gradients, and compiling."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fsl_core import Results, evaluate, run

TORCHRUN = "import timm, torch._dynamo, torch.distributed.run as torchrun; torchrun.main()"
"""Its workers are forked, and so don't repeat these imports."""
SPY = """
import json, os, sys
from pathlib import Path
from fsl_core.cli import main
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

def spy_score(scorer, tasks, *others, **options):
    seen["tasks"] += len(tasks) * (scorer.n_unseen == 5)
    return score(scorer, tasks, *others, **options)

def audit(event, arguments):
    if event == "open" and "run/" in str(arguments[0]) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        seen["written"].append(str(arguments[0]))

TrainingStep.forward, StageLoop.run, Scorer._score = spy_forward, spy_run, spy_score
sys.addaudithook(audit)
try:
    main()
finally:
    Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps(seen))
"""


@pytest.mark.slow
def test_two_processes_train_one_model_and_share_the_evaluation(tiny_recipe, tmp_path):
    Path("spy.py").write_text(SPY)
    torchrun = [sys.executable, "-c", TORCHRUN, "--nproc-per-node=2", "--start-method=fork"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    overrides = ["evaluate.tasks=1000", "stages.meta.accumulate=2"]
    done = subprocess.run(
        [*torchrun, *local, "--run-path", "spy.py", "run", tiny_recipe, *overrides, "--out=run"],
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
    assert evaluate("run").results.metrics == Results.load("run").metrics


def test_accumulating_two_draws_is_one_step_on_both(tiny_recipe):
    # A frozen backbone leaves no batch norm, which would see the halves apart.
    common = [
        "stages.meta.steps=0",
        "evaluate.calibration_tasks=0",
        "stages.pretrain={freeze: backbone, augment: null, select: null}",
    ]
    whole = run(tiny_recipe, common).model.method.head.weight
    halved = [*common, "stages.pretrain.sampler.size=8"]
    halves = run(tiny_recipe, [*halved, "stages.pretrain.accumulate=2"]).model.method.head.weight
    assert halves.flatten().tolist() == pytest.approx(whole.flatten().tolist(), abs=1e-6)
    assert not run(tiny_recipe, halved).model.method.head.weight.allclose(whole, atol=1e-6)


def compile_with(backend, monkeypatch):
    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function: compile(function, backend=backend))


def test_a_compiled_stage_trains_the_same_weights(tiny_recipe, tiny_run, monkeypatch):
    graphs = []
    compile_with(lambda graph, inputs: graphs.append(graph) or graph.forward, monkeypatch)
    compiled = run(tiny_recipe, ["stages.meta.compile=true"]).model.method
    assert graphs
    torch.testing.assert_close(compiled.state_dict(), tiny_run.model.method.state_dict())


def test_a_failure_to_compile_ends_the_run(tiny_recipe, monkeypatch, fsl):
    def broken(graph, inputs):
        raise RuntimeError("no compiler here")

    compile_with(broken, monkeypatch)
    code, _, err = fsl("run", tiny_recipe, "stages.pretrain.compile=true", "--out=run")
    assert code == 1 and "no compiler here" in err
    assert not Path("run/results.json").exists()
