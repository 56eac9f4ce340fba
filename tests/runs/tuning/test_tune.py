import json
import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import yaml

from fsl_core import Results, RunError, UserError, compare, load_recipe, sweep, tune
from fsl_core.components.registry import installed
from fsl_core.runs.sweeps.plan import plan_sweep
from fsl_core.runs.sweeps.rows import list_points
from fsl_core.runs.tuning.plan import plan_searches
from support import list_builtin_methods, write_classes

pytestmark = pytest.mark.warns("edge of its range")

SPY = """
from pathlib import Path
from fsl_core import Method, hookimpl, ops

class Dial(Method):
    '''It is best at x = 0.3, and answers worse than chance far from there.'''
    name, stages = "dial", {}
    search_space = {"method.x": {"low": 0, "high": 1}}

    class Options(Method.Options):
        x: float = 0.9

    def adapt(self, support):
        if Path(f"break{self.options.x}").exists():
            raise OSError("the cable came out")
        return support.mean()

    def score(self, state, query):
        is_spoilt = (1000 * query.amax(-1, keepdim=True)).frac() < abs(self.options.x - 0.3)
        return ops.squared_distance(query, state) * (2 * is_spoilt - 1)

@hookimpl
def fsl_components():
    return [Dial]

def log(*words):
    with open("log.txt", "a") as file:
        print(*words, file=file)

@hookimpl
def fsl_stage_start(run, stage):
    log("trains", run.folder.name, stage)

@hookimpl
def fsl_eval_start(protocol):
    log("scores", protocol.split)

@hookimpl
def fsl_train_metrics(run, step):
    if Path(f"stop-{run.folder.name}").exists() and step == 4:
        raise KeyboardInterrupt
    log("steps", run.folder.name, step)
"""
LR = "stages.meta.lr"
QUICK = ["plugins=spy.py", "evaluate.calibration_tasks=0"]
DIAL = [*QUICK, "method=dial"]


@pytest.fixture(autouse=True)
def logged():
    Path("spy.py").write_text(SPY)

    def read(kind):
        lines = Path("log.txt").read_text().splitlines()
        return [line.partition(" ")[2] for line in lines if line.startswith(kind)]

    return read


def trials_in(folder, row=0):
    rows = json.loads(Path(folder, "search.json").read_text())["rows"]
    return list(rows.values())[row]["trials"]


def test_a_declared_space_is_searched_from_the_recipes_own_value(tiny_recipe, logged):
    found = tune(tiny_recipe, DIAL, trials=9, out="out")
    trials = trials_in("out")
    assert len({each["settings"]["method.x"] for each in trials}) == 9
    assert trials[0]["settings"] == {"method.x": 0.9}
    assert found.best["tiny"]["method.x"] == pytest.approx(0.3, abs=0.1)
    assert found.values["tiny"] == max(each["value"] for each in trials) > trials[0]["value"] + 10
    assert set(logged("scores")) == {"val"}
    assert logged("trains") == ["tiny-trial01 pretrain"]
    assert not list(Path("out").glob("*/model"))


@pytest.mark.draws
def test_every_row_gets_as_many_trials_and_the_winners_run_from_anywhere(
    fsl, tiny_recipe, photos, logged
):
    Path("photos").symlink_to(photos)
    grid = ["--grid", "method=castle,protonet,mc_knn", "dataset.root=photos", "tracker=mlflow"]
    code, out, err = fsl("tune", tiny_recipe, *QUICK, *grid, "--trials", 2, "--out", "out")
    assert code == 0, err
    assert '"mc_knn" has nothing to tune' in err and "fsl sweep out/tuned.yaml" in out
    assert [len(trials_in("out", row)) for row in (0, 1)] == [2, 2]
    assert set(logged("scores")) == {"val"}
    assert Path("out/report.html").read_text().count("<svg") == 2

    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').absolute()}")
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    (parent,) = (each for each in runs if "mlflow.parentRunId" not in each.data.tags)
    assert [each.data.tags.get("mlflow.parentRunId") for each in runs].count(
        parent.info.run_id
    ) == 4
    assert parent.info.status == "FINISHED"

    tuned, stages = Path("out/tuned.yaml").absolute(), Path("out/stages").absolute()
    Path("elsewhere").mkdir()
    with chdir("elsewhere"):
        done = sweep(tuned, ["tracker=none"], stages=stages)
        assert "pretrain" not in " ".join(logged("trains"))
        assert not done.failed and {key[:4] for key in done.comparison.keys} == {"test"}
        best = max(trials_in("../out", 1), key=lambda each: each["value"])["settings"]
        assert {name: done.comparison.rows[1].first.settings[name] for name in best} == best
        assert [row[:2] for row in done.comparison.tables()[0].rows] == [
            ["castle", "2"],
            ["protonet", "2"],
            ["mc_knn", "0"],
        ]
        assert "castle & 1 & 2 & " in compare(done.folder).latex()


