"""Class-incremental sessions, and their standard data."""

import json
import pickle
import shutil
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fsl_core import Model, UserError, check, fixed_shots, load_recipe, ops, run
from fsl_core.components.registry import installed
from fsl_core.features.encoder import Encoder
from fsl_core.migrations.datasets import frozen
from fsl_core.runs.plan import _list_data_caveats
from fsl_plugins.evaluations.sessions import _harmonic_mean
from support import choose, write_classes

SESSIONS = [
    "method=teen",
    "stages.pretrain.select=null",
    "stages.meta.steps=0",
    "evaluate={evaluations: sessions, ways: 2, shots: 3}",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """11 classes, each with 8 training and 4 test images."""
    root = tmp_path_factory.mktemp("sessions")
    write_classes(root / "train", {f"c{label:02}": 12 for label in range(11)})
    for file in root.glob("train/*/*.png"):
        if file.stem >= "008":
            (root / "test" / file.parent.name).mkdir(parents=True, exist_ok=True)
            file.rename(root / "test" / file.parent.name / file.name)
    return f"dataset={{root: {root}, base_classes: 6, holdout: [2, 0]}}", root


def test_sessions_score_what_fsl_add_gives(tiny_recipe, folder, fsl):
    done = run(tiny_recipe, [*SESSIONS, folder[0]], out="run")
    metrics, pool = {k: v["mean"] for k, v in done.results.metrics.items()}, done.data["test_shots"]
    files, model = sorted(folder[1].glob("train/*/*.png"))[48:], Model.load("run")
    shots = fixed_shots(pool, 3, 0, 0)
    for session, places in enumerate([[], [0, 1], [2, 3], [4]]):
        if places:
            model = model.add_classes(
                {pool.classes[p]: [files[i] for i in shots[p]] for p in places},
                favour=max(0.4 / 0.6 * 6 / (places[-1] + 1), 1),  # 40% of images are of new classes
            )
        tested = [f for f in sorted(folder[1].glob("test/*/*")) if f.parent.name in model.classes]
        right = [each.label == Path(each.path).parent.name for each in model.predict(tested)]
        assert metrics[f"test/session{session}/acc_calibrated"] == pytest.approx(
            100 * np.mean(right)
        )
    base, new = (metrics[f"test/session3/acc_{group}"] for group in ("base", "new"))
    assert metrics["test/session3/hm"] == pytest.approx(2 * base * new / (base + new), abs=1e-3)
    assert metrics["test/sessions/last"] == metrics["test/session3/acc"]
    accuracies = [metrics[f"test/session{session}/acc"] for session in range(4)]
    assert metrics["test/sessions/average"] == pytest.approx(np.mean(accuracies), abs=1e-3)
    assert "test/session0/hm" not in metrics
    assert "Accuracy against session" in Path("run/report.html").read_text()


def test_without_calibration_a_method_scores_as_published(tiny_recipe, folder):
    done = run(tiny_recipe, [*SESSIONS, folder[0], "method.shift=0"])
    encode, data = done.model.encoder.features, done.data
    shots = encode(data["test_shots"])[fixed_shots(data["test_shots"], 3, 0, 0)].mean(1)
    means = np.vstack([done.model.method.seen_means, shots])
    tested = data["seen_test"].joined(data["test"])
    answers = ops.cosine(encode(tested), shots.new_tensor(means)).argmax(1).numpy()
    expected = 100 * (answers == tested.labels).mean()
    assert done.results.metrics["test/sessions/last"]["mean"] == pytest.approx(expected)


def test_sessions_run_on_any_folder_and_never_test_a_shot(tiny_recipe):
    results = run(tiny_recipe, [*SESSIONS, "evaluate.draws=2", "dataset.holdout=[1, 10]"]).results
    assert results.values["test/session3/acc_new"].shape == (2, 5 * 9)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method=tim", "needs a classifier for the seen classes"),
        ("evaluate.ways=[2, 3]", "one size"),
        ("evaluate.shots=12", "a session takes 12 shots"),
        ("dataset.base_classes=8", "can't give 8 base"),
    ],
)
def test_what_cannot_work_is_refused_before_training(tiny_recipe, override, message):
    with pytest.raises(UserError, match=message):
        check(tiny_recipe, [*SESSIONS, override])


def test_the_harmonic_means_interval_is_the_bootstraps():
    random, is_base = np.random.default_rng(0), np.arange(3000) < 2000
    right = 100.0 * (random.random(3000) < np.where(is_base, 0.7, 0.3))
    again = [
        [random.choice(right[g], g.sum()).mean() for g in (is_base, ~is_base)] for _ in range(999)
    ]
    expected = np.std([2 * base * new / (base + new) for base, new in again])
    assert _harmonic_mean(right, is_base).std() / 3000**0.5 == pytest.approx(expected, rel=0.1)


def test_cifars_official_archive_gives_the_published_shots(tmp_path):
    (root := tmp_path / "cifar-100-python").mkdir()
    labels = np.random.default_rng(0).permutation(np.r_[np.arange(60).repeat(21), [60, 61] * 500])
    for name, each in {"train": labels, "test": np.arange(62)}.items():
        batch = {"data": np.zeros((len(each), 3072), np.uint8), "fine_labels": each.tolist()}
        batch["filenames"] = [f"{-row % 97}_{row}.png" for row in range(len(each))]
        (root / name).write_bytes(pickle.dumps(batch))
    (root / "meta").write_bytes(pickle.dumps({"fine_label_names": [f"{c:02}" for c in range(62)]}))
    splits = choose("dataset", "fscil_cifar100", root=tmp_path).build().splits()
    shots = splits.test_shots
    for place, label in enumerate((60, 61)):
        expected = np.flatnonzero(labels == label)[[47, 67, 304, 340, 479]]
        assert shots.rows[shots.labels == place].tolist() == expected.tolist()
    assert not splits.caveats and splits.seen_test.rows.min() == len(labels)
    assert splits.train.rows.max() < len(labels) and len(splits.train) == 60


