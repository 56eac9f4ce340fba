import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from fsl_core import Results, UserError, compare, sweep
from fsl_core.recipe import catalogue
from fsl_core.runs.sweeps.plan import plan_sweep

SABOTEUR = """
from pathlib import Path
from fsl_core import hookimpl

@hookimpl
def fsl_stage_start(run, stage):
    with open("trained.txt", "a") as file:
        print(run.folder.name, stage, file=file)

@hookimpl
def fsl_train_metrics(run, stage):
    if run.recipe.method.name == "protonet" and stage == "meta":
        if Path("fail").exists():
            raise OSError("the cable came out")
        if Path("stop").exists():
            raise KeyboardInterrupt
"""
THREE = ["--grid", "method=castle,protonet,centred_cosine", "plugins=saboteur.py", "--out", "out"]


@pytest.fixture
def trained():
    """Each stage that was trained, in order."""
    Path("saboteur.py").write_text(SABOTEUR)
    return lambda: Path("trained.txt").read_text().splitlines()


@pytest.fixture
def write_sweep(tiny_recipe):
    def write(text):
        Path("sweeps").mkdir(exist_ok=True)
        shutil.copy(tiny_recipe, "sweeps/tiny.yaml")
        Path("sweeps/mine.yaml").write_text(text)
        return "sweeps/mine.yaml"

    return write


def test_methods_share_a_pretraining_and_end_as_they_would_alone(
    fsl, tiny_recipe, tiny_run, trained
):
    arguments = ["--grid", "method=centred_cosine,castle", "--seeds", "1,0", "plugins=saboteur.py"]
    code, out, err = fsl("sweep", tiny_recipe, *arguments, "--out", "out")
    assert code == 0, err
    assert trained() == [
        "centred_cosine-seed1 pretrain",
        "castle-seed1 meta",
        "centred_cosine-seed0 pretrain",
        "castle-seed0 meta",
    ]
    assert Results.load("out/castle-seed0").metrics == tiny_run.results.metrics
    summary = json.loads(Path("out/comparison.json").read_text())["summary"]
    assert {(line["name"], line["seeds"], line["paired"]) for line in summary} == {
        ("centred_cosine", 2, None),
        ("castle", 2, True),
    }
    assert "seed sd" in out and out.startswith(fsl("compare", "out").out)
    assert Path("out/report.html").read_text().count("<figure") == 6


@pytest.mark.warns("failed, and the sweep goes on")
def test_a_failed_run_does_not_end_the_sweep_and_is_tried_again(fsl, tiny_recipe, trained):
    Path("fail").touch()
    code, out, err = fsl("sweep", tiny_recipe, *THREE)
    assert code == 1 and "protonet-seed0: OSError: the cable came out" in err
    assert "centred_cosine" in out and "unfinished: out/protonet-seed0" in out
    Path("fail").unlink()
    before = trained()
    assert fsl("sweep", tiny_recipe, *THREE, "--resume").code == 0
    assert trained() == [*before, "protonet-seed0 meta"]


def test_a_stopped_sweep_goes_on_where_it_was(fsl, tiny_recipe, trained):
    Path("stop").touch()
    code, _, err = fsl("sweep", tiny_recipe, *THREE)
    assert code == 1 and "--out out --resume" in err
    assert not Path("out/centred_cosine-seed0").exists()
    Path("stop").unlink()
    before = trained()
    assert "Add --resume" in fsl("sweep", tiny_recipe, *THREE).err
    assert fsl("sweep", tiny_recipe, *THREE, "--resume").code == 0
    assert trained() == [*before, "protonet-seed0 meta"]
    assert len(list(Path("out").glob("*/results.json"))) == 3


def test_a_resumed_sweep_can_grow_but_not_change(fsl, tiny_recipe):
    start = ["sweep", tiny_recipe, "stages.meta.steps=0", "--out", "out", "--resume", "--grid"]
    assert fsl(*start, "method=protonet").code == 0
    code, _, err = fsl(*start, "method=castle,protonet", "stages.pretrain.lr=0.3")
    assert code == 2 and "stages.pretrain.lr was 0.01, and is now 0.3" in err
    assert not Path("out/castle-seed0").exists()
    assert fsl(*start, "method=castle").code == 0
    assert [row.label for row in compare("out").rows] == ["protonet", "castle"]


