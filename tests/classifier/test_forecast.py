"""The forecast, on made-up features whose true recall can be measured."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import Model, UserError, assess, fit, old_accuracy, run
from fsl_core.classifier.additions import forecast_additions
from fsl_core.classifier.fit_features import fit_features
from fsl_core.model.bursts import find_scenes
from fsl_core.model.changes import change_classes
from fsl_core.model.folds import Grouped, deal_folds
from fsl_core.model.forecast import wilson
from fsl_core.model.gallery import Gallery, Role
from shapes import FLAGS, TINY, write_shapes
from support import write_classes

CLASSES = 30
NAMES = [f"{label:02}" for label in range(CLASSES)]


def photos(seed, bursts, length=1, jitter=0.7):
    """Features [C,n,64]. Each burst is a point of its class's cloud, with noise for each photo."""
    centres = torch.randn(CLASSES, 1, 1, 64, generator=torch.Generator().manual_seed(0))
    generator = torch.Generator().manual_seed(seed)
    scenes, noise = (torch.randn(CLASSES, bursts, n, 64, generator=generator) for n in (1, length))
    return (centres + 1.7 * scenes + jitter * noise).flatten(1, 2)


def fit_classes(features, groups=None):
    labels = [name for name, each in zip(NAMES, features, strict=False) for _ in each]
    return fit_features(torch.cat(list(features)), labels, groups)


def measure(model, jitter=0.7):
    """Each class's true recall, and the mean confidence, in percent."""
    fresh = photos(9, 200, jitter=jitter)[[int(name) for name in model.classes]]
    confidence, answers = model.classifier.probabilities(fresh.flatten(0, 1)).max(1)
    right = answers.view(len(fresh), -1) == torch.arange(len(fresh))[:, None]
    return 100 * right.float().mean(1).numpy(), 100 * float(confidence.mean())


@pytest.mark.parametrize(("bursts", "length"), [(24, 1), (12, 2), (6, 4)])
def test_the_forecast_and_the_probabilities_hold_on_new_photos(bursts, length):
    model = fit_classes(photos(1, bursts, length))
    (recalls, confidence), forecast = measure(model), model.forecast
    assert 60 < recalls.mean() < 97
    assert forecast.mean_recall == pytest.approx(recalls.mean(), abs=5)
    assert forecast.range[0] <= recalls.mean() <= forecast.range[1]
    assert confidence == pytest.approx(recalls.mean(), abs=10)


def test_small_classes_count_as_much_as_large_ones_and_widen_the_range():
    features = photos(1, 60)
    model = fit_classes([*features[:10], *features[10:20, :2], *features[20:, :1]])
    (recalls, _), forecast = measure(model), model.forecast
    assert recalls[:10].mean() > recalls.mean() + 15
    assert forecast.range[0] <= recalls.mean() <= forecast.range[1] < recalls[:10].mean()
    assert [forecast.classes[name].tested for name in ("00", "10", "20")] == [60, 2, 0]
    even = fit_classes(features[:, :21]).forecast
    assert np.ptp(forecast.range) > 3 * np.ptp(even.range)


