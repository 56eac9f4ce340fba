"""Each test really causes its fault."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

from fsl_core import Results, hookimpl, run
from fsl_core.training.checkpoints import Checkpoints
from fsl_core.training.loop import StageLoop
from support import class_images

SABOTEUR = """
import os
from pathlib import Path
from fsl_core import hookimpl

HOOK, STAGE, STEP, SIGNAL = os.environ.get("FAULT", ",,0,0").split(",")

def strike(hook, stage="", step=0):
    if (hook, stage, step) == (HOOK, STAGE, int(STEP)):
        os.kill(os.getpid(), int(SIGNAL))

@hookimpl
def fsl_train_metrics(stage, step):
    strike("step", stage, step)

@hookimpl
def fsl_eval_chunk():
    strike("eval")

if HOOK == "write":  # die with a checkpoint half written
    write_bytes = Path.write_bytes

    def half(path, data):
        if STAGE in path.name and path.name.endswith(f"{STEP}.pt"):
            write_bytes(path, data[: len(data) // 2])
            strike("write", STAGE, int(STEP))
        return write_bytes(path, data)

    Path.write_bytes = half
"""
VICTIMS = """
import os, sys
import mlflow.store.tracking.sqlalchemy_store, torch._dynamo  # once for all the victims
import fsl_core.runs.execute, fsl_plugins.trackers.mlflow_run, scipy.sparse.csgraph
from fsl_core.cli import main

fsl_core.catalogue("methods")
for fault in sys.argv[1].split():
    if not (victim := os.fork()):
        os.environ["FAULT"] = fault
        main(sys.argv[2:])
    print(os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1]), flush=True)