def test_a_file_gives_every_variant_at_every_point_with_every_seed(write_sweep):
    file = write_sweep("""
recipe: tiny.yaml
overrides: {stages.meta.lr: 1e-5, evaluate: {tasks: 7}}
variants:
  - {name: CASTLE, grid: {method.synthesizer.size: [0, 4]}}
  - {name: Proto/Net, recipe: other.yaml, overrides: {stages.meta.lr: 0.5, evaluate: {queries: 2}}}
grid:
  stages.meta.sampler.shots, evaluate.shots: [1, 2]
seeds: [3, 4]
""")
    Path("sweeps/other.yaml").write_text("{extends: tiny.yaml, method: protonet}")
    given, runs = plan_sweep(file, ["evaluate.calibration_tasks=5"])
    labels = [f"CASTLE, shots={shots}, size={size}" for shots in (1, 2) for size in (0, 4)]
    labels += ["Proto/Net, shots=1", "Proto/Net, shots=2"]
    found = [(each.plan.recipe.name, each.plan.recipe.seed) for each in runs]
    assert (given.name, found) == ("mine", [(label, seed) for seed in (3, 4) for label in labels])
    first, last = runs[0].plan.recipe, runs[-1].plan.recipe
    assert (first.stages["meta"].lr, first.method.options.synthesizer.options.size) == (1e-5, 0)
    assert (last.method.name, last.stages["meta"].lr) == ("protonet", 0.5)
    assert (last.stages["meta"].shot_counts, last.evaluate.shots) == ([2], [2])
    assert (last.evaluate.tasks, last.evaluate.queries, last.evaluate.calibration_tasks) == (
        7,
        2,
        5,
    )
    assert runs[-1].folder == "proto-net-shots=2-seed4"


def test_the_command_line_goes_over_the_file(write_sweep):
    file = write_sweep(
        "{recipe: tiny.yaml, seeds: [0, 1], grid: {method: [castle], stages.meta.lr: [1, 2]}}"
    )
    grid = {"method.temperature": [3], "method": ["protonet"]}
    (only,) = plan_sweep(file, {"stages.meta.lr": 0.5, "seed": 7}, grid=grid)[1]
    assert (only.plan.recipe.name, only.plan.recipe.seed) == ("protonet, temperature=3", 7)
    assert (only.plan.recipe.stages["meta"].lr, only.plan.recipe.method.options.temperature) == (
        0.5,
        3,
    )


def test_labels_that_look_alike_get_folders_of_their_own(write_sweep):
    file = write_sweep("{recipe: tiny.yaml, variants: [{name: a b}, {name: A/B}, {name: ..}]}")
    folders = [each.folder for each in plan_sweep(file)[1]]
    assert len(set(folders)) == 3 and folders[2] == "run-seed0"


def test_a_builtin_sweep_is_listed_and_found_by_name(fsl, write_sweep, monkeypatch):
    write_sweep("# A table:  fsl sweep mine\nrecipe: tiny.yaml\n")
    monkeypatch.setattr(catalogue, "BUILTIN", Path.cwd())
    assert "mine (fsl-core): A table\n" in fsl("list", "sweeps").out
    (folder,) = sweep("mine", smoke=True).finished
    assert Results.load(folder).provenance["smoke"]
    with pytest.raises(UserError, match="Did you mean mine"):
        sweep("mien")


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("", ["--grid", "method=castle,protnet"], "Did you mean protonet?"),
        ("", ["--grid", "evaluate.ways=3,6"], 'in "ways=6": '),
        ("", ["--grid", "method"], "write it as name=x,y"),
        ("", ["--grid", "method=castle,castle"], '"castle" twice'),
        ("", ["--grid", "seed=1,2"], "Use seeds"),
        ("", ["--seeds", "one"], "seeds[0] is 'one'"),
        ("variants: [{name: castle}]", ["--only", "castel"], "Did you mean castle?"),
        ("", ["--jobs", "0"], "--jobs is 0"),
        ("", ["--resume"], "--resume needs --out"),
        ("", ["--out", "sweeps"], "sweeps is not empty"),
        ("", ["--out", "sweeps/tiny.yaml"], "is a file"),
        ("gird: {}", [], "mine.yaml, line 2: gird is not an option. Did you mean grid?"),
        ("grid: {method: []}", [], "line 2: grid.method"),
        ("variants: [{name: a, recipe: absent}]", [], "there is no recipe absent"),
    ],
)
def test_mistakes_are_refused_before_any_run(fsl, write_sweep, text, arguments, message):
    code, _, err = fsl("sweep", write_sweep(f"recipe: tiny.yaml\n{text}"), *arguments)
    assert code == 2 and message in err
    assert not Path("runs").exists()


