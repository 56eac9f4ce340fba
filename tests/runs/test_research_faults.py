"""Mistakes in a researcher's plugin or command that would give a wrong figure."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from torch import nn

from fsl_core import (
    Backbone,
    Method,
    Metric,
    Model,
    Tags,
    UserError,
    check,
    evaluate,
    load_recipe,
    ops,
    run,
)
from fsl_core.evaluation.scorer import Scorer

UNTRAINED = {"stages.pretrain.steps": 0, "stages.meta.steps": 0}


class Seat(Method):
    """It answers by a query's place."""

    tags = Tags(transductive=True)

    def __init__(self, *given):
        super().__init__(*given)
        self.table = nn.Parameter(torch.zeros(75, 6))

    def adapt(self, support):
        return support.mean()

    def score(self, state, query):
        count, ways = query.shape[1], state.shape[1]
        by_place = torch.eye(ways)[torch.arange(count) * ways // count]
        return (self.table[:count, :ways] if self.training else by_place) + 0 * (query @ state.mT)


class InductiveSeat(Seat):
    tags = Tags()


class MixesTasks(Seat):
    def score(self, state, query):
        return ops.cosine(query - query.mean((0, 1)), state - query.mean((0, 1)))


class BatchStatistics(Backbone):
    def __init__(self, options, preprocess):
        super().__init__(options, preprocess)
        self.net = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4, track_running_stats=False))

    def forward(self, images):
        return self.net(images).flatten(1)


class CentresBatch(Seat):
    def encode(self, images):
        return self.backbone(images - images.mean(0))


class TopK(Metric):
    class Options(Metric.Options):
        k: int = 3

    def measure(self, scored):
        return (scored.rank <= self.options.k).float().mean(-1)


def test_a_place_says_nothing_of_a_class_in_testing(tiny_recipe):
    tasks = {"ways": [2, 5], "queries": 1, "tasks": 500, "calibration_tasks": 0}
    metrics = run(tiny_recipe, UNTRAINED | {"method": Seat, "evaluate": tasks}).results.metrics
    assert metrics["test/2w1s/u_to_u"]["mean"] == pytest.approx(50, abs=7)
    assert metrics["test/5w1s/u_to_u"]["mean"] == pytest.approx(20, abs=3)


def test_a_place_says_nothing_of_a_class_in_training(tiny_recipe):
    stage = {"steps": 30, "lr": 1, "select": None, "sampler": {"ways": 5, "queries": 1}}
    done = run(tiny_recipe, {"method": Seat, "stages.meta": stage, "evaluate.calibration_tasks": 0})
    curve = json.loads((done.folder / "curves.json").read_text())["stages"]["meta"]
    assert sum(point["loss"] for point in curve[-10:]) / 10 > 0.9 * math.log(5)


@pytest.mark.parametrize(
    ("method", "cause"), [(InductiveSeat, "transductive=True"), (MixesTasks, "the other tasks")]
)
def test_scores_that_depend_on_what_they_must_not_are_refused(tiny_recipe, method, cause):
    with pytest.raises(UserError, match=cause):
        run(tiny_recipe, UNTRAINED | {"method": method})


@pytest.mark.parametrize("part", [{"backbone": BatchStatistics}, {"method": CentresBatch}])
def test_features_that_depend_on_the_batch_are_refused_before_training(tiny_recipe, part):
    with pytest.raises(UserError, match=r"other images of its batch.*track_running_stats"):
        check(tiny_recipe, part)


def test_one_metric_with_two_settings_is_refused_before_training(tiny_recipe):
    with pytest.raises(UserError, match="has top_k twice"):
        check(tiny_recipe, {"evaluate.metrics": [{"name": TopK, "k": k} for k in (1, 20)]})


@pytest.mark.parametrize(
    ("stages", "overrides", "expected"),
    [
        ({"meta": {"steps": 1}}, ["stages.pretrain.steps=1"], "pretrain meta"),
        ({}, ["stages.meta.steps=1", "stages.pretrain.steps=1"], "pretrain meta"),
        (
            {"pretrain": {"steps": 1}, "meta": {"steps": 1}},
            ["stages.more={objective: pretrain, steps: 1}"],
            "pretrain more meta",
        ),
    ],
)
def test_added_pretraining_comes_first(stages, overrides, expected):
    recipe = {"dataset": "demo", "backbone": "conv4", "method": "protonet", "stages": stages}
    assert list(load_recipe(recipe, overrides).stages) == expected.split()


def test_chunks_are_halved_when_memory_runs_out(tiny_run, monkeypatch):
    score = Scorer._score

    def short_of_memory(self, tasks, *more):
        if len(tasks) > 3:
            raise torch.OutOfMemoryError
        return score(self, tasks, *more)

    monkeypatch.setattr(Scorer, "_score", short_of_memory)
    for key, values in evaluate(tiny_run.folder).results.values.items():
        assert values == pytest.approx(tiny_run.results.values[key], abs=1e-3)


def test_evaluating_again_never_tests_on_training_images(tiny_run):
    with pytest.raises(UserError, match="seen_val now has 16 images that the run trained on"):
        evaluate(tiny_run.folder, ["dataset.holdout=[2, 4]"])


def test_saving_scores_writes_over_nothing(fsl, tiny_run):
    Path("mine.npz").write_text("precious")
    assert fsl("eval", tiny_run.folder, "--save-scores", "mine.npz").code == 2
    assert Path("mine.npz").read_text() == "precious"


@pytest.mark.parametrize(
    ("section", "change"),
    [
        ("backbone", {"width": 10**12}),
        ("backbone", {"width": 30_000}),
        ("method", {"synthesizer": {"name": "neural_dictionary", "size": 16_000_000}}),
    ],
)
def test_a_model_whose_sizes_are_over_the_limit_is_refused(tiny_run, section, change):
    path = Path(shutil.copytree(tiny_run.folder / "model", "model"), "model.json")
    content = json.loads(path.read_text())
    content["architecture"][section] |= change
    path.write_text(json.dumps(content))
    with pytest.raises(UserError, match="limit"):
        Model.load("model")


def test_a_run_leaves_the_callers_torch_as_it_was(tiny_recipe, tiny_run):
    before = torch.get_rng_state()
    with torch.inference_mode():
        again = run(tiny_recipe)
    assert torch.get_rng_state().equal(before)
    assert again.results.metrics == tiny_run.results.metrics