"""


def checkpoints():
    return sorted(Path("run/checkpoints").glob("[!.]*.pt"))


def mlflow_runs():
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').resolve()}")
    return client.search_runs(
        [experiment.experiment_id for experiment in client.search_experiments()]
    )


class Steps(list):
    """Records the steps that were trained, and interrupts at one."""

    def __init__(self, stop_at=None, action=lambda: signal.raise_signal(signal.SIGINT)):
        self.stop_at, self.action = stop_at, action

    @hookimpl
    def fsl_train_metrics(self, stage, step, metrics):
        if "loss" in metrics:
            self.append((stage, step))
            if (stage, step) == self.stop_at:
                self.action()


def interrupted(recipe, at, *overrides):
    with pytest.raises(KeyboardInterrupt):
        run(recipe, overrides, out="run", listeners=[Steps(at)])


@pytest.mark.slow
def test_killed_in_every_stage_it_ends_as_an_unbroken_run_in_one_mlflow_run(
    fsl, tiny_recipe, tiny_run
):
    Path("saboteur.py").write_text(SABOTEUR)
    settings = ["plugins=saboteur.py", "checkpoint_seconds=0", "tracker=mlflow"]
    arguments = ["run", tiny_recipe, *settings, "--out=run", "--resume"]
    faults = "step,pretrain,5,9 write,meta,4,9 eval,,0,9"
    done = subprocess.run(
        [sys.executable, "-c", VICTIMS, faults, *arguments], capture_output=True, text=True
    )
    assert done.stdout.split() == [str(-signal.SIGKILL)] * 3, done.stderr
    assert fsl(*arguments).code == 0
    assert Results.load("run").metrics == tiny_run.results.metrics
    assert Path("run/curves.json").read_text() == (tiny_run.folder / "curves.json").read_text()
    assert [logged.info.status for logged in mlflow_runs()] == ["FINISHED"]


def test_sigterm_saves_first(fsl, tiny_recipe, monkeypatch):
    Path("saboteur.py").write_text(SABOTEUR)
    monkeypatch.setenv("FAULT", f"step,meta,2,{signal.SIGTERM}")
    previous = signal.signal(signal.SIGTERM, lambda *_: pytest.fail("SIGTERM isn't handled"))
    try:
        code, _, err = fsl("run", tiny_recipe, "plugins=saboteur.py", "--out=run")
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert code == 1 and "Interrupted" in err and "Traceback" not in err
    assert [path.stem[-2:] for path in checkpoints()] == ["02"]


@pytest.mark.parametrize("method", ["castle", "gcr", "feat"])
def test_ctrl_c_saves_first_and_no_step_is_repeated(tiny_recipe, method):
    overrides = [f"method={method}", "stages.meta.optimizer=adamw"]
    interrupted(tiny_recipe, ("meta", 4), *overrides)
    resumed = run(tiny_recipe, overrides, out="run", resume=True, listeners=[steps := Steps()])
    assert steps == [("meta", 5), ("meta", 6)]
    unbroken = run(tiny_recipe, overrides)
    assert resumed.results.metrics == unbroken.results.metrics
    weights = [
        (each.folder / "model/weights.safetensors").read_bytes() for each in (resumed, unbroken)
    ]
    assert weights[0] == weights[1]


@pytest.mark.warns("is damaged")
@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tiny_recipe, tiny_run, capsys, damage):
    interrupted(tiny_recipe, ("meta", 4), "checkpoint_seconds=0")
    content = bytearray(checkpoints()[-1].read_bytes())
    content[len(content) // 2 : len(content) // 2 + 200] = bytes(200)
    checkpoints()[-1].write_bytes(content[:100] if damage == "cut short" else content)
    resumed = run(tiny_recipe, out="run", resume=True, listeners=[steps := Steps()])
    assert steps[0] == ("meta", 4) and "is damaged" in capsys.readouterr().err
    assert resumed.results.metrics == tiny_run.results.metrics


def test_resume_leaves_a_finished_run_as_it_is(fsl, tiny_recipe, tiny_run):
    shutil.copytree(tiny_run.folder, "run")
    stamp = Path("run/results.json").stat().st_mtime_ns
    code, out, _ = fsl("run", tiny_recipe, "--out=run", "--resume")
    assert code == 0 and "u_to_u" in out and Path("run/results.json").stat().st_mtime_ns == stamp


def test_resume_names_a_changed_setting_or_changed_data(fsl, tiny_recipe, photos):
    shutil.copytree(photos, "photos")
    interrupted(tiny_recipe, ("pretrain", 2), "dataset.root=photos")
    resume = ["run", tiny_recipe, "dataset.root=photos", "--out=run", "--resume"]
    code, _, err = fsl(*resume, "stages.meta.lr=0.5")
    assert code == 2 and "stages.meta.lr was 0.01, and is now 0.5" in err
    code, _, err = fsl(*resume, "stages.meta.augment.flip=true")
    assert code == 2 and "stages.meta.augment" in err
    Image.fromarray(class_images("other", 1)[0]).save("photos/val/class08/000.png")
    code, _, err = fsl(*resume)
    assert code == 2 and "data.val was" in err


def test_two_runs_cannot_share_a_folder(fsl, tiny_recipe):
    answers = []

    def intrude():
        answers.append(fsl("run", tiny_recipe, "--out=run", "--resume"))

    run(tiny_recipe, out="run", listeners=[Steps(("meta", 1), intrude)])
    assert answers[0].code == 2 and "another run is running" in answers[0].err


def fill_the_disk(patch):
    save = Checkpoints.save

    def faulty(self, step, state):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        if self.name.startswith("meta") and step == 3:  # the kernel refuses the write part-way
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            save(self, step, state)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    patch.setattr(Checkpoints, "save", faulty)


def before_third_meta_step(action):
    def install(patch):
        step = StageLoop.step

        def faulty(loop):
            if (loop.name, loop.progress.step) == ("meta", 2):
                action(loop.method)
            return step(loop)

        patch.setattr(StageLoop, "step", faulty)

    return install


FAULTS = {
    "the disk is full": fill_the_disk,
    "diverged": before_third_meta_step(
        lambda m: m.backbone.net.blocks[0][1].weight.data.fill_(3e38)
    ),
    "out of memory": before_third_meta_step(lambda m: torch.empty(2**48, dtype=torch.uint8)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_ends_clearly_with_a_good_checkpoint(
    fsl, tiny_recipe, tiny_run, monkeypatch, message
):
    tracker = "mlflow" if message == "diverged" else "none"  # its database is slow to make
    settings = ["checkpoint_seconds=0", f"tracker={tracker}"]
    arguments = ["run", tiny_recipe, *settings, "--out=run", "--resume"]
    with monkeypatch.context() as patch:
        FAULTS[message](patch)
        code, _, err = fsl(*arguments)
    assert code == 1 and message in err and "Traceback" not in err
    assert [path.stem[-2:] for path in checkpoints()] == ["01", "02"]
    if tracker == "mlflow":
        assert [logged.info.status for logged in mlflow_runs()] == ["FAILED"]
    assert fsl(*arguments).code == 0
    assert Results.load("run").metrics == tiny_run.results.metrics