@pytest.mark.warns("failed, and the sweep goes on")
@pytest.mark.slow
def test_runs_in_several_processes_end_as_they_would_in_one(fsl, tiny_recipe, tiny_run, trained):
    Path("fail").touch()
    code, _, err = fsl("sweep", tiny_recipe, *THREE, "--jobs", "2")
    assert code == 1 and "protonet-seed0: OSError: the cable came out" in err
    assert sorted(line.split()[1] for line in trained()) == ["meta", "meta", "pretrain"]
    ours, alone = Results.load("out/castle-seed0").metrics, tiny_run.results.metrics
    assert ours.keys() == alone.keys()
    for key in ours:  # each process has fewer threads, which round differently
        assert ours[key]["mean"] == pytest.approx(alone[key]["mean"], abs=1)


def test_sweeps_share_a_folder_of_stages_and_record_their_commands(fsl, write_sweep, trained):
    file = write_sweep(
        "{recipe: tiny.yaml, overrides: {plugins: saboteur.py}, variants: [{name: castle}, "
        "{name: dfsl, overrides: {method: dfsl, stages.pretrain.method: mc_knn}}]}"
    )
    Path("sweeps/child.yaml").write_text("{extends: mine.yaml, overrides: {evaluate.ways: 4}}")
    first = [file, "evaluate.shots=[1]", "--grid", "stages.meta.lr=0.1", "--only", "castle"]
    assert fsl("sweep", *first, "--stages", "stages", "--out", "a").code == 0
    sweep("sweeps/child.yaml", ["stages.meta.lr=0.1"], stages="stages", out="b")
    assert trained() == [
        "castle-lr=0.1-seed0 pretrain",
        "castle-lr=0.1-seed0 meta",
        "dfsl-seed0 meta",
    ]
    assert "test/4w1s/hm" in Results.load("b/castle-seed0").metrics
    (listed,) = json.loads(Path("a/sweep.json").read_text())["runs"]
    assert fsl(*shlex.split(listed["command"])[1:], "--out", "c").code == 0
    assert (
        Results.load(Path("c", listed["folder"])).metrics
        == Results.load(Path("a", listed["folder"])).metrics
    )


def test_a_leftover_of_a_kill_doesnt_block_a_sweep(tiny_recipe):
    Path("out").mkdir()
    Path("out/.partial-7-sweep.json").touch()
    assert len(sweep(tiny_recipe, out="out", resume=True).finished) == 1


@pytest.mark.slow
def test_ctrl_c_stops_a_sweep_with_jobs(tiny_recipe, trained):
    arguments = [tiny_recipe, "plugins=saboteur.py", "stages.pretrain.steps=1000000"]
    arguments += ["--seeds", "0,1,2,3,4", "--jobs", "2", "--out", "out"]
    command = [sys.executable, "-m", "fsl_core", "sweep", *arguments]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True, text=True)
    try:
        while not (Path("trained.txt").exists() and len(trained()) == 2):
            assert process.poll() is None
            time.sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)
        assert "--resume" in process.communicate(timeout=120)[1]  # so no worker holds the pipe
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 1 and len(trained()) == 2
