"""What a researcher can do from outside. The plugins are those of docs/plugins/extending.md."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import (
    Model,
    Results,
    Support,
    UserError,
    check,
    compare,
    evaluate,
    hookimpl,
    load_recipe,
    run,
)
from fsl_core.evaluation import scorer
from fsl_core.features.encoder import Encoder
from support import write_classes

PAGE = (Path(__file__).parents[2] / "docs/plugins/extending.md").read_text("utf-8")
pytestmark = pytest.mark.warns(r"The backbone is that of a \w+ run")
UNTRAINED = ["stages.pretrain.steps=0", "stages.meta.steps=0"]


@pytest.fixture(autouse=True)
def examples(empty_working_directory):
    for name, code in re.findall(r"^```python\n# (\w+\.py)\n(.*?)^```", PAGE, re.M | re.S):
        Path(name).write_text(code, "utf-8")


def edit(file, old, new):
    text = Path(file).read_text("utf-8")
    assert old in text
    Path(file).write_text(text.replace(old, new), "utf-8")


class Chunks(list):
    @hookimpl
    def fsl_eval_chunk(self, scored):
        self.append(scored)


def features_of(finished, *splits):
    encoder = Encoder(finished.model.method, finished.model.runtime)
    return torch.cat([encoder.features(finished.data[split]) for split in splits])


def test_a_transductive_method_gets_whole_tasks_and_is_marked(tiny_run, monkeypatch):
    monkeypatch.setattr(scorer, "CPU_CHUNK", 100)
    chunks, settings = Chunks(), ["plugins=soft_kmeans.py", "method=soft_kmeans"]
    done = evaluate(tiny_run.folder, settings, listeners=[chunks])
    features, method = features_of(done, "test"), done.model.method
    for scored in chunks:
        centres = torch.nn.functional.normalize(features[scored.tasks.support].mean(2), dim=-1)
        whole = method.score(centres, features[scored.tasks.query])
        torch.testing.assert_close(scored.scores, whole, atol=1e-5, rtol=0)
    table = compare(tiny_run.folder, done.folder).markdown()
    assert "| soft_kmeans § |" in table and "§ Transductive" in table and "castle §" not in table


@pytest.mark.warns("not calibrated .* depend on the other queries")
def test_a_transductive_method_needs_its_tag(tiny_run):
    edit("soft_kmeans.py", "tags = Tags(transductive=True)", "")
    with pytest.raises(UserError, match=r"Tags\(transductive=True\)"):
        evaluate(tiny_run.folder, ["plugins=soft_kmeans.py", "method=soft_kmeans"])


def test_the_order_of_queries_tells_a_transductive_method_nothing(tiny_run):
    by_place = (
        "return torch.eye(3).repeat_interleave(4, 0)[: query.shape[1]].expand(len(query), -1, -1)"
    )
    edit("soft_kmeans.py", "return ops.cosine(query, centres)\n", f"{by_place}\n")
    settings = ["plugins=soft_kmeans.py", "method=soft_kmeans", "evaluate.calibration_tasks=0"]
    assert evaluate(tiny_run.folder, settings).results.metrics["test/3w1s/u_to_u"]["mean"] < 70


def test_another_method_goes_on_a_trained_backbone(fsl, tiny_run, photos):
    code, _, err = fsl("eval", tiny_run.folder, "method=protonet", "--out", "other")
    assert code == 0 and "that of a castle run" in err
    method = Model.load("other").method
    torch.testing.assert_close(
        method.backbone.state_dict(), tiny_run.model.method.backbone.state_dict()
    )
    means = features_of(tiny_run, "train").view(8, 8, -1).mean(1)
    assert method.name == "protonet"
    torch.testing.assert_close(method.seen_means, means)
    assert run("other/recipe.yaml").results.metrics == Results.load("other").metrics
    head = evaluate(tiny_run.folder, ["method=mc_knn"]).model.method.head.weight
    assert head.equal(tiny_run.model.method.head.weight)
    assert fsl("add", "other", photos / "val", "--out", "larger").code == 0


def test_an_untrained_methods_options_can_change(tiny_recipe):
    folder = run(tiny_recipe, ["method=centred_cosine"]).folder
    assert not evaluate(folder, ["method.whiten=true"]).model.method.whitening.equal(torch.eye(32))


@pytest.mark.parametrize(
    ("setting", "message"),
    [("method=feat", "feat needs training for its attention"), ("method.ways=2", "can't change")],
)
def test_what_needs_training_cant_go_on_a_finished_run(tiny_run, setting, message):
    with pytest.raises(UserError, match=message):
        evaluate(tiny_run.folder, [setting])


def test_open_set_and_incremental_protocols(tiny_run, fsl):
    settings = ["plugins=protocols.py", "evaluate={evaluations: [open_set, incremental], ways: 2}"]
    done = evaluate(tiny_run.folder, [*settings, "evaluate.draws=2"])
    results, method = Results.load(done.folder), done.model.method
    assert list(results.metrics) == ["test/2w1s/auroc", "test/session1/acc", "test/session2/acc"]
    assert results.descriptions["test/session2/acc"].setting == {"session": 2}
    assert results.descriptions["test/2w1s/auroc"].title == "AUROC"
    assert results.values["test/2w1s/auroc"].shape == (1, 20)

    new = features_of(done, "test").view(5, 12, -1)[:4]
    query = torch.cat([new[:, 1:].flatten(0, 1), features_of(done, "seen_test")])
    truth = np.concatenate([np.repeat(8 + np.arange(4), 11), done.data["seen_test"].labels])
    said = method.score_all(method.adapt(Support.of(new[None, :, :1])), query[None])[0].argmax(1)
    assert (
        results.values["test/session2/acc"][0].tolist() == (100 * (said.numpy() == truth)).tolist()
    )

    again = evaluate(tiny_run.folder, [*settings, "method=protonet"])
    assert all(each["paired"] for each in compare(done.folder, again.folder).differences)
    assert "test/session2" in (done.folder / "report.html").read_text("utf-8")
    code, _, err = fsl("check", tiny_run.folder / "recipe.yaml", *settings, "evaluate.ways=4")
    assert code == 2 and "6-way tasks need 6" in err


def test_a_plotted_metric_gets_a_curve_over_its_setting(tiny_run):
    edit("protocols.py", '{"session": session}, "acc"', '{"session": session}, Auroc(None)')
    edit("protocols.py", "    def measure(", "    plotted = True\n\n    def measure(")
    settings = ["plugins=protocols.py", "evaluate={evaluations: incremental, ways: 2}"]
    assert (evaluate(tiny_run.folder, settings).folder / "figures/auroc_by_session.svg").exists()


def test_unknown_queries_are_neither_seen_nor_unseen(tiny_run):
    drop = "return Draw(full.classes[:, :2], full.support[:, :2], full.query)"
    edit(
        "samplers.py",
        "return Draw(full.classes, full.support, np.where(kept, full.query, -1))",
        drop,
    )
    chunks = Chunks()
    done = evaluate(
        tiny_run.folder, ["plugins=samplers.py", "evaluate.sampler=uneven"], listeners=[chunks]
    )
    (scored,) = chunks
    assert [
        set(each.sum(1).tolist()) for each in (scored.is_seen, scored.is_unseen, scored.is_unknown)
    ] == [{12}, {8}, {4}]
    few_shot = (scored.unseen[:, :8].argmax(-1) == torch.arange(8) // 4).float().mean(1)
    assert done.results.values["test/3w1s/u_to_u"][0] == pytest.approx(100 * few_shot.numpy())
    assert done.results.values["test/3w1s/acc"][0] == pytest.approx(5 * scored.right.sum(1).numpy())


def test_a_methods_own_unknown_scores_are_used(tiny_run):
    own = "    def score_unknown(self, _, query): return 0 * query.sum(-1)\n    def adapt("
    edit("soft_kmeans.py", "    def adapt(", own)
    settings = ["plugins=[soft_kmeans.py, protocols.py]", "method=soft_kmeans"]
    done = evaluate(tiny_run.folder, [*settings, "evaluate.evaluations=open_set"])
    assert done.results.metrics["test/3w1s/auroc"] == {"mean": 50, "ci95": 0}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("np.flatnonzero(~is_shot & (", "np.flatnonzero((", "both as a shot and as a query"),
        ('{"session": session}', '{"session": 1}', "measures test/session1/acc again"),
        ("scored.right[0]", "scored.right", "a flat list of numbers"),
        ("len(new) + np.arange", "999 + np.arange", "but there are 76 images"),
    ],
)
def test_a_faulty_evaluation_is_told_why(tiny_run, old, new, message):
    edit("protocols.py", old, new)
    with pytest.raises(UserError, match=message):
        evaluate(
            tiny_run.folder,
            ["plugins=protocols.py", "evaluate={evaluations: incremental, ways: 2}"],
        )


def test_testing_on_another_data_set(tiny_recipe, tiny_run):
    for split in ("train", "val", "test"):
        write_classes(Path("other", split), {f"{split}{label}": 6 for label in range(3)}, side=32)
    other = "evaluate.dataset={name: image_folder, root: other}"
    across = evaluate(tiny_run.folder, [other])
    alone = evaluate(tiny_run.folder, ["dataset={root: other, holdout: [0, 0]}"]).results
    assert np.array_equal(
        across.results.values["test/3w1s/u_to_u"], alone.values["test/3w1s/u_to_u"]
    )
    assert (
        across.results.metrics["test/3w1s/s_to_s"] == tiny_run.results.metrics["test/3w1s/s_to_s"]
    )
    assert not any(each["paired"] for each in compare(tiny_run.folder, across.folder).differences)
    assert run(tiny_recipe, [other]).results.metrics == across.results.metrics
    with pytest.raises(UserError, match=r"the split from .*other/test has 3 classes"):
        check(tiny_recipe, [other, "evaluate.ways=4"])


def test_an_optimiser_a_schedule_and_an_augmentation(tiny_recipe):
    def trained(stage):
        done = run(
            tiny_recipe, ["plugins=training.py", "stages.meta.steps=0", f"stages.pretrain={stage}"]
        )
        curve = json.loads((done.folder / "curves.json").read_text())["stages"]["pretrain"]
        return [point for point in curve if "loss" in point]

    plain, rprop = trained("{schedule: linear}"), trained("{schedule: linear, optimizer: rprop}")
    assert [point["lr"] for point in plain] == pytest.approx([0.01 * (6 - s) / 6 for s in range(6)])
    assert rprop[0] == plain[0] and rprop[1] != plain[1]
    assert trained("{augmentations: {name: noise, deviation: 0}}")[0]["loss"] == plain[0]["loss"]
    assert trained("{augmentations: noise}")[0]["loss"] != plain[0]["loss"]


def test_ways_and_shots_vary_by_step(tiny_recipe, monkeypatch):
    method, shapes = load_recipe(tiny_recipe, ["method=protonet"]).method.component, set()
    loss = method.loss
    monkeypatch.setattr(method, "loss", lambda m, b: shapes.add(b.support.mask.shape) or loss(m, b))
    sampler = "stages.meta.sampler={name: varied, ways: 6, shots: [1, 2, 3], queries: 2}"
    run(tiny_recipe, ["plugins=samplers.py", "method=protonet", sampler])
    assert len({s[1] for s in shapes}) > 1 < len({s[2] for s in shapes})


def test_uneven_queries_are_scored_without_their_padding(tiny_run):
    chunks, settings = Chunks(), ["plugins=samplers.py", "evaluate.sampler=uneven"]
    done = evaluate(tiny_run.folder, settings, listeners=[chunks])
    assert "test/3w1s/hm_calibrated" in done.results.metrics
    assert len({scored.labels.shape[1] for scored in chunks}) > 2
    images, expected = done.data["test"], []
    for scored in chunks:
        for classes, query, scores in zip(
            scored.tasks.classes, scored.tasks.query, scored.unseen, strict=True
        ):
            own = query[: len(query) // 2]
            assert 0 <= own.min() <= own.max() < len(images) <= query[len(own) :].min()
            expected.append(
                100 * np.mean(classes[scores[: len(own)].argmax(1)] == images.labels[own])
            )
    assert done.results.values["test/3w1s/u_to_u"][0] == pytest.approx(expected)


@pytest.mark.warns("meta-trained at 3 shots, and is tested at 2")
def test_padded_shots_are_masked_in_training_and_testing(tiny_recipe, monkeypatch):
    padded = "full.support[:, 0, 1:] = -1\n        return full"
    edit(
        "samplers.py",
        "return Draw(full.classes, full.support, np.where(kept, full.query, -1))",
        padded,
    )
    method, counts = load_recipe(tiny_recipe, ["method=protonet"]).method.component, {}

    def adapt(self, support):
        counts[self.training] = support.mask.sum(2)[0].tolist()
        assert not support.features[~support.mask].any() and support.features[:, 1].any(-1).all()
        return support.mean()

    monkeypatch.setattr(method, "adapt", adapt)
    stage = "stages.meta={select: null, sampler: {name: uneven, ways: 2, shots: 3, queries: 2}}"
    tested = "evaluate={sampler: uneven, shots: 2, calibration_tasks: 0}"
    run(tiny_recipe, ["plugins=samplers.py", "method=protonet", stage, tested])
    assert counts == {True: [1, 3], False: [1, 2, 2]}


@pytest.mark.parametrize(
    ("where", "draw", "message"),
    [
        (
            "stages.meta",
            "Draw(full.classes, full.support[0], full.query)",
            r"support has shape \[6, 1\]",
        ),
        (
            "stages.meta",
            "Draw(full.classes, full.support, full.query + 999)",
            "there are 64 images",
        ),
        ("stages.meta", "Draw(full.classes, full.support, full.query / 1)", "signed integers"),
        ("stages.meta", "Draw(full.classes, full.support, 0 * full.query - 1)", "only test tasks"),
        ("stages.meta", "(full.classes, full.support, full.query)", "gave a tuple"),
        ("evaluate", "Draw(full.classes + 9, full.support, full.query)", "there are 5 classes"),
        ("evaluate", "Draw(full.classes, full.support, full.support[..., 0])", "both as a shot"),
        ("evaluate", "full[:1]", "drew 1 tasks"),
    ],
)
def test_a_faulty_sampler_is_told_why(tiny_recipe, where, draw, message):
    edit("samplers.py", "Draw(full.classes, full.support, np.where(kept, full.query, -1))", draw)
    sampler = f"{where}.sampler={{name: uneven, ways: 6, queries: 2}}"
    steps = f"stages.meta.steps={int(where != 'evaluate')}"
    settings = [UNTRAINED[0], steps, sampler, "evaluate.calibration_tasks=0"]
    with pytest.raises(UserError, match=message):
        run(tiny_recipe, ["plugins=samplers.py", *settings])


def test_images_named_losses_and_a_moving_average(tiny_recipe, monkeypatch):
    stage = "stages.meta={select: null, augment: {rotate: 20}}"
    recipe = load_recipe(tiny_recipe, ["plugins=rotation.py", "method=rotation", stage])
    component, weights, drawn = recipe.method.component, [], []
    loss, after_step = component.loss, component.after_step

    def check_batch(method, batch):
        together = torch.cat([batch.support_images.flatten(0, 2), batch.images.flatten(0, 1)])
        torch.testing.assert_close(batch.encode(together)[-12:], batch.query[0])
        assert not batch.another_view().allclose(batch.images)
        drawn.append((batch.draw.query, batch.labels))
        return loss(method, batch)

    def note(method, step):
        weights.append(next(method.backbone.parameters()).clone())
        assert step == len(weights)
        after_step(method, step)

    monkeypatch.setattr(component, "loss", check_batch)
    monkeypatch.setattr(component, "after_step", note)
    done = run(recipe)
    assert all(done.data["train"].labels[index].tolist() == y.tolist() for index, y in drawn)
    torch.testing.assert_close(next(done.model.method.average.parameters()), sum(weights) / 6)
    for point in json.loads((done.folder / "curves.json").read_text())["stages"]["meta"]:
        parts = [point[f"loss_{name}"] for name in ("few_shot", "rotation", "views")]
        assert min(parts) > 0 and point["loss"] == pytest.approx(sum(parts))


def test_a_loss_must_be_one_number(tiny_recipe):
    edit("rotation.py", "other, -1).mean()", "other, -1)")
    with pytest.raises(UserError, match=r"rotation\.loss must give one number"):
        run(tiny_recipe, ["plugins=rotation.py", "method=rotation", UNTRAINED[0]])


@pytest.mark.parametrize("imports", ["import helpers", "from . import helpers"])
def test_each_plugin_has_its_own_siblings_and_notices_edits(tiny_recipe, imports):
    def name_from(folder, name):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "helpers.py").write_text(f"NAME = {name!r}")
        text = Path("soft_kmeans.py").read_text().replace('"soft_kmeans"', "helpers.NAME")
        if not (plugin := Path(folder, "plugin.py")).exists():
            plugin.write_text(f"{imports}\n{text}")
        return load_recipe(tiny_recipe, [f"plugins={plugin}", f"method={name}"]).method.name

    for folder, name in [("a", "first"), ("b", "second"), ("a", "edited")]:
        assert name_from(folder, name) == name


@pytest.mark.parametrize("imports", ["import {}", "from . import {}"])
def test_siblings_import_each_other(tiny_recipe, imports):
    Path("helpers.py").write_text(f"{imports.format('soft_kmeans')}\nNAME = 'mutual'")
    edit("soft_kmeans.py", "import torch", f"import torch\n{imports.format('helpers')}")
    edit("soft_kmeans.py", '"soft_kmeans"', "helpers.NAME")
    assert (
        load_recipe(tiny_recipe, ["plugins=soft_kmeans.py", "method=mutual"]).method.name
        == "mutual"
    )


def test_a_vits_map_is_its_patches_unless_told_otherwise(tiny_recipe):
    def build(*settings):
        recipe = load_recipe(tiny_recipe, ["backbone=test_vit", "preprocess.size=32", *settings])
        return recipe.backbone.build(recipe.preprocess).eval()

    backbone, images = build(), torch.randn(2, 3, 32, 32)
    tokens, maps = backbone.net.forward_features(images), backbone.feature_map(images)
    assert maps.shape[2:] == (2, 2) and maps[:, :, 1, 0].equal(tokens[:, 1 + 2])
    assert build("backbone.patch_tokens=false").feature_map(images).shape[2:] == (1, 1)


def test_a_channels_last_transformer_gives_a_map_too(tiny_recipe):
    recipe = load_recipe(
        tiny_recipe, ["backbone=swin_tiny_patch4_window7_224", "preprocess.size=64"]
    )
    backbone = recipe.backbone.build(recipe.preprocess)
    assert backbone.output_shape(backbone.feature_map) == (768, 2, 2)


def test_a_plugin_named_as_a_library_still_imports_that_library(tiny_recipe, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    text = Path("soft_kmeans.py").read_text()
    Path("colorsys.py").write_text(f"from colorsys import rgb_to_hsv\n{text}")
    assert load_recipe(tiny_recipe, ["plugins=colorsys.py", "method=soft_kmeans"])


def test_a_method_that_reads_names_needs_no_shots(tiny_recipe, words):
    settings = ["plugins=shifted_names.py", "method=shifted_names", "backbone={name: words}"]
    found = run(tiny_recipe, [*settings, *UNTRAINED, "evaluate.shots=[0,1]"]).results.metrics
    assert found["test/3w0s/hm"]["mean"] > 90 and found["test/3w1s/hm"]["mean"] > 90