def test_a_diverged_trial_is_bad_and_no_failure(fsl, tiny_recipe):
    code, _, err = fsl("tune", tiny_recipe, *QUICK, "--space", f"{LR}=[1e30,0.01]", "--out", "out")
    assert code == 0, err
    assert {each["settings"][LR]: each["state"] for each in trials_in("out")} == {
        0.01: "finished",
        1e30: "diverged",
    }
    assert f"the best {LR}, 0.01, is at the lower edge" in err
    overrides = yaml.safe_load(Path("out/tuned.yaml").read_text())["variants"][0]["overrides"]
    assert (overrides[LR], overrides["tuning_trials"]) == (0.01, 2)
    with pytest.raises(RunError, match="The last diverged"):
        tune(tiny_recipe, QUICK, space={LR: [1e30]}, out="none")
    assert not Path("none/tuned.yaml").exists()


def add_trial_behind_unbeatable_ones(recipe, settings, stage, watched):
    """Return the state of a fourth trial, whose validations are all below the first three's."""
    name = f"stages.{stage}.weight_decay"
    tune(recipe, settings, space={name: [0, 1e-4, 2e-4]}, out="out")
    for folder in Path("out").glob("*-trial*"):
        curves = json.loads((folder / "curves.json").read_text())
        points = [point for point in curves["stages"][stage] if watched in point]
        assert points
        for point in points:
            point[watched] = 101
        (folder / "curves.json").write_text(json.dumps(curves))
    content = json.loads(Path("out/search.json").read_text())
    content["rows"]["tiny"]["trials"].append({"folder": "tiny-trial04", "settings": {name: 0.1}})
    Path("out/search.json").write_text(json.dumps(content))
    tune(recipe, settings, space={name: [0, 1e-4, 2e-4]}, out="out", resume=True)
    *first, last = (each["state"] for each in trials_in("out"))
    assert first == ["finished"] * 3
    return last


def test_a_hopeless_trial_stops_early_even_if_the_recipe_never_validates(tiny_recipe, logged):
    settings = [*QUICK, "method=dial", "stages.pretrain={steps: 8, select: null}"]
    state = add_trial_behind_unbeatable_ones(tiny_recipe, settings, "pretrain", "val_u_to_u")
    assert state == "stopped early" and logged("steps")[-1] == "tiny-trial04 2"
    assert load_recipe("out/tiny-trial01/recipe.yaml").stages["pretrain"].select.keep == "last"
    assert plan_sweep("out/tuned.yaml")[1][0].plan.recipe.stages["pretrain"].select is None


@pytest.mark.parametrize(
    ("select", "watched", "state"),
    [("null", "val_ausuc", "stopped early"), ("{metric: hm}", "val_hm", "finished")],
)
def test_an_uncalibrated_harmonic_mean_stops_no_trial_for_a_calibrated_one(
    tiny_recipe, select, watched, state
):
    settings = [f"stages.meta.select={select}"]
    assert add_trial_behind_unbeatable_ones(tiny_recipe, settings, "meta", watched) == state


def test_several_metrics_are_averaged(tiny_recipe):
    found = tune(tiny_recipe, space={LR: [0.01]}, metric="hm,u_to_u", out="out")
    metrics = Results.load("out/tiny-trial01").metrics
    both = [metrics[f"val/3w1s/{name}"]["mean"] for name in ("hm", "u_to_u")]
    assert found.values["tiny"] == pytest.approx(sum(both) / 2) and both[0] != both[1]


