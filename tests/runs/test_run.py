import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import save_file

from fsl_core import Results, Scored, check, hookimpl, load_recipe, run
from fsl_core.features.encoder import Encoder
from fsl_core.ops import harmonic_mean
from support import class_images, write_classes


@pytest.mark.warns("tested at 2")
def test_a_run_prints_its_table_and_fills_its_folder(fsl, tiny_recipe):
    code, out, err = fsl("run", tiny_recipe, "evaluate.shots=[1,2]")
    (folder,) = Path("runs").iterdir()
    stored = json.loads((folder / "results.json").read_text())
    assert code == 0 and stored["format"] == 3
    plain = {"u_to_u", "s_to_s", "ausuc"}
    calibrated = {"s_to_su", "u_to_su", "acc", "delta", "hm", "hm_map"}
    calibrated |= {"s_to_su_map", "u_to_su_map"}
    names = plain | calibrated | {f"{name}_calibrated" for name in calibrated}
    assert set(stored["metrics"]) == {f"test/3w{k}s/{name}" for k in (1, 2) for name in names}
    assert f"{stored['metrics']['test/3w2s/hm']['mean']:.2f}" in out
    assert "meta-trained at 1 shot, and is tested at 2" in err
    assert any("tested at 2" in caveat for caveat in stored["provenance"]["caveats"])
    assert set(stored["provenance"]["calibration"]) == {"3w1s", "3w2s"}


@pytest.mark.slow
def test_the_resolved_recipe_repeats_the_run_in_another_process(tiny_run):
    command = [
        sys.executable,
        "-m",
        "fsl_core",
        "run",
        tiny_run.folder / "recipe.yaml",
        "--out=again",
    ]
    subprocess.run(command, check=True, capture_output=True)
    assert Results.load("again").metrics == tiny_run.results.metrics


def test_another_seed_and_method_meet_the_same_tasks(tiny_recipe, tiny_run):
    class Tasks(list):
        @hookimpl
        def fsl_eval_chunk(self, scored):
            self.append([scored.tasks.support.tolist(), scored.tasks.query.tolist()])

    first, second = Tasks(), Tasks()
    reseeded = run(tiny_recipe, ["seed=1"], listeners=[first])
    run(tiny_recipe, ["method=protonet"], listeners=[second])
    assert first and first == second
    assert reseeded.results.metrics != tiny_run.results.metrics


def test_test_classes_decide_neither_weights_nor_calibration(tiny_recipe, tiny_run, photos):
    shutil.copytree(photos, "other", ignore=shutil.ignore_patterns("test"))
    write_classes(Path("other/test"), dict.fromkeys("abc", 9))
    other = run(tiny_recipe, ["dataset.root=other"]).model
    assert other.calibration == tiny_run.model.calibration
    torch.testing.assert_close(other.method.state_dict(), tiny_run.model.method.state_dict())


def test_eval_repeats_the_results_and_saves_scores(fsl, tiny_run):
    before = (tiny_run.folder / "results.json").read_bytes()
    assert fsl("eval", tiny_run.folder, "--out", "again", "--save-scores", "s.npz").code == 0
    assert Results.load("again").metrics == tiny_run.results.metrics
    assert (tiny_run.folder / "results.json").read_bytes() == before
    saved = np.load("s.npz")
    assert saved["scores"].shape == (20, 24, 11) and saved["n_seen"] == 8
    scored = Scored.of(torch.tensor(saved["scores"]), torch.tensor(saved["labels"]), 8)
    hm = harmonic_mean(scored.seen_mean(scored.right), scored.unseen_mean(scored.right))
    assert 100 * float(hm.mean()) == pytest.approx(tiny_run.results.metrics["test/3w1s/hm"]["mean"])


def test_eval_changes_the_protocol_but_not_the_model(fsl, tiny_run):
    assert "test/5w1s" in fsl("eval", tiny_run.folder, "evaluate.ways=5").out
    code, _, err = fsl("eval", tiny_run.folder, "method.classifiers=3")
    assert code == 2 and "method.classifiers can't change" in err


