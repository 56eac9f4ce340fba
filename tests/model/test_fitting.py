"""A classifier is a function of its gallery, whichever way the photos came."""

from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import Model, fit
from fsl_core.classifier.fit_features import fit_features
from fsl_core.model import fitting, folds
from fsl_core.model.gallery import Gallery, Role
from shapes import TINY
from support import build_method, class_images

STORED = Path(__file__).parents[1] / "stored/490db7b/models"
SIZES = {"ant": 12, "bee": 9, "cat": 5, "dog": 3, "eel": 1}


def draw(sizes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    centres = torch.randn(len(sizes), 32, generator=torch.Generator().manual_seed(99))
    noise = (torch.randn(count, 32, generator=generator) for count in sizes.values())
    return {name: centre + each for name, centre, each in zip(sizes, centres, noise, strict=True)}


def fit_classes(features):
    gallery = Gallery.of(features)
    return fit_features(gallery.features, gallery.labels)


def assert_same(model, other, queries):
    assert (model.classes, model.forecast) == (other.classes, other.forecast)
    assert model.calibration == other.calibration
    assert all(
        map(torch.equal, model.classifier.answers(queries), other.classifier.answers(queries))
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_additions_corrections_and_removals_gives_the_same_model(seed):
    features, random = draw(SIZES), np.random.default_rng(seed)
    photos = [(name, row[None]) for name, rows in features.items() for row in rows]
    model = fit_classes({"gone": draw({"": 4}, 1)[""], "wrong": features["eel"]})
    for place in random.permutation(len(photos)):
        name, row = photos[place]
        if random.random() < 0.2:
            model = model.add_features({str(random.choice(["ant", "wrong"])): row})
        model = model.add_features({name: row})
    queries = torch.cat(list(draw(SIZES, 2).values()))
    assert_same(model.remove_classes("gone"), fit_classes(features), queries)


def test_growing_through_files_equals_fitting_at_once():
    photos = {name: list(class_images(name, count)) for name, count in SIZES.items()}
    whole = fit(photos, **TINY).model
    fit({"cat": photos["cat"] + photos["ant"][:1], "dog": photos["dog"]}, **TINY).model.save(
        "first"
    )
    Model.load("first").add_classes({"eel": photos["eel"], "bee": photos["bee"]}).save("second")
    grown = Model.load("second").add_classes({"ant": photos["ant"], "dog": photos["dog"][:1]})
    assert grown.classes == whole.classes and grown.added_classes == ("ant", "bee", "eel")
    assert grown.forecast.mean_recall == pytest.approx(whole.forecast.mean_recall)
    queries = torch.from_numpy(whole.embed(class_images("fox", 9)))
    answers = (each.classifier.answers(queries) for each in (grown, whole))
    torch.testing.assert_close(*answers, atol=1e-3, rtol=0)


def test_a_favour_multiplies_the_odds_of_added_classes_and_stays():
    features, queries = draw(SIZES), torch.cat(list(draw(SIZES, 2).values()))
    model = fit_classes({name: features[name] for name in ("bee", "dog", "eel")})
    plain = model.add_features({"ant": features["ant"], "cat": features["cat"]})
    eager = model.add_features({"ant": features["ant"]}, 3).add_features({"cat": features["cat"]})
    logits = eager.classifier(queries) - plain.classifier(queries)
    torch.testing.assert_close(logits.exp(), torch.tensor([3.0, 1, 3, 1, 1]).expand_as(logits))
    assert_same(eager.add_features({}, 1), fit_classes(features), queries)


def test_the_head_learns_from_the_photos_that_the_folds_have_no_room_for(monkeypatch):
    features = draw({"ant": 40, "bee": 30})
    whole = fit_classes(features)
    monkeypatch.setattr(fitting, "sample_rows", lambda labels: folds.sample_rows(labels, 20))
    sampled = fit_classes(features)
    assert sampled.forecast.classes["ant"].tested == 10 and len(sampled.gallery) == 70
    torch.testing.assert_close(
        sampled.method.seen_means, whole.method.seen_means, atol=0.02, rtol=0
    )


def test_a_model_without_its_gallery_takes_classes_as_shots():
    features = draw(SIZES)
    shipped = fit_classes(
        {name: features[name] for name in ("ant", "bee", "cat")}
    ).without_gallery()
    larger = shipped.add_features({"dog": features["dog"]})
    assert larger.method is shipped.method and larger.forecast is None
    fresh = draw(dict.fromkeys(SIZES, 30), 2)
    for place, name in enumerate(larger.classes):
        assert (
            larger.classifier.probabilities(fresh[name]).argmax(1) == place
        ).float().mean() > 0.8


def test_a_runs_shot_moves_to_its_right_class_and_has_no_name(tiny_run):
    images = list(class_images("gnu", 4))
    model = tiny_run.model.add_classes(
        {"gnu": images[:3], "hen": images[3:] + list(class_images("hen", 2))}
    )
    corrected = model.add_classes({"gnu": images[2:]})
    assert {name: len(each) for name, each in corrected.shots.items()} == {"gnu": 4, "hen": 2}
    assert corrected.method is tiny_run.model.method and set(corrected.examples.names) == {""}


def test_a_stored_fit_is_fitted_again_on_all_its_photos_with_no_favour():
    model = Model.load(STORED / "add")
    assert model.calibration.favour == pytest.approx(0.4 / 0.6 * 8 / 4)
    new = {"gnu": model.gallery.features[:3].flip(1)}
    larger = model.add_features(new)
    assert not larger.shots and not larger.examples.in_role(Role.HELD_OUT)
    again = fit_classes(model.gallery.by_class() | new)
    torch.testing.assert_close(larger.method.seen_means, again.method.seen_means, atol=1e-3, rtol=0)
    assert larger.calibration.favour == 1 and larger.favour is None


@pytest.mark.parametrize("width", [5, 40])
def test_the_head_is_its_equations(width):
    features = torch.randn(20, width, generator=torch.Generator().manual_seed(0)).double() + 1
    labels, sizes = torch.tensor([0] * 9 + [1] * 4 + [2]), torch.tensor([6.0, 4, 1]).double()
    method = build_method("whitened_means", seen=3, dim=width)
    method.fit(features[:14], labels, sizes)

    units = torch.nn.functional.normalize(features.sign() * features.abs() ** 0.75)
    means = torch.stack([units[:14][labels == label].mean(0) for label in range(3)])
    scatter = sum(torch.outer(each, each) for each in units[:14] - means[labels])
    precision = (0.4 * scatter / scatter.diag().mean() + 0.6 * torch.eye(width)).inverse()
    weights = sizes / (sizes + 2)
    centre = (weights[:, None] * means).sum(0) / weights.sum()
    scores = method.score_seen(None, features[None, 14:])[0]
    for row, query in enumerate(units[14:] - centre):
        for label, mean in enumerate(means - centre):
            lengths = (query @ precision @ query) * (mean @ precision @ mean)
            distance = 1 - query @ precision @ mean / lengths.sqrt()
            assert scores[row, label] == pytest.approx(-distance / (1 + 0.2 / sizes[label]))
