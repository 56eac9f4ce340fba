"""The papers' ablations and protocols, and a run's calibration, through whole runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import Model, Results, Support, check, evaluate, fixed_shots, hookimpl, run
from fsl_core.components.registry import installed
from fsl_core.features.encoder import Encoder
from fsl_core.training.step import TrainingStep

BRIEF = [
    "stages.meta={steps: 2, select: null}",
    "stages.pretrain={steps: 2, select: null}",
    "evaluate={tasks: 4, calibration_tasks: 4}",
]
UNCALIBRATED = [*BRIEF, "evaluate.calibration_tasks=0"]
TWO_SHOTS = ["stages.meta.sampler.shots=2", "evaluate.shots=2"]
ALL_CLASSES = "evaluate.evaluations=[episodic, all_classes]"
LATER_CLASSES = "evaluate.evaluations=[all_classes, later_classes]"
GCR = ["method=gcr", ALL_CLASSES, "evaluate.metrics=u_to_u"]


@pytest.mark.slow
def test_castles_ablations_each_change_the_scores(tiny_recipe):
    def score(*overrides):
        base = [*UNCALIBRATED, *TWO_SHOTS, "stages.meta.lr=0.1"]
        method = run(tiny_recipe, [*base, *overrides], shared_stages=Path("stages")).model.method
        features = torch.rand(1, 3, 3, method.backbone.dim, generator=torch.manual_seed(0))
        with torch.no_grad():
            return method.score_all(method.adapt(Support.of(features[:, :, :2])), features[:, :, 2])

    wide = "method.synthesizer.deviation=1"
    whole = score(wide)
    assert score(wide).equal(whole)
    for override in (
        "method.synthesizer.size=0",
        "method.synthesizer.size=3",
        "method.synthesizer.average=post",
        "method.classifiers=1",
        "method.unified=false",
        "method.synthesizer=weight_attention",
        "method.synthesizer=registration",
    ):
        assert not score(wide, override).allclose(whole, atol=1e-4), override


@pytest.mark.parametrize(
    "overrides, caveat",
    [
        (["dataset.holdout=[9, 9]"], "lowered dataset.holdout from [9, 9] to [1, 1]"),
        ([*GCR, "evaluate.shots=[1, 2]"], "Only 1 shot can be tested"),
        (["evaluate={evaluations: sessions, shots: [1, 2]}"], "Sessions have 1 shot"),
        (["dataset.root=without_val"], "Stage meta keeps its last weights"),
    ],
)
def test_a_plan_says_where_it_departs_from_its_recipe(tiny_recipe, photos, overrides, caveat):
    shutil.copytree(photos, "without_val", ignore=shutil.ignore_patterns("val"))
    assert caveat in " ".join(check(tiny_recipe, overrides, smoke=True).caveats)


@pytest.mark.slow
def test_gcrs_six_ablations_each_train_another_network(tiny_recipe):
    base = [*GCR, *UNCALIBRATED, *TWO_SHOTS, "stages.meta.augment.shift=0.2"]
    networks = set()
    for registration in ("none", "soft"):
        for augment, mix in ((False, False), (True, False), (True, True)):
            switches = {"registration": registration, "augment": augment, "mix": mix}
            finished = run(tiny_recipe, base + [f"method.{k}={v}" for k, v in switches.items()])
            networks.add(finished.model.method.backbone.net.blocks[0][0].weight.sum().item())
            assert ("test/3w2s/registration_acc" in finished.results.metrics) == (
                registration == "soft"
            )
    assert len(networks) == 6


def test_gcr_trains_on_each_draws_shots_and_never_on_a_query(tiny_recipe, monkeypatch, fsl):
    trained, queried, stages = [], [], []
    forward = TrainingStep.forward

    def spy(step, draw):
        trained[-1] |= set(step.images.hashes[np.append(draw.support, draw.query)])
        return forward(step, draw)

    class Listener:
        @hookimpl
        def fsl_stage_start(self, stage):
            stages.append(stage)
            trained.append(set())

        @hookimpl
        def fsl_eval_chunk(self, run, scored):
            queried.append(set(run.data["test"].hashes[scored.tasks.query.ravel()]))

    monkeypatch.setattr(TrainingStep, "forward", spy)
    finished = run(
        tiny_recipe, [*GCR, "evaluate.draws=2", "stages.meta.select=null"], listeners=[Listener()]
    )
    assert stages == ["pretrain", "meta", "meta_draw2"]
    unseen = set(finished.data["test"].hashes)
    assert not trained[0] & unseen
    for shots, queries in zip(trained[1:], queried, strict=True):
        assert len(shots & unseen) == 5 and not shots & queries
    assert trained[1] & unseen != trained[2] & unseen
    assert len(finished.results.metrics["test/all1s/acc_n"]["draws"]) == 2
    assert finished.results.provenance["trained_on_novel"]

    code, out, _ = fsl("eval", finished.folder, "--out", "again")
    assert code == 0 and "trained on the novel shots" in " ".join(out.split())
    assert Results.load("again").metrics == finished.results.metrics
    assert fsl("eval", finished.folder, "evaluate.seed=1").code == 2


@pytest.mark.parametrize("novel", [False, True])
@torch.no_grad()
def test_all_classes_protocol_against_nearest_means_by_hand(tiny_recipe, novel):
    overrides = ["method=protonet", f"stages.meta.novel={novel}", LATER_CLASSES]
    with torch.enable_grad():
        finished = run(tiny_recipe, overrides)
    encode, data = Encoder(finished.model.method, finished.model.runtime).features, finished.data
    centres, tests = list(finished.model.method.seen_means), []
    tests += zip(encode(data["seen_test"]), data["seen_test"].labels, strict=True)
    for split, label in (("test", "all"), ("val", "later")):
        features, first = encode(data[split]), len(centres)
        for (shot,) in fixed_shots(data[split], 1, 0, 0):
            members = np.flatnonzero(data[split].labels == data[split].labels[shot])
            tests += [(features[i], len(centres)) for i in members[members != shot][:2]]
            centres.append(features[shot])
        right = [(np.argmin([(x - c).norm() for c in centres]) == y, y >= first) for x, y in tests]
        expected = {
            "acc_a": np.mean([hit for hit, _ in right]),
            "acc_b": np.mean([hit for hit, new in right if not new]),
            "acc_n": np.mean([hit for hit, new in right if new]),
        }
        for name, value in expected.items():
            assert finished.results.metrics[f"test/{label}1s/{name}"]["mean"] == pytest.approx(
                100 * value
            )


def test_all_classes_is_calibrated_by_a_bias_from_the_validation_classes(tiny_recipe):
    def measured(source, *overrides, how=evaluate):
        done = how(source, overrides)
        return done, {key: each["mean"] for key, each in done.results.metrics.items()}

    settings = "method=protonet", "evaluate.evaluations=all_classes", *BRIEF
    done, test = measured(tiny_recipe, *settings, how=run)
    _, val = measured(done.folder, "evaluate.split=val")
    bias = val["val/all1s/bias"]
    assert done.results.provenance["calibration"]["all1s"] == pytest.approx(bias)

    def by_hand(split, biases):
        """Whether each image is right, [biases, images], and whether it is novel."""
        encode, seen, unseen = done.model.encoder.features, *map(done.data.get, split)
        shots = fixed_shots(unseen, 1, 0, 0).ravel()
        spare = np.setdiff1d(np.arange(len(unseen)), shots).reshape(len(shots), -1)
        spare, n_seen = spare[:, : seen.counts.max()].ravel(), len(seen.classes)
        centres = torch.cat([done.model.method.seen_means, encode(unseen)[shots]])
        scores = -(torch.cdist(torch.cat([encode(seen), encode(unseen)[spare]]), centres) ** 2) / 64
        is_seen = torch.arange(len(centres)) < n_seen
        shifted = scores - torch.as_tensor(biases)[:, None, None] * is_seen
        labels = np.concatenate([seen.labels, n_seen + unseen.labels[spare]])
        return 100.0 * (shifted.argmax(2).numpy() == labels), labels >= n_seen

    every = abs(bias) * torch.linspace(-12, 12, 20_000).sinh()
    best = by_hand(("seen_val", "val"), every)[0].mean(1).max()
    assert val["val/all1s/acc_a_calibrated"] == pytest.approx(best)
    (right,), novel = by_hand(("seen_test", "test"), [bias])
    assert test["test/all1s/acc_n_calibrated"] == pytest.approx(right[novel].mean())
    assert test["test/all1s/acc_b_calibrated"] == pytest.approx(right[~novel].mean())
    right, _ = by_hand(("seen_test", "test"), every)
    area = np.trapezoid(right[:, ~novel].mean(1), right[:, novel].mean(1)) / 100
    assert test["test/all1s/ausuc"] == pytest.approx(area, abs=0.1)

    novel_run, trained = measured(tiny_recipe, *settings, "stages.meta.novel=true", how=run)
    assert "test/all1s/acc_n_calibrated" not in trained
    _, given = measured(novel_run.folder, "evaluate.evaluations={name: all_classes, bias: 1000}")
    assert given["test/all1s/acc_b_calibrated"] == 0 < given["test/all1s/acc_n_calibrated"]


def test_adding_classes_to_gcr_leaves_the_others_scores(tiny_recipe):
    method = Model.load(run(tiny_recipe, [*GCR, *UNCALIBRATED, LATER_CLASSES]).folder).method
    shots, query = torch.rand(1, 3, 1, method.backbone.dim), torch.rand(1, 4, method.backbone.dim)
    before = method.adapt(Support.of(shots[:, :2], torch.tensor([[8, 9]])))
    after = method.adapt(Support.of(shots, torch.tensor([[8, 9, -1]])))
    torch.testing.assert_close(
        method.score_all(after, query)[..., :-1], method.score_all(before, query)
    )


def test_trained_novel_classes_score_as_in_the_all_class_protocol(tiny_recipe, photos):
    done = run(tiny_recipe, ["method=gcr", *BRIEF, ALL_CLASSES], out="run")
    model, test = Model.load("run"), done.data["test"]
    files = sorted((photos / "test").glob("*/*.png"))
    shots = fixed_shots(test, 1, seed=0, draw=0).ravel()
    spare = np.setdiff1d(np.arange(len(test)), shots).reshape(5, -1)[:, :2].ravel()
    queries = [files[index] for index in spare]
    queries += [file for file in sorted(photos.glob("train/*/*.png")) if file.stem >= "010"]
    right = [
        a.label == file.parent.name for a, file in zip(model.predict(queries), queries, strict=True)
    ]
    reported = json.loads((done.folder / "results.json").read_text())["metrics"]
    assert any(right[:10])
    assert 100 * np.mean(right) == pytest.approx(reported["test/all1s/acc_a"]["mean"], abs=0.01)


def test_a_run_keeps_validation_images_and_no_test_image(tiny_run):
    model = Model.load(tiny_run.folder)
    expected = model.encoder.features(tiny_run.data["seen_val"])
    assert model.examples.features == pytest.approx(expected, abs=1e-5)
    assert model.calibration.caveat == "" and len(model.calibration.beside_seen.bias) > 5


@pytest.mark.warns("no validation images")
def test_a_run_without_validation_data_says_that_it_is_rough(tiny_recipe, photos, fsl):
    run(tiny_recipe, [*BRIEF, "dataset.holdout=[0, 2]"], out="run")
    added = fsl("add", "run", photos / "test", "--out", "added")
    assert added.code == 0 and "training images" in added.err


@pytest.mark.warns("not calibrated.*even shots only")
def test_a_method_that_fails_on_uneven_tasks_keeps_its_results(tiny_recipe, monkeypatch, capsys):
    protonet = installed().find("method", "protonet")

    def adapt(self, support):
        assert support.mask.all(), "even shots only"
        return support.mean()

    monkeypatch.setattr(protonet, "adapt", adapt)
    done = run(tiny_recipe, ["method=protonet", *BRIEF], out="run")
    assert "even shots only" in capsys.readouterr().err
    assert (done.folder / "results.json").exists()
    assert "never calibrated" in Model.load("run").calibration.caveat