def test_a_run_never_overwrites_a_folder(fsl, tiny_recipe, tiny_run):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    for folder in ("mine", "mine/notes.txt", tiny_run.folder):
        assert fsl("run", tiny_recipe, "--out", folder).code == 2
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_a_checkpoints_head_becomes_the_seen_weights(tiny_recipe, tiny_run):
    method = tiny_run.model.method
    tensors = {f"encoder.{n}": t.contiguous() for n, t in method.backbone.net.state_dict().items()}
    save_file(tensors | {"fc.weight": method.head.weight}, "start.safetensors")
    skip = ["stages.pretrain.steps=0", "stages.meta.steps=0", "backbone.weights=start.safetensors"]
    loaded = run(tiny_recipe, skip)
    assert (
        loaded.results.metrics["test/3w1s/s_to_s"] == tiny_run.results.metrics["test/3w1s/s_to_s"]
    )
    assert "start.safetensors" not in (loaded.folder / "model/model.json").read_text()


def test_without_a_trained_head_the_seen_weights_are_class_means(tiny_recipe):
    untrained = run(tiny_recipe, ["stages.pretrain.steps=0", "stages.meta.steps=0"])
    assert untrained.results.metrics["test/3w1s/s_to_s"]["mean"] > 50


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("evaluate.shots=9", "has 12 images; 9 shots and 4 queries need 13"),
        ("evaluate.ways=6", "has 5 classes; 6-way tasks need 6"),
        ("stages.meta.sampler.ways=9", "lower stages.meta.sampler.ways"),
        ("dataset.holdout=[6,6]", "lower dataset.holdout"),
        ("stages.meta.freeze=bakbone", "Did you mean backbone?"),
        ("backbone.weights=absent.pth", "absent.pth"),
        ("dataset.root=absent", "not a folder"),
    ],
)
def test_mistakes_are_refused_before_any_work(fsl, tiny_recipe, override, message):
    code, out, err = fsl("run", tiny_recipe, override)
    assert (code, out) == (2, "") and message in err and "Traceback" not in err
    assert not Path("runs").exists()


def test_check_prints_the_resolved_recipe(fsl, tiny_recipe):
    code, out, _ = fsl("check", tiny_recipe, "stages.meta.lr=1e-4")
    meta = yaml.safe_load(out)["stages"]["meta"]
    assert (code, meta["lr"], meta["select"]["metric"]) == (0, 1e-4, {"name": "hm"})


def test_list(fsl):
    listed = json.loads(fsl("list", "--json").out)
    assert {"castle", "protonet"} <= {item["name"] for item in listed["methods"]}
    assert "castle_tiered" in {item["name"] for item in listed["recipes"]}
    assert "size = 128" in fsl("list", "synthesizers").out
    ours = {"blend", "cosine_pretraining", "moment_pretraining", "whitened_means", "whitened_views"}
    built_in = [item for item in listed["methods"] if item["provider"] == "fsl-core"]
    assert {item["name"] for item in built_in if not item["cite"]} == ours
    assert "cite: Snell et al. 2017, Prototypical" in fsl("list").out
    assert "Did you mean methods?" in fsl("list", "metods").err


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "fsl_core", "--help"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "typer" in done.stderr and "torch" not in done.stderr


def test_tiered_without_data_says_what_to_get_and_where_to_put_it(fsl, tmp_path, monkeypatch):
    monkeypatch.setenv("FSL_DATA", str(tmp_path))
    code, _, err = fsl("run", "recipes/castle_tiered.yaml")
    assert (
        code == 2
        and str(tmp_path / "tiered-imagenet") in err
        and "train_images.npz" in err.replace("{train,val,test}", "train")
    )


