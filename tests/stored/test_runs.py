"""What earlier releases stored still opens, evaluates, resumes and takes new classes."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import samples
from fsl_core import Model, Results, compare, evaluate, hookimpl, load_recipe, run, sweep, tune

pytestmark = pytest.mark.warns(
    "tested at 2",
    "copies or near",
    "Left out of the figures",
    "training class",
    "share 12 class",
    "no calibration",
)
FIRST, SECOND, THIRD = "cc7bddd", "490db7b", "0.2.0"
RUNS = [
    *((FIRST, name) for name in ("castle", "gcr", "frozen", "maml", "scaffold")),
    *((release, name) for release in (SECOND, THIRD) for name in samples.RUNS),
]
CASTLE = {
    FIRST: ["evaluate={shots: [1, 2], ways: [2, 3], seen_from_shots: 3}"],
    SECOND: [
        "dataset.root=oblong",
        "stages.meta={optimizer: adam, lr: 0.001}",
        "evaluate={shots: [1, 2], seen_from_shots: 3}",
    ],
    THIRD: samples.RUNS["castle"],
}
"""The overrides of each release's broken-off run."""


def unpack(release):
    samples.write_inputs()
    samples.copy(samples.STORED / release / "runs", Path("runs"), samples.HERE, str(Path.cwd()))
    shutil.copy(samples.STORED / FIRST / "scaffold.py", ".")
    if release != FIRST:
        shutil.copy("runs/plugin/plugins/scaled.py", ".")


class Steps(list):
    @hookimpl
    def fsl_train_metrics(self, stage, step, metrics):
        if "loss" in metrics:
            self.append((stage, step))


def assert_same_values(ours, folder):
    """Another CPU rounds differently, which may turn a few near ties."""
    stored = Results.load(folder)
    assert ours.values.keys() >= stored.values.keys()  # an evaluation may have gained figures
    assert ours.provenance["data"]["fingerprint"] == stored.provenance["data"]["fingerprint"]
    for key, values in stored.values.items():
        assert ours.values[key].mean() == pytest.approx(values.mean(), abs=1), key
    same = [np.isclose(ours.values[k], v, atol=1e-3).ravel() for k, v in stored.values.items()]
    assert np.concatenate(same).mean() > 0.97


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_stored_run_evaluates_as_it_did_and_takes_new_classes(release, name):
    unpack(release)
    folder = Path("runs", name)
    assert_same_values(evaluate(folder, trust_code=True).results, folder)
    model = Model.load(folder, registry=load_recipe(folder / "recipe.yaml").registry())
    shots = {each.name: sorted(each.iterdir())[:6] for each in Path("photos/val").iterdir()}
    others = [file for name in shots for file in sorted(Path("photos/val", name).iterdir())[6:]]
    answers = model.add_classes(shots, replace=True).predict(others)
    assert np.mean([Path(each.path).parent.name == each.label for each in answers]) > 1 / 4


@pytest.mark.parametrize("release", CASTLE)
def test_a_broken_off_run_goes_on_from_its_checkpoint(release):
    unpack(release)
    steps = Steps()
    again = run("tiny.yaml", CASTLE[release], out="runs/broken_off", resume=True, listeners=[steps])
    assert steps == [("meta", 5), ("meta", 6)]
    assert_same_values(again.results, "runs/castle")


@pytest.mark.parametrize("release", CASTLE)
def test_a_stored_sweep_is_compared_and_extended(release):
    unpack(release)
    overrides = [] if release == FIRST else CASTLE[release]
    before = compare("runs/sweep").summary
    methods = {"method": ["castle", "mc_knn", "centred_cosine"]}
    extended = sweep("tiny.yaml", overrides, grid=methods, out="runs/sweep", resume=True)
    assert len(extended.finished) == 3
    assert len(list(Path("runs/sweep/stages").glob("pre*.json"))) == 1
    after = [row for row in extended.comparison.summary if row["name"] != "centred_cosine"]
    assert [row | {"p": None} for row in after] == [row | {"p": None} for row in before]
    assert all(each["paired"] for each in extended.comparison.differences)


def test_a_checkpoint_of_the_first_releases_moves_to_the_shared_stages():
    unpack(SECOND)
    steps, where = Steps(), {"out": "runs/broken_off", "shared_stages": Path("runs/sweep/stages")}
    for file in Path("runs/sweep/stages").glob("meta*"):
        file.unlink()
    run("tiny.yaml", CASTLE[SECOND], resume=True, listeners=[steps], **where)
    assert steps == [("meta", 5), ("meta", 6)]


@pytest.mark.warns("edge of its range")
def test_a_stored_search_takes_more_trials():
    unpack(THIRD)
    tune("tiny.yaml", CASTLE[THIRD], trials=2, out="runs/search", resume=True)
    assert [row.label for row in compare("runs/search").rows] == ["tiny, trial 1", "tiny, trial 2"]
    assert len(list(Path("runs/search/stages").glob("pre*.json"))) == 1


@pytest.mark.parametrize("name", ["castle", "gcr"])
def test_migrated_results_are_described_as_new_ones_are_and_pair_with_them(name):
    def essentials(results):
        return {key: replace(each, title="") for key, each in results.descriptions.items()}

    unpack(FIRST)
    again = evaluate(f"runs/{name}")
    assert essentials(Results.load(f"runs/{name}")).items() <= essentials(again.results).items()
    assert all(each["paired"] for each in compare(f"runs/{name}", again.folder).differences)


def test_results_of_format_2_open():
    results = Results.load(samples.STORED / SECOND / "results")
    found = results.descriptions["test/3w1s/hm_calibrated"]
    assert (found.setting, found.metric, found.calibrated) == ({"ways": 3, "shots": 1}, "hm", True)
    assert results.values[found.key].mean() == pytest.approx(results.metrics[found.key]["mean"])


@pytest.mark.parametrize("release", [SECOND, THIRD])
@pytest.mark.parametrize("name", ["fit", "add"])
def test_a_stored_classifier_gives_its_recorded_answers_and_takes_new_classes(release, name):
    samples.write_inputs()
    folder = samples.STORED / release / "models" / name
    model, expected = Model.load(folder), json.loads(folder.with_suffix(".json").read_text())
    labels, probabilities = zip(*samples.answers(model), strict=True)
    assert list(labels) == [label for label, _ in expected]
    assert probabilities == pytest.approx([each for _, each in expected], abs=2e-3)
    model.add_classes("oblong/test").save("larger")
    assert Model.load("larger").classes == (*model.classes, *(f"class{n}" for n in range(12, 17)))


def test_a_new_run_finds_the_stages_of_a_stored_sweep():
    unpack(SECOND)
    steps = Steps()
    again = run(
        "runs/castle/recipe.yaml", shared_stages=Path("runs/sweep/stages"), listeners=[steps]
    )
    assert steps == []
    assert_same_values(again.results, "runs/castle")
