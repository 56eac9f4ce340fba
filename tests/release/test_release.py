"""Programs and files from the first release keep working. `pinning.py` recorded them with it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pinning
from fsl_core import Model, Results, compare, evaluate, hookimpl, load_recipe, run, sweep

RELEASE = Path(__file__).parent / "format1"


@pytest.fixture(autouse=True)
def stored(empty_working_directory):
    pinning.write_inputs()
    pinning.copy(RELEASE / "runs", Path("runs"), pinning.HERE, str(Path.cwd()))
    for path in (*RELEASE.glob("*.py"), *RELEASE.glob("*.yaml")):
        shutil.copy(path, ".")


class Steps(list):
    @hookimpl
    def fsl_train_metrics(self, stage, step, metrics):
        if "loss" in metrics:
            self.append((stage, step))


def assert_same_values(ours, folder):
    """Another CPU rounds differently, which may turn a few near ties."""
    released = Results.load(folder).values
    assert ours.values.keys() == released.keys()
    same = [np.isclose(ours.values[key], released[key], atol=1e-3).ravel() for key in released]
    assert np.concatenate(same).mean() > 0.97
    assert min(each.mean() for each in same) > 0.6


def test_every_name_argument_flag_and_option_is_still_there():
    released, now = (RELEASE / "interface.txt").read_text().splitlines(), set(pinning.interface())
    assert [line for line in released if not {line, f"{line} optional"} & now] == []
    functions = {line.partition("(")[0] for line in released}
    required = {line for line in now if line.endswith(")") and line.partition("(")[0] in functions}
    assert required - set(released) == set()


def test_every_recipe_means_what_it_did():
    released = json.loads((RELEASE / "recipes.json").read_text())
    assert released.items() <= pinning.recipe_digests().items()


@pytest.mark.parametrize("name", pinning.RUNS)
def test_a_stored_run_opens_and_evaluates_as_it_did(name):
    folder = Path("runs", name)
    assert_same_values(evaluate(folder).results, folder)
    model = Model.load(folder, registry=load_recipe(folder / "recipe.yaml").registry())
    answers = list(model.add_classes("photos/val", replace=True).predict("photos/val"))
    assert np.mean([Path(each.path).parent.name == each.label for each in answers]) > 0.3


@pytest.mark.parametrize("name", pinning.RUNS)
def test_stored_stages_are_found_by_their_keys(name):
    folder, steps = Path("runs", name), Steps()
    stages = folder / "checkpoints"
    again = run("tiny.yaml", pinning.RUNS[name], shared_stages=stages, listeners=[steps])
    assert steps == []
    assert_same_values(again.results, folder)


@pytest.mark.parametrize("name", pinning.RUNS)
def test_training_again_gives_the_stored_losses(name):
    def losses(folder):
        stages = json.loads((folder / "curves.json").read_text())["stages"]
        return [point["loss"] for curve in stages.values() for point in curve if "loss" in point]

    again = run("tiny.yaml", pinning.RUNS[name])
    assert losses(again.folder) == pytest.approx(losses(Path("runs", name)), rel=0.01)


def test_a_broken_off_run_goes_on_from_its_checkpoint():
    steps = Steps()
    settings = pinning.RUNS["castle"]
    resumed = run("tiny.yaml", settings, out="runs/broken_off", resume=True, listeners=[steps])
    assert steps == [("meta", 5), ("meta", 6)]
    assert_same_values(resumed.results, "runs/castle")


def test_a_stored_sweep_is_compared_and_extended():
    before = compare("runs/sweep").summary
    methods = {"method": ["castle", "mc_knn", "centred_cosine"]}
    extended = sweep("tiny.yaml", grid=methods, out="runs/sweep", resume=True)
    assert (
        len(extended.finished) == 3 and len(list(Path("runs/sweep/stages").glob("pre*.json"))) == 1
    )
    assert [
        line for line in extended.comparison.summary if line["name"] != "centred_cosine"
    ] == before


def test_the_manuals_plugins_run():
    assert run("kinds.yaml").results.metrics["test/3w1s/top_k"]["mean"] > 100 * 2 / 11
    synthesizer = ["plugins=[neighbours.py]", "method.synthesizer=neighbours"]
    assert run("tiny.yaml", synthesizer).model.method.synthesizer.gate.any()


@pytest.mark.parametrize("name", ["castle", "gcr"])
def test_migrated_results_are_described_as_new_ones_are_and_pair_with_them(name):
    def essentials(results):
        return {key: replace(each, title="") for key, each in results.descriptions.items()}

    again = evaluate(f"runs/{name}")
    assert essentials(Results.load(f"runs/{name}")) == essentials(Results.load(again.folder))
    assert all(each["paired"] for each in compare(f"runs/{name}", again.folder).differences)


def test_results_of_format_2_open():
    results = Results.load(RELEASE.with_name("format2"))
    found = results.descriptions["test/3w1s/hm_calibrated"]
    assert (found.setting, found.metric, found.calibrated) == ({"ways": 3, "shots": 1}, "hm", True)
    assert results.values[found.key].mean() == pytest.approx(results.metrics[found.key]["mean"])