def test_folders_with_the_official_names_give_the_published_shots_but_not_to_a_stored_run():
    listed = resources.files("fsl_plugins.datasets").joinpath("fscil_cifar100_shots.txt")
    shots = [Path(line).with_suffix(".jpg") for line in listed.read_text().split()]
    classes = {*(f"a{n:02}" for n in range(60)), *(each.parent.name for each in shots)}
    others = [Path(part, name, "a.jpg") for part in ("train", "test") for name in classes]
    for path in shots + others:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    today = choose("dataset", "fscil_cifar100", root=Path(), holdout=(0, 0))
    found = today.build().splits().test_shots
    assert [found.source.name(row) for row in found.rows] == sorted(str(s.resolve()) for s in shots)
    stored = frozen("fscil_cifar100_v1", installed().find)(today.options).splits()
    shots[0].unlink()
    assert len(stored.test_shots) == 240 and len(today.build().splits().test_shots) == 239


@pytest.mark.warns("The shots are drawn at random")
def test_cifar_as_folders_draws_its_shots_and_smoke_keeps_every_session(tmp_path, fsl):
    for part, count in {"train": 22, "test": 7}.items():
        for label in range(100):
            (folder := tmp_path / "cifar" / part / f"{label:02}").mkdir(parents=True)
            for index in range(count):
                Image.new("RGB", (2, 2), (label, index, count)).save(folder / f"{index}.bmp")
    small = ["dataset.root=cifar", "tracker=none", "preprocess.size=8", "--smoke", "--out", "run"]
    code, out, err = fsl("run", "teen_fscil_cifar100", *small)
    assert code == 0 and "drawn at random" in err and "test/sessions/last" in out, err
    metrics = json.loads(Path("run/results.json").read_text())["metrics"]
    assert len(metrics["test/session8/hm"]["draws"]) == 2 and "test/session9/acc" not in metrics


@pytest.mark.slow
def test_mini_imagenet_follows_the_published_lists(tmp_path, shared_data):
    shutil.copytree(shared_data / "splits/fscil-mini-imagenet", tmp_path / "splits/fscil")
    (tmp_path / "images").mkdir()
    for split in ("train", "val", "test"):
        for line in (shared_data / f"splits/mini-imagenet/{split}.csv").read_text().split()[1:]:
            (tmp_path / "images" / line.partition(",")[0]).touch()
    splits = (
        choose("dataset", "fscil_mini_imagenet", root=tmp_path, holdout=(0, 0)).build().splits()
    )
    sizes = {name: (len(each.classes), *set(each.counts)) for name, each in splits.named().items()}
    assert sizes == {
        "train": (60, 500),
        "seen_test": (60, 100),
        "test": (40, 100),
        "test_shots": (40, 5),
    }
    assert splits.test.classes[0] == "n03544143"
    assert len(np.unique(np.concatenate([each.rows for each in splits.named().values()]))) == 40_200


def test_cub_on_a_stand_in(tmp_path):
    names = [f"{c:03}.bird/{c}_{i}.jpg" for c in range(1, 201) for i in range(8)]
    (tmp_path / "splits/fscil").mkdir(parents=True)
    (tmp_path / "images.txt").write_text("\n".join(f"{n} {name}" for n, name in enumerate(names)))
    flags = (f"{n} {int(n % 8 < 6)}" for n in range(len(names)))
    (tmp_path / "train_test_split.txt").write_text("\n".join(flags))
    for session in range(10):
        own = names[800 + 80 * session :][:80]
        lines = (f"CUB_200_2011/images/{name}" for n, name in enumerate(own) if 0 < n % 8 < 6)
        (tmp_path / f"splits/fscil/session_{session + 2}.txt").write_text("\n".join(lines))
    dataset = choose("dataset", "fscil_cub200", root=tmp_path, val_classes=10).build()
    sizes = {
        n: (len(each.classes), *set(each.counts)) for n, each in dataset.splits().named().items()
    }
    assert sizes["train"] == (90, 4) and sizes["val"] == (10, 6) and sizes["seen_test"] == (90, 2)
    assert sizes["test_shots"] == (100, 5) and sizes["test"] == (100, 2)
    (tmp_path / "splits/fscil/session_2.txt").write_text(names[807])  # a test image
    with pytest.raises(UserError, match="101_7"):
        dataset.splits()


def test_loaded_weights_get_a_warning_that_they_may_know_the_new_classes(photos):
    for weights, warned in (("null", False), (photos / "any.safetensors", True)):
        recipe = load_recipe("teen_fscil_mini", [f"backbone.weights={weights}"])
        caveats = _list_data_caveats(recipe)
        assert any("include 28 of the 40" in each for each in caveats) == warned


def test_a_sweep_of_classifiers_embeds_each_image_once(tiny_recipe, folder, monkeypatch):
    run(tiny_recipe, [*SESSIONS, folder[0]])
    monkeypatch.setattr(Encoder, "_encode_some", lambda *_: pytest.fail("it embedded again"))
    assert run(tiny_recipe, [*SESSIONS, folder[0], "method.shift=0"]).model.calibration.caveat
