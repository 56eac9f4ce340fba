import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fsl_core import Results, sweep
from slurm import call, cluster, wait_until

PLUGIN = """
import os, time
from pathlib import Path
from fsl_core import Launcher, hookimpl

class Backwards(Launcher):
    name, is_remote = "backwards", True

    def submit(self, jobs):
        self.jobs = list(jobs)
        log(*(f"{job.folder.name}<{','.join(each.name for each in job.after)}" for job in jobs))

    def wait(self):
        job = self.jobs.pop()
        cause = job()
        assert not (job.folder / "mlflow.json").exists()
        return [(job, cause)]

@hookimpl
def fsl_components():
    return [Backwards]

def log(*words):
    with open("log.txt", "a") as file:
        print(*words, file=file)

@hookimpl
def fsl_run_start(run):
    if run.recipe.method.name == "protonet" and Path("die").exists():
        os._exit(9)
    if Path("meet").exists():
        log("gpu", os.environ["CUDA_VISIBLE_DEVICES"])

@hookimpl
def fsl_train_metrics(run, stage, step, metrics):
    if "loss" in metrics:
        log("step", stage, step)
        if step == 3 and (hold := Path(f"hold-{stage}")).exists():
            hold.write_text(os.environ["SLURM_JOB_ID"])
            while hold.exists():
                time.sleep(0.1)
"""
TWO = ["plugins=plugin.py", "checkpoint_seconds=0", "--grid", "method=castle,mc_knn"]