def test_a_killed_search_goes_on_and_ends_as_an_unbroken_one(fsl, tiny_recipe, logged):
    command = ["tune", tiny_recipe, *QUICK, "checkpoint_seconds=0", "--trials", 3, "--out"]
    Path("stop-tiny-trial02").touch()
    code, _, err = fsl(*command, "out")
    assert code == 1 and "--out out --resume" in err
    Path("stop-tiny-trial02").unlink()
    assert "Add --resume" in fsl(*command, "out").err
    assert "the space of" in fsl(*command, "out", "--resume", "--space", f"{LR}=[1,2]").err
    assert "momentum was 0.9" in fsl(*command, "out", "--resume", "stages.meta.momentum=0").err
    assert "--metric was the default" in fsl(*command, "out", "--resume", "--metric", "hm").err
    assert "begun  tiny-trial02" in fsl(*command, "out", "--dry-run").out
    Path("log.txt").unlink()
    assert fsl(*command, "out", "--resume").code == 0
    assert logged("trains") == ["tiny-trial02 meta", "tiny-trial03 meta"]
    assert logged("steps")[0] == "tiny-trial02 4"
    assert fsl(*command, "whole").code == 0
    assert trials_in("out") == trials_in("whole")
    assert "holds a search" in fsl("sweep", "out/tuned.yaml", "--out", "out", "--resume").err


@pytest.mark.warns("failed, and the search goes on")
def test_a_failed_trial_is_no_part_of_the_budget_until_it_is_tried_again(fsl, tiny_recipe):
    command = ["tune", tiny_recipe, *DIAL, "--space", "method.x=0.3,0.9", "--out", "out"]
    Path("break0.3").touch()
    code, _, err = fsl(*command)
    assert code == 1 and "1 trial failed" in err and "the cable came out" in err
    assert "tuning_trials: 1" in Path("out/tuned.yaml").read_text()
    Path("break0.3").unlink()
    assert fsl(*command, "--resume").code == 0
    tuned = Path("out/tuned.yaml").read_text()
    assert "tuning_trials: 2" in tuned and "method.x: 0.3" in tuned


@pytest.mark.parametrize(
    ("metric", "keys", "choose"),
    [
        (None, ["val/3w1s/hm_calibrated"], max),
        ("test/3w2s/hm", ["val/3w2s/hm"], max),
        ("delta", ["val/3w1s/delta", "val/3w2s/delta"], min),
    ],
)
def test_the_metric_decides_the_winner(tiny_recipe, metric, keys, choose):
    settings = ["method=centred_cosine", "evaluate.shots=[1,2]"]
    found = tune(tiny_recipe, settings, space={"method.centring": [0, 1]}, metric=metric, out="out")
    results = (Results.load(each).metrics for each in Path("out").glob("*-trial*"))
    values = [sum(each[key]["mean"] for key in keys) / len(keys) for each in results]
    assert len(set(values)) == 2 and found.values["tiny"] == pytest.approx(choose(values))


def test_base_classes_play_the_new_ones_of_incremental_data(tiny_recipe):
    write_classes(Path("data/train"), {f"kind{number}": 13 for number in range(8)})
    for image in Path("data/train").glob("*/01?.png"):
        os.renames(image, Path("data/test", *image.parts[2:]))
    settings = ["dataset={root: data, base_classes: 6, holdout: [2, 0]}", "method=teen"]
    settings += [
        "evaluate={evaluations: sessions, ways: 2, shots: 2}",
        "stages.pretrain.select=null",
    ]
    found = tune(tiny_recipe, settings, trials=1, out="out")
    results = Results.load("out/tiny-trial01")
    splits = results.provenance["data"]["splits"]
    assert (splits["train"]["classes"], splits["val"]["classes"]) == (4, 2)
    assert {key[:4] for key in results.metrics} == {"val/"}
    assert len(plan_sweep(found.tuned)[1][0].plan.splits.train.classes) == 6


def plan(recipe, overrides=(), grid=None):
    return plan_searches(list_points(recipe, overrides, grid, (), ())[1], {}, None, None, False)


def test_what_the_user_or_a_variant_fixes_is_not_tuned(tiny_recipe):
    Path("mine.yaml").write_text(
        f"{{recipe: {tiny_recipe}, variants: [{{name: a, overrides: {{method: protonet}}}}, "
        "{name: b, overrides: {method: {name: protonet, temperature: 1}}}, "
        "{name: c, overrides: {method.synthesizer.size: 0}}]}"
    )
    assert [list(each.space) for each in plan("mine.yaml")] == [
        [LR, "method.temperature"],
        [LR],
        [LR, "method.novel_share"],
    ]
    assert list(plan("mine.yaml", [f"{LR}=1"])[0].space) == ["method.temperature"]


