"""Every method, recipe and ablation through a whole run."""

import numpy as np
import pytest
import torch
from fsl_plugins.evaluations.fixed_shots import fixed_shots

from fsl_core import Model, Results, Support, hookimpl, load_recipe, run
from fsl_core.components.registry import installed
from fsl_core.features.encoder import Encoder
from fsl_core.recipe.library import builtin_recipes
from fsl_core.training.step import TrainingStep

METHODS = [e.component for e in installed().entries("method") if e.provider == "fsl-core"]
BRIEF = [
    "stages.meta.steps=2",
    "stages.pretrain.steps=2",
    "evaluate.tasks=4",
    "evaluate.calibration_tasks=4",
]
GCR = ["method=gcr", "evaluate.all_classes=true", "evaluate.metrics=u_to_u"]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_one_override_swaps_the_method(tiny_recipe, method):
    metrics = run(tiny_recipe, [f"method={method.name}", *BRIEF]).results.metrics
    assert "test/3w1s/u_to_u" in metrics
    assert ("test/3w1s/hm" in metrics) == method.tags.generalized
    ours = ("whitened_views", "cosine_pretraining", "moment_pretraining")
    stem = "best" if method.name in ours else method.name
    assert {f"{stem}_omniglot", f"{stem}_mini"} <= set(builtin_recipes())


@pytest.mark.parametrize("name", builtin_recipes())
def test_every_recipe_runs_with_smoke(stand_in, name):
    data = f"dataset={{name: image_folder, root: {stand_in}}}"
    small = [data, "preprocess.size=20", "tracker=none", "precision=float32"]
    recipe = load_recipe(name, small)
    if "resnet1" in recipe.backbone.name:
        small.append("backbone={name: conv4, width: 8}")
    if recipe.method.name == "ranpac":
        small.append("method.width=50")
    if "fscil" in name or "oslo" in name:
        chosen = "sessions" if "fscil" in name else "{name: open_set, unknown: 1}"
        small.append(f"evaluate={{evaluations: {chosen}, ways: 5}}")
    metrics = run(name, small, smoke=True).results.metrics
    assert any(key.endswith("sessions/last" if "fscil" in name else "u_to_u") for key in metrics)


@pytest.mark.parametrize(
    "override",
    [
        "method.synthesizer.size=0",
        "method.synthesizer.size=3",
        "method.synthesizer.average=post",
        "method.classifiers=1",
        "method.unified=false",
        "method.synthesizer=weight_attention",
        "method.synthesizer=registration",
    ],
)
def test_castles_ablations_change_the_scores(tiny_recipe, override):
    base = [*BRIEF, "stages.meta.sampler.shots=2", "method.synthesizer.deviation=1"]
    base = base[:-1] if override.startswith("method.synthesizer=") else base
    first, second = (run(tiny_recipe, base + extra).model.method for extra in ([], [override]))
    assert not torch.equal(first.head.weight, second.head.weight)


def test_gcrs_six_ablations_each_train_another_network(tiny_recipe):
    base = [*GCR, *BRIEF, "stages.meta.sampler.shots=2", "stages.meta.augment.shift=0.2"]
    networks = set()
    for registration in ("none", "soft"):
        for augment, mix in ((False, False), (True, False), (True, True)):
            switches = {"registration": registration, "augment": augment, "mix": mix}
            finished = run(tiny_recipe, base + [f"method.{k}={v}" for k, v in switches.items()])
            networks.add(finished.model.method.backbone.net.blocks[0][0].weight.sum().item())
            assert ("test/3w1s/registration_acc" in finished.results.metrics) == (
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
    finished = run(tiny_recipe, [*GCR, "evaluate.draws=2"], listeners=[Listener()])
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
    overrides = ["method=protonet", f"stages.meta.novel={novel}", "evaluate.all_classes=true"]
    with torch.enable_grad():
        finished = run(tiny_recipe, [*overrides, "evaluate.later_classes=true"])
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


def test_adding_classes_to_gcr_leaves_the_others_scores(tiny_recipe):
    method = Model.load(run(tiny_recipe, [*GCR, "evaluate.later_classes=true"]).folder).method
    shots, query = torch.rand(1, 3, 1, method.backbone.dim), torch.rand(1, 4, method.backbone.dim)
    before = method.adapt(Support.of(shots[:, :2], torch.tensor([[8, 9]])))
    after = method.adapt(Support.of(shots, torch.tensor([[8, 9, -1]])))
    torch.testing.assert_close(
        method.score_all(after, query)[..., :-1], method.score_all(before, query)
    )