@pytest.fixture(autouse=True)
def logged():
    Path("plugin.py").write_text(PLUGIN)
    return lambda: Path("log.txt").read_text().splitlines()


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    if not shutil.which("slurmctld"):
        pytest.skip("Slurm isn't installed")
    folder = tmp_path_factory.mktemp("slurm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        with cluster(folder):
            yield


def test_a_plugin_launcher_is_told_the_order_and_its_parent_logs(
    fsl, tiny_recipe, tiny_run, logged
):
    arguments = [*TWO, "tracker=mlflow", "--launcher", "backwards", "--out", "out"]
    code, _, err = fsl("sweep", tiny_recipe, *arguments)
    assert code == 0, err
    assert logged()[0] == "castle-seed0<mc_knn-seed0 mc_knn-seed0<"
    assert Path("out/castle-seed0/mlflow.json").exists()
    assert Results.load("out/castle-seed0").metrics == tiny_run.results.metrics


def test_a_dry_run_lists_runs_shared_stages_and_what_is_done(fsl, tiny_recipe):
    command = ["sweep", tiny_recipe, "--grid", "method=castle,mc_knn", "--seeds", "0,1"]
    assert "4 runs, 0 done" in fsl(*command, "--dry-run").out
    assert not Path("runs").exists()
    sweep(tiny_recipe, grid={"method": ["mc_knn"]}, out="out")
    before = Path("out/sweep.json").read_text()
    assert fsl(*command, "--dry-run", "--out", "out").out.splitlines() == [
        "4 runs, 1 done:",
        "  to do  castle-seed0: pretrain already trained, meta for 6 steps",
        "  done   mc_knn-seed0: pretrain for 6 steps",
        "  to do  castle-seed1: pretrain for 6 steps, meta for 6 steps",
        "  to do  mc_knn-seed1: pretrain for 6 steps",
        "2 shared stages:",
        "  done   pretrain: castle-seed0, mc_knn-seed0",
        "  to do  pretrain: castle-seed1, mc_knn-seed1",
    ]
    assert Path("out/sweep.json").read_text() == before
    shared = fsl(*command[:-1], "0,1,2,3", "stages.pretrain.seed=0", "--dry-run").out
    assert shared.endswith(", castle-seed2, mc_knn-seed2 and 2 more\n")


def test_a_run_holds_its_weights_once_and_a_sweep_keeps_the_stages_that_others_may_need(
    tiny_recipe, tiny_run
):
    stored = {
        each.name for each in tiny_run.folder.rglob("*") if each.suffix in (".safetensors", ".pt")
    }
    assert [name for name in stored if "features" not in name and "gallery" not in name] == [
        "weights.safetensors"
    ]
    sweep(tiny_recipe, out="out")
    assert [each.name[:8] for each in Path("out/stages").rglob("*.safetensors")] == ["pretrain"]
    sweep(tiny_recipe, out="other", stages="kept")
    assert len(list(Path("kept").glob("*.safetensors"))) == 2


@pytest.mark.slow
@pytest.mark.warns("failed, and the sweep goes on")
def test_each_process_has_its_own_gpu_and_its_death_fails_one_run(tiny_recipe, logged, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    Path("die").touch()
    Path("meet").touch()
    grid = {"method": ["castle", "mc_knn", "protonet"]}
    done = sweep(tiny_recipe, ["plugins=plugin.py", "device=cpu"], grid=grid, jobs=2)
    assert sorted(line for line in logged() if "gpu" in line) == ["gpu 3", "gpu 5"]
    assert logged().count("step pretrain 1") == 1
    assert len(done.finished) == 2
    assert [(run.name, "died" in why) for run, why in done.failed.items()] == [
        ("protonet-seed0", True)
    ]


@pytest.mark.slow
@pytest.mark.warns("failed, and the sweep goes on", "edge of its range")
def test_slurm_gives_local_results_after_a_logout_a_preemption_and_a_cancellation(
    slurm, fsl, tiny_recipe, logged
):
    command = ["sweep", str(tiny_recipe), *TWO, "--launcher", "slurm", "--out", "out", "--resume"]
    holds = [Path("hold-pretrain"), Path("hold-meta")]
    for hold in holds:
        hold.touch()
    with subprocess.Popen([sys.executable, "-m", "fsl_core", *command]) as parent:
        try:
            first = wait_until(lambda: parent.poll() or holds[0].read_text())
        finally:
            parent.kill()
    assert "Dependency" in call("squeue", "-h", "-o", "%r")

    call("scancel", "--signal=USR2", first)  # as Slurm warns of a pre-emption
    wait_until(lambda: "PD" in call("squeue", "-h", "-j", first, "-o", "%t"))
    holds[0].unlink()
    call("scontrol", "update", f"JobId={first}", "StartTime=now")
    second = wait_until(holds[1].read_text)
    call("scancel", second)
    wait_until(lambda: "R" not in call("squeue", "-h", "-j", second, "-o", "%t"))
    holds[1].unlink()

    code, _, err = fsl(*command)
    if code:  # it found the job still ending, and so didn't submit it again
        assert f"job {second} was cancelled" in err
        assert fsl(*command).code == 0
    steps = [line for line in logged() if line.startswith("step")]
    assert steps.count("step pretrain 2") == steps.count("step meta 2") == 1
    local = sweep(tiny_recipe, grid={"method": ["castle", "mc_knn"]})
    for run in local.finished:
        assert Results.load(Path("out", run.name)).metrics == Results.load(run).metrics
    assert Path("out/report.html").exists()

    for option, said in [("partition=absent", "invalid partition"), ("cpus_per_task=999", "Slurm")]:
        code, _, err = fsl(
            "sweep", tiny_recipe, "--launcher", "slurm", f"launcher.{option}", "--out", "bad"
        )
        assert code == 2 and said in err and not Path("bad").exists()

    space = ["--space", "stages.meta.lr=[0.01,1e30]", "--stages", "out/stages", "--out", "search"]
    code, _, err = fsl("tune", tiny_recipe, *space, "--launcher", "slurm")
    assert code == 0 and "2 runs as job" in err
    trials = json.loads(Path("search/search.json").read_text())["rows"]["tiny"]["trials"]
    assert [each["state"] for each in trials] == ["finished", "diverged"]


def test_slurm_is_refused_away_from_a_cluster(fsl, tiny_recipe, monkeypatch):
    monkeypatch.setenv("PATH", "")
    code, _, err = fsl("sweep", tiny_recipe, "--launcher", "{name: slurm, mem_gb: 4}")
    assert code == 2 and "there is no sbatch here" in err and not Path("runs").exists()
