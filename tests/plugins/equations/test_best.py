"""The pieces of our best method, against their definitions."""

import numpy as np
import pytest
import scipy.linalg
import torch
from torch.nn import functional as F

from fsl_core import Batch, ClassCounts, Support, UserError, check, load_recipe
from fsl_plugins.methods.common.moments import moments, square_root

SMALL = ["backbone={name: conv4, width: 8, pools: 2}", "preprocess.size=16"]


def build(method):
    torch.manual_seed(0)
    recipe = load_recipe("quickstart", [*SMALL, f"method={method}"])
    images = torch.randn(6, recipe.preprocess.channels, 16, 16)
    return recipe.architecture.build(ClassCounts(3)).eval(), images


def test_a_feature_is_the_mean_of_its_views_at_unit_length():
    method, images = build("{name: whitened_views, zooms: [1, 1.5]}")
    larger = F.interpolate(images, 24, mode="bilinear")
    views = [images, images.flip(3), larger, larger.flip(3)]
    expected = sum(F.normalize(method.backbone(view), dim=1) for view in views) / 4
    torch.testing.assert_close(method.encode(images), expected)


def test_only_flip_makes_a_mirror_image_the_same():
    for flip in (True, False):
        method, images = build(f"{{name: whitened_views, flip: {flip}}}")
        assert torch.allclose(method.encode(images), method.encode(images.flip(3))) == flip


def test_centring_subtracts_that_part_of_the_mean():
    method, _ = build("{name: centred_cosine, centring: 0.25}")
    features = torch.rand(6, method.backbone.dim)
    method.prepare(lambda _: (features, torch.arange(6) % 3))
    unit = F.normalize(features, dim=1)
    torch.testing.assert_close(method.transform(features), F.normalize(unit - unit.mean(0) / 4))


def test_pretraining_is_cross_entropy_on_scaled_cosines():
    method, images = build("{name: cosine_pretraining, scale: 7}")
    features, labels = method.encode(images), torch.arange(6) % 3
    cosines = F.cosine_similarity(features[:, None], method.classifier.weight, dim=2)
    batch = Batch("pretrain", Support.of(torch.empty(1, 0, 0, 0)), features[None], labels[None])
    torch.testing.assert_close(method.loss(batch), F.cross_entropy(7 * cosines, labels))


def test_a_zoom_that_the_backbone_cannot_take_is_refused():
    with pytest.raises(UserError, match="zooms: conv4"):
        check("quickstart", ["method={name: whitened_views, zooms: [1, 0.1]}"])


def test_newtons_steps_approach_the_square_root_of_the_scaled_covariance():
    maps = torch.randn(2, 4, 3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    covariances = torch.stack([each.flatten(1).cov() for each in maps])
    expected = np.stack([scipy.linalg.sqrtm(each / each.trace()) for each in covariances])
    assert square_root(covariances, steps=12).numpy() == pytest.approx(expected)
    mean, triangle = moments(maps)
    rows, columns = np.triu_indices(4)
    assert mean.numpy() == pytest.approx(maps.mean((2, 3)).numpy(), abs=1e-6)
    assert triangle.numpy() == pytest.approx(expected[:, rows, columns], abs=0.08)


def test_covariance_joins_the_mean_at_that_length():
    method, images = build("{name: whitened_views, covariance: 2, flip: false}")
    mean, covariance = method.encode(images).split([8, 36], 1)
    expected = F.normalize(method.backbone.feature_map(images).mean((2, 3)))
    torch.testing.assert_close(mean * 5**0.5, expected)
    torch.testing.assert_close(covariance.norm(dim=1), torch.full([6], 2 / 5**0.5))


def test_moments_are_told_apart_where_the_backbone_flattens_its_map():
    method, _ = build("moment_pretraining")
    assert method.backbone.dim == 8 * 4 * 4
    assert method.classifier.weight.shape == (3, 8)
    assert method.covariance_classifier.weight.shape == (3, 36)


def test_the_upside_down_feature_stands_beside_the_upright_one():
    plain, images = build("whitened_views")
    method, _ = build("{name: whitened_views, upside_down: true}")
    expected = torch.cat([plain.encode(images), plain.encode(images.rot90(2, (2, 3)))], 1)
    torch.testing.assert_close(method.encode(images), expected)
    assert method.width == 2 * plain.width


def test_a_turned_image_trains_a_class_of_its_own():
    method, images = build("{name: moment_pretraining, upside_down: true, scale: 7}")
    assert not method.encode(images)[:, -1].any()
    method.training = True  # alone, so that batch norm treats each image apart
    features, labels = method.encode(images), torch.arange(6) % 3
    maps = [method.backbone.feature_map(each) for each in (images, images.rot90(2, (2, 3)))]
    is_turned = features[:, -1].long()
    assert set(is_turned.tolist()) == {0, 1}
    means = torch.stack(maps).mean((3, 4))[is_turned, torch.arange(6)]
    cosines = F.cosine_similarity(means[:, None], method.classifier.weight, dim=2)
    batch = Batch("pretrain", Support.of(torch.empty(1, 0, 0, 0)), features[None], labels[None])
    expected = F.cross_entropy(7 * cosines, labels + 3 * is_turned)
    torch.testing.assert_close(method.loss(batch)["mean"], expected)


@pytest.mark.parametrize(("labels", "pairs"), [([0, 0, 1], [(0, 2), (1, 2)]), ([1, 1, 1], [])])
def test_attraction_rewards_the_mean_cosine_between_classes(labels, pairs):
    method, images = build("{name: moment_pretraining, attraction: 3}")
    features, no_shots = method.encode(images[:3]), Support.of(torch.empty(1, 0, 0, 0))
    cosines = [F.cosine_similarity(features[i, :8], features[j, :8], 0).item() for i, j in pairs]
    losses = method.loss(Batch("pretrain", no_shots, features[None], torch.tensor([labels])))
    assert losses["attraction"].item() == pytest.approx(-3 * sum(cosines) / 2)


def test_images_are_not_turned_for_a_backbone_that_is_partly_frozen():
    method, images = build("{name: moment_pretraining, upside_down: true}")
    method.backbone.list_blocks()[0].requires_grad_(False)
    with pytest.raises(UserError, match="needs the whole backbone to train"):
        method.train().encode(images)


def test_covariance_is_refused_where_a_map_has_one_place():
    with pytest.raises(UserError, match=r"conv4's is \[64, 1, 1\]"):
        check("quickstart", ["method={name: whitened_views, covariance: 1}"])


def test_boost_multiplies_only_the_new_classes_scores():
    scores = []
    for boost in (1, 1.5):
        method, images = build(f"{{name: whitened_views, boost: {boost}}}")
        features = method.encode(images).detach()
        method.prepare(lambda _, features=features: (features, torch.arange(6) % 3))
        state = method.adapt(Support.of(features[None, :2, None]))
        scores.append(method.score_all(state, features[None]))
    torch.testing.assert_close(scores[1], scores[0] * torch.tensor([1, 1, 1, 1.5, 1.5]))