def test_rows_that_are_tuned_one_by_one_all_stay_in_the_sweep(tiny_recipe):
    Path("mine.yaml").write_text(f"{{recipe: {tiny_recipe}, variants: [{{name: a}}, {{name: b}}]}}")

    def tune_row(row, trials):
        found = tune("mine.yaml", DIAL, only=[row], trials=trials, out="out", resume=True)
        return yaml.safe_load(found.tuned.read_text())["variants"]

    (first,) = tune_row("a", 1)
    kept, second = tune_row("b", 1)
    assert kept == first and second["name"] == "b"
    again, kept = tune_row("a", 2)
    assert kept == second and again["overrides"]["tuning_trials"] == 2


def test_ways_are_capped_at_the_validation_classes(tiny_recipe):
    (search,) = plan(tiny_recipe, ["evaluate={ways: [3, 5], tasks: 10000}"])
    assert (search.load({}).evaluate.ways, search.load({}).evaluate.tasks) == ([3, 4], 1000)


@pytest.mark.parametrize("name", list_builtin_methods())
def test_a_builtin_methods_space_is_valid_and_has_the_rate_if_it_trains(tiny_recipe, name):
    from fsl_core.runs.tuning.space import read_space

    method = installed().find("method", name)
    space = read_space(method.search_space, name)
    assert not method.stages or any(f"stages.{each}.lr" in space for each in method.stages)
    for setting, values in space.items():
        for value in values.extremes:
            load_recipe(tiny_recipe, {"method": name, setting: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--space", f"{LR}={{low: 1, high: 0.1}}"], "needs a low that is under its high"),
        (["--space", f"{LR}={{low: 0, high: 1, log: true}}"], "needs a low above 0"),
        (["--space", f"{LR}={{low: 0.1, hihg: 1}}"], f"Did you mean {LR}.high?"),
        (["--space", f"{LR}={{low: -1, high: 1}}"], f"{LR} is -1"),
        (["--space", f"{LR}=[]"], "needs a list of choices"),
        (["--space", LR], "write each setting once"),
        (["--space", "stages.meta.lrr=[1,2]"], f"Did you mean {LR}?"),
        (["--space", "method.wais=[1,2]"], "Did you mean method.ways?"),
        (["--space", "stages.meta.sampler.ways=[2,99]"], "stages.meta.sampler.ways"),
        (["--space", "stages.meta.steps={low: 1.5, high: 4}"], "needs whole numbers"),
        (["--space", "evaluate.seed=[1,2]"], "evaluate.seed can't be tuned"),
        (["--space", f"{LR}=[1,2]", "method=mc_knn"], "has no effect"),
        (["--space", f"{LR}=[1,2]", "--grid", f"{LR}=1,2"], "both an axis of the grid and"),
        (["method=mc_knn"], "nothing to tune"),
        (["--metric", "hmm"], "Did you mean hm?"),
        (["--metric", "val/3w9s/hm"], "Did you mean val/3w1s/hm?"),
        (["--trials", "0"], "--trials is 0"),
        (["--launcher", "slrum"], "Did you mean slurm?"),
        (["launcher.partition=gpu"], "launcher.partition is not an option"),
        (["--resume"], "--resume needs --out"),
    ],
)
def test_mistakes_are_refused_before_any_trial(fsl, tiny_recipe, arguments, message):
    code, _, err = fsl("tune", tiny_recipe, *arguments)
    assert code == 2 and message in err
    assert not Path("runs").exists()


def test_data_without_validation_classes_is_refused(tiny_recipe, photos):
    for split in ("train", "test"):
        shutil.copytree(photos / split, f"data/{split}")
    with pytest.raises(UserError, match="no validation classes"):
        tune(tiny_recipe, ["dataset.root=data"])


def test_validation_classes_that_a_sweep_trains_on_are_new_ones_in_its_trials(tiny_recipe):
    Path("folded.py").write_text("""
from dataclasses import replace
from fsl_core import hookimpl
from fsl_plugins.datasets.image_folder import ImageFolder

class Folded(ImageFolder):
    name = "folded"

    class Options(ImageFolder.Options):
        train_on_val: bool = False

    def read(self):
        return replace(super().read(), val=None) if self.options.train_on_val else super().read()

@hookimpl
def fsl_components():
    return [Folded]
""")
    root = load_recipe(tiny_recipe).dataset.options.root
    dataset = f"dataset={{name: folded, root: {root}, holdout: [2, 2], train_on_val: true}}"
    _, points = list_points(tiny_recipe, ["plugins=folded.py", dataset], None, (), ())
    (search,) = plan_searches(points, {}, None, None, False)
    assert search.plan({}).splits.val and search.load({}, False).dataset.options.train_on_val