@pytest.mark.parametrize("layout", ["folders", "npz"])
@pytest.mark.warns("tested at 4")
@pytest.mark.slow
def test_tiered_smoke_runs_every_stage_on_a_stand_in(fsl, tmp_path, layout):
    for split, classes in {"train": range(4), "val": range(4, 6), "test": range(6, 9)}.items():
        if layout == "folders":
            write_classes(tmp_path / "data" / split, {f"n{label}": 5 for label in classes})
        else:
            (tmp_path / "data").mkdir(exist_ok=True)
            images = np.concatenate([class_images(f"n{label}", 5) for label in classes])
            np.savez(f"data/{split}_images.npz", images=images)
            labels = {"labels": np.repeat(classes, 5)}
            Path(f"data/{split}_labels.pkl").write_bytes(pickle.dumps(labels, protocol=2))
    overrides = ["dataset.root=data", "tracker=none", "preprocess.size=32"]
    code, _, err = fsl("run", "recipes/castle_tiered.yaml", *overrides, "--smoke", "--out", "run")
    assert code == 0, err
    assert "lowered evaluate.ways from [5, 160] to [3]" in err
    assert "lowered evaluate.shots from [1, 5] to [1, 4]" in err
    assert set(json.loads(Path("run/curves.json").read_text())["stages"]) == {"pretrain", "meta"}
    assert "test/3w4s/hm_calibrated" in Results.load("run").metrics


@pytest.mark.warns("exact duplicates of 1 image")
@pytest.mark.slow
def test_castle_runs_on_real_omniglot(real_data):
    real_data("omniglot")
    short = [
        "stages.pretrain.steps=60",
        "stages.meta.steps=0",
        "evaluate={tasks: 50, ways: 5, shots: 1}",
    ]
    results = run("castle_omniglot", [*short, "tracker=none"]).results
    splits = results.provenance["data"]["splits"]
    assert splits["train"] == {"classes": 1028, "images": 15 * 1028}
    assert splits["test"] == {"classes": 423, "images": 20 * 423}
    assert results.metrics["test/5w1s/u_to_u"]["mean"] > 50


def test_muon_trains_and_resumes(tiny_recipe):
    class Stop:
        @hookimpl
        def fsl_train_metrics(self, step):
            if step == 4:
                raise KeyboardInterrupt

    muon = ["stages.pretrain={optimizer: muon, select: null}", "checkpoint_seconds=0.001"]
    whole = run(tiny_recipe, muon).model.method.head.weight
    with pytest.raises(KeyboardInterrupt):
        run(tiny_recipe, muon, out="broken", listeners=[Stop()])
    assert list(Path("broken/checkpoints").glob("pretrain*.pt"))
    assert torch.equal(
        run(tiny_recipe, muon, out="broken", resume=True).model.method.head.weight, whole
    )
    sgd = run(tiny_recipe, [*muon, "stages.pretrain.optimizer=sgd"]).model.method.head.weight
    assert not torch.equal(sgd, whole)


def test_a_frozen_backbone_encodes_no_image_again_to_validate(tiny_recipe, monkeypatch):
    encoded, encode_some = [], Encoder._encode_some

    def spy(encoder, images, index):
        encoded.extend(images.hashes[index])
        return encode_some(encoder, images, index)

    monkeypatch.setattr(Encoder, "_encode_some", spy)
    monkeypatch.setenv("FSL_CACHE", "cache")
    finished = run(tiny_recipe, ["stages.pretrain.steps=0", "stages.meta.freeze=backbone"])
    assert {encoded.count(each) for each in finished.data["val"].hashes} == {1}


def test_a_pretraining_that_a_recipe_puts_last_is_pointed_out(tiny_recipe):
    assert not check(tiny_recipe).caveats
    recipe = load_recipe(tiny_recipe).plain()
    recipe["stages"]["late"] = {"objective": "pretrain", "steps": 1}
    (caveat,) = check(recipe).caveats
    assert "Stage late pre-trains after stage meta" in caveat