def test_named_groups_are_kept_together_where_no_burst_can_be_seen():
    features = photos(1, 5, 6, jitter=3)
    groups = [str(row // 6) for row in range(CLASSES * 30)]
    loose, grouped = fit_classes(features), fit_classes(features, groups)
    truth = measure(grouped, jitter=3)[0].mean()
    assert grouped.forecast.mean_recall == pytest.approx(truth, abs=6)
    assert loose.forecast.mean_recall > truth + 20


def test_no_fold_divides_a_group_even_across_classes():
    labels, days = np.arange(60) // 20, np.arange(60) % 4
    masks = deal_folds(Grouped(torch.zeros(60, 1), labels, days), 10)
    assert [set(days[mask]) for mask in masks] == [{0}, {1}, {2}, {3}]
    assert np.sum(masks, 0).tolist() == [1] * 60


def test_a_burst_counts_for_little_in_its_class_size():
    features = [*photos(1, 8)[:5], photos(1, 1, 8, jitter=0.1)[5]]
    model = fit_classes(features)
    assert model.method.seen_sizes.tolist() == pytest.approx([8] * 5 + [8 / (1 + 0.7 * 7)])


def test_a_class_that_is_tight_as_a_whole_is_no_burst():
    model = fit_classes([*photos(1, 8)[:5], photos(1, 1, 8, jitter=1)[5]])
    assert model.method.seen_sizes[5] > 6  # one burst would be worth 1.4
    assert model.forecast.classes["05"].tested == 8


@pytest.mark.parametrize("is_named", [False, True])
def test_a_class_that_varies_little_is_not_called_seldom_recognised_on_a_guess(is_named):
    features = photos(1, 12)[:6]
    features[5] = features[5, 0] + features[5].roll(1, 1) / 20
    features[5, -1] = features[0].mean(0)
    groups = [*map(str, range(60)), *["burst"] * 11, "odd"] if is_named else None
    forecast = fit_classes(features, groups).forecast
    assert forecast.classes["05"].recall < 50
    assert forecast.seldom == ["05"] * is_named


def test_exposures_are_told_by_their_edges_unless_all_photos_share_them():
    labels, scenes = np.arange(48) // 12, np.arange(48) // 3
    gallery = Gallery.of_rows(photos(1, 12)[:4].flatten(0, 1), map(str, labels))
    noise = torch.randn(3, 48, 144, generator=torch.Generator().manual_seed(0))

    def count_scenes(looks):
        looks = torch.nn.functional.normalize(looks + 0.5 * noise[0])
        return len(set(find_scenes(replace(gallery, signatures=looks), labels)))

    assert count_scenes(noise[1, scenes]) == 16
    assert count_scenes(noise[1, labels]) == count_scenes(noise[1, 0]) == 48


def test_one_group_a_class_gives_no_range_and_one_photo_no_forecast():
    features = photos(1, 4)[:3]
    forecast = fit_classes(features, list("aaaabbbbcccc")).forecast
    assert forecast.range == (0, 100) and "means nothing" in forecast.caveat
    model = fit_classes(features[:, :1])
    assert model.forecast.mean_recall is None
    assert model.classifier.probabilities(features[:, 0]).argmax(1).tolist() == [0, 1, 2]


def test_what_the_old_classes_lose_is_forecast_with_the_favour_in_force():
    features = photos(1, 20)
    model = fit_classes(features[:20])
    larger = model.add_features(dict(zip(NAMES[20:], features[20:, :3], strict=True)), favour=50)
    before, after = (measure(each)[0][:20].mean() for each in (model, larger))
    told = old_accuracy(model, larger)
    assert before - after > 10
    assert told.before == pytest.approx(before, abs=4)
    assert told.before - told.after == pytest.approx(before - after, abs=4)


def test_the_forecast_of_additions_comes_true():
    features = photos(1, 20)
    for told in forecast_additions(fit_classes(features)):
        recalls = [
            measure(fit_classes([*rolled[:24], *rolled[24:, : told.shots]]))[0]
            for rolled in (photos(seed, 20) for seed in range(2, 8))
        ]
        assert told.ways == 6
        assert told.old == pytest.approx(np.mean(recalls, 0)[:24].mean(), abs=5)
        assert told.new == pytest.approx(np.mean(recalls, 0)[24:].mean(), abs=10)
    assert told.shots == 5


def test_validation_photos_give_the_forecast_and_the_calibration_of_later_models_too():
    harder = photos(2, 20, jitter=2.5)
    val = Gallery.of(dict(zip(NAMES, harder, strict=True))).with_role(Role.HELD_OUT)
    model = change_classes(fit_classes(photos(1, 20)), val).remove_classes(NAMES[-1])
    confidence, answers = model.classifier.probabilities(harder[:-1].flatten(0, 1)).max(1)
    recall = 100 * np.mean(answers.numpy() == np.arange(CLASSES - 1).repeat(20))
    assert model.forecast.mean_recall == pytest.approx(recall)
    assert model.forecast.basis == "580 validation photos"
    assert 100 * float(confidence.mean()) == pytest.approx(recall, abs=5)


@pytest.mark.warns("near duplicates: 3 images")
def test_fit_prints_one_json_object(fsl):
    write_shapes("in", 6)
    write_shapes("later", 2, start=50)
    found = json.loads(fsl("fit", "in", "--val", "later", "--json", "--out", "m", *FLAGS).out)
    assert found["accuracy_range"][0] <= found["accuracy"] <= found["accuracy_range"][1]
    assert found["accuracy"] == Model.load("m").forecast.mean_recall
    assert "validation photos" in found["basis"] and found["by_class"]["ring"]["images"] == 6
    assert [each["shots"] for each in found["forecasts"]][:2] == [1, 3]


def write_manifest(name, rows, header="path,label,group"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return name


def list_rows(numbers, group, classes="abc"):
    return [(f"in/{c}/{n:03}.png", c, group(c, n)) for c in classes for n in numbers]


def test_every_command_names_a_class_that_is_never_recognised(fsl):
    write_classes(Path("in"), dict.fromkeys("abc", 30))
    # A little of every class is no class.
    mixed = [(path, "mixed") for path, _, _ in list_rows(range(28, 30), lambda *_: "")]
    known = [row[:2] for row in list_rows(range(20), lambda *_: "")]
    tested = [(path, "mixed") for path, _, _ in list_rows(range(20, 24), lambda *_: "")]
    for name, rows in {
        "all": known + mixed,
        "known": known,
        "mixed": mixed,
        "test": tested,
    }.items():
        write_manifest(f"{name}.csv", rows, "path,label")
    assert "Seldom" not in fsl("fit", "known.csv", "--out", "known", *FLAGS).out
    for command in (
        ["fit", "all.csv", "--out", "all", *FLAGS],
        ["add", "known", "mixed.csv", "--out", "larger"],
        ["test", "all", "test.csv"],
    ):
        assert "Seldom or never recognised: mixed (" in fsl(*command).out


def test_a_manifests_groups_stay_on_one_side_of_validation_and_test():
    write_classes(Path("in"), dict.fromkeys("abc", 12))
    train, later = (
        write_manifest(name, list_rows(numbers, lambda c, n: f"patient {c}{n // 3}"))
        for name, numbers in {"train.csv": range(7), "later.csv": range(7, 12)}.items()
    )
    found = fit(train, val=later, **TINY)
    assert found.basis == "9 validation photos"
    found.model.save("model")
    assert not any(b"patient" in file.read_bytes() for file in Path("model").iterdir())
    tested = assess(Model.load("model"), later)
    assert (tested.images, tested.copies) == (9, 6)
    assert tested.accuracy_interval == wilson(tested.accuracy, 3)
    with pytest.raises(UserError, match="of the same group"):
        assess(
            found.model, write_manifest("same.csv", list_rows([7], lambda c, _: f"patient {c}2"))
        )


@pytest.mark.parametrize(
    ("header", "classes"),
    [("path,group", "xy"), ("path,kind,Group", "abc"), ("path,label,group", "abc")],
)
def test_a_group_column_is_the_labels_only_if_there_is_no_other(header, classes):
    write_classes(Path("in"), dict.fromkeys("abc", 4))
    rows = list_rows(range(4), lambda _, n: "xy"[n % 2])
    rows = [row[::2] for row in rows] if classes == "xy" else rows
    gallery = fit(write_manifest("all.csv", rows, header), **TINY).model.gallery
    assert set(gallery.labels) == set(classes)
    assert len(gallery.groups.unique()) == (1 if classes == "xy" else 2)


def test_wilsons_interval():
    assert wilson(80, 100) == pytest.approx((71.1, 86.7), abs=0.05)


def test_a_run_holds_a_group_out_whole(tiny_recipe):
    names = [f"class{label}" for label in range(16)]
    write_classes(Path("in"), dict.fromkeys(names, 12))
    write_manifest("all.csv", list_rows(range(12), lambda c, n: f"{c} {n % 6}", names))
    settings = ["dataset.root=all.csv", "stages.meta.sampler.ways=3", "evaluate.ways=2"]
    data = run(tiny_recipe, settings, out="run", smoke=True).data.splits.named()
    train, val, test = (
        {data[name].source.group(row) for row in data[name].rows}
        for name in ("train", "seen_val", "seen_test")
    )
    assert val and test and not (train & val or train & test or val & test)


def test_a_class_that_has_one_of_the_days_is_left_untested():
    features = photos(1, 12)[:3]
    model = fit_classes(features, [*"abc" * 8, *"a" * 12])
    assert [each.tested for each in model.forecast.classes.values()] == [12, 12, 0]
    assert model.forecast.mean_recall > 80 and model.calibration.seen < 1e4
