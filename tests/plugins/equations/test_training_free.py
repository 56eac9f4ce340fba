"""The methods that need no training, each against its equations for one task, written plainly."""

import pytest
import torch
from torch.nn import functional as F

from fsl_core import Support, ops
from fsl_plugins.methods.pt_map import sinkhorn
from support import build_method

SEEN, WIDTH, WAYS, SHOTS, QUERIES = 6, 8, 3, 2, 9


@pytest.fixture
def seen():
    labels = torch.arange(SEEN).repeat_interleave(12)
    return (torch.rand(SEEN, WIDTH)[labels] + 0.3 * torch.rand(len(labels), WIDTH)).double(), labels


@pytest.fixture
def task():
    centres = torch.rand(WAYS, 1, WIDTH).double()
    shots, query = (centres + 0.4 * torch.rand(WAYS, n, WIDTH) for n in (SHOTS, QUERIES // WAYS))
    return shots, query.flatten(0, 1)


def prepared(name, seen, **options):
    method = build_method(name, SEEN, dim=WIDTH, **options).requires_grad_(False)
    method.prepare(lambda _: seen)
    return method.double()


def scores(method, shots, query, kind="score"):
    with torch.no_grad():
        return getattr(method, kind)(method.adapt(Support.of(shots[None])), query[None])[0]


def centred(method, task):
    return [method.transform(part) for part in task]


@pytest.mark.parametrize("name", ["tim", "alpha_tim", "finetune"])
def test_descent_is_adam_on_the_published_loss(seen, task, name):
    plain = {} if name == "finetune" else {"task_centring": False}
    method = prepared(name, seen, steps=7, lr=0.1, **plain)
    (shots, query), options = centred(method, task), method.options
    weights = shots.mean(1).requires_grad_()
    optimizer = torch.optim.Adam([weights], 0.1 / WIDTH**0.5)

    def entropy(p):
        if name == "alpha_tim":
            return (1 - p.pow(options.alpha).sum(-1)) / (options.alpha - 1)
        return torch.special.entr(p).sum(-1)

    for _ in range(7):
        labels = torch.arange(WAYS).repeat_interleave(SHOTS)
        loss = F.cross_entropy(options.scale * ops.cosine(shots.flatten(0, 1), weights), labels)
        if name != "finetune":
            p = (options.scale * ops.cosine(query, weights)).softmax(1)
            loss = options.shot_weight * loss - entropy(p.mean(0))
            loss = loss + options.conditional_weight * entropy(p).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    expected = options.scale * ops.cosine(query, weights.detach())
    torch.testing.assert_close(scores(method, *task), expected, atol=1e-5, rtol=0)


def test_sinkhorn_gives_each_class_an_equal_share():
    logits = 3 * torch.randn(2, WAYS, QUERIES) + torch.tensor([5.0, 0, -5])[:, None]
    plan, _ = sinkhorn(logits, torch.ones(2, WAYS, 1), 300)
    assert plan.sum(1) == pytest.approx(1, abs=1e-4) and plan.sum(2) == pytest.approx(3, abs=1e-2)


def test_pt_map_moves_centres_toward_their_weighted_means(seen, task):
    method = prepared("pt_map", seen, steps=3, sinkhorn_steps=500, sharpness=2, task_centring=False)
    shots, query = centred(method, task)
    centres = shots.mean(1)
    for _ in range(4):
        plan = torch.exp(-2 * torch.cdist(query, centres) ** 2)
        for _ in range(500):
            plan = plan / plan.sum(0)
            plan = plan / plan.sum(1, keepdim=True)
        means = (shots.sum(1) + plan.T @ query) / (SHOTS + plan.sum(0))[:, None]
        centres = centres + method.options.lr * (means - centres)
    torch.testing.assert_close(scores(method, *task).exp(), plan, atol=1e-6, rtol=0)


def rectified(shots, query, scale):
    means, shifted = shots.mean(1), query + shots.mean((0, 1)) - query.mean(0)
    winners, prototypes = ops.cosine(shifted, means).argmax(1), []
    for place, mean in enumerate(means):
        members = torch.cat([shots[place], shifted[winners == place]])
        prototypes.append((scale * ops.cosine(members, mean[None])[:, 0]).softmax(0) @ members)
    return torch.stack(prototypes)


def test_bd_cspn_rectifies_prototypes(seen, task):
    method = prepared("bd_cspn", seen, scale=4, task_centring=False)
    shots, query = centred(method, task)
    expected = ops.cosine(query, rectified(shots, query, 4))
    torch.testing.assert_close(scores(method, *task), expected)


def test_laplacian_shot_listens_to_neighbours(seen, task):
    options = {"neighbours": 2, "weight": 0.7, "steps": 3, "scale": 1, "task_centring": False}
    method = prepared("laplacian_shot", seen, **options)
    shots, query = centred(method, task)
    distances = torch.cdist(query, rectified(shots, query, 1)) ** 2
    joined = F.one_hot(torch.cdist(query, query).argsort(1)[:, 1:3], QUERIES).sum(1).double()
    answers = (-distances).softmax(1)
    for _ in range(3):
        answers = (-distances + 0.7 * joined @ answers).softmax(1)
    torch.testing.assert_close(scores(method, *task).softmax(1), answers)


def test_oslo_weighs_queries_by_their_inlier_score(seen, task):
    method = prepared("oslo", seen, steps=2, inlier_temperature=0.05, temperature=0.1)
    shots, query = centred(method, task)
    centre = torch.cat([shots.flatten(0, 1), query]).mean(0)
    shots, query = ops.unit(shots - centre), ops.unit(query - centre)
    means, z = shots.mean(1), torch.full((QUERIES, WAYS), 1 / WAYS)
    for _ in range(2):
        cosines = ops.cosine(query, means)
        inlier = torch.sigmoid((z * cosines).sum(1, keepdim=True) / 0.05)
        z = (inlier * cosines / 0.1).softmax(1)
        means = shots.sum(1) + (inlier * z).T @ query
    torch.testing.assert_close(scores(method, *task), ops.cosine(query, means) / 0.1)
    torch.testing.assert_close(scores(method, *task, "score_unknown").sigmoid(), 1 - inlier[:, 0])


def test_frn_scores_by_the_error_of_ridge_regression():
    method = build_method("frn", dim=WIDTH).requires_grad_(False)
    method.log_ridge.fill_(0.3), method.log_gain.fill_(-0.2)
    shots, query = torch.randn(WAYS, SHOTS, 4, WIDTH).double(), torch.randn(5, 4, WIDTH).double()
    ridge = SHOTS * 4 / WIDTH * method.log_ridge.exp() * torch.eye(WIDTH)
    for pool, found in zip(shots.flatten(1, 2), scores(method, shots, query).T, strict=True):
        rebuilt = method.log_gain.exp() * query @ (pool.T @ pool + ridge).inverse() @ pool.T @ pool
        expected = -(rebuilt - query).square().sum(2).mean(1)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def borrowed(means, base, shift):
    weights = (16 * ops.cosine(means, base)).softmax(1)
    return (1 - shift) * ops.unit(means) + shift * ops.unit(weights @ ops.unit(base)), weights


def test_teen_moves_new_means_toward_similar_base_ones(seen, task):
    (shots, query), base = task, ops.class_means(*seen, SEEN)
    centres = torch.cat([base, borrowed(shots.mean(1), base, 0.4)[0]])
    found = scores(prepared("teen", seen, shift=0.4), *task, "score_all")
    torch.testing.assert_close(found, ops.cosine(query, centres))


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("seen_images", [None, 12])
def test_fecam_inverts_each_shrunk_correlation_matrix(seen, task, calibrated, seen_images):
    options = {"shrinkage": 2, "off_diagonal": 0.5, "shift": 0.3, "seen_images": seen_images}
    method = prepared("fecam", seen, calibrated=calibrated, power=0.5, **options)
    shots, query = (part.sqrt() for part in task)
    groups = [*seen[0].sqrt().split(12), *shots]
    means = torch.stack([each.mean(0) for each in groups])
    covariances = torch.stack([each.T.cov() for each in groups])
    if calibrated:
        means[SEEN:], weights = borrowed(means[SEEN:], means[:SEEN], 0.3)
        covariances[SEEN:] += torch.einsum("ns,sij->nij", weights, covariances[:SEEN])
    eye, expected = torch.eye(WIDTH).double(), []
    for mean, covariance in zip(means, covariances, strict=True):
        shared = covariance[eye == 0].mean().clamp(min=0)
        shrunk = covariance + 2 * covariance.diag().mean() * eye + shared * (1 - eye)
        correlation = shrunk / shrunk.diag().sqrt().outer(shrunk.diag().sqrt())
        offsets = ops.unit(query) - ops.unit(mean)
        expected.append(-(offsets @ correlation.inverse() * offsets).sum(1))
    found = scores(method, *task, "score_all")
    torch.testing.assert_close(found, torch.stack(expected, 1), atol=0, rtol=1e-3)


def test_ranpac_is_ridge_regression_on_all_images_so_far(seen, task):
    method, (shots, query) = prepared("ranpac", seen, width=40), task
    base, new, asked = (
        (x @ method.projection).relu() for x in (seen[0], shots.flatten(0, 1), query)
    )
    ridge = (method.inverse.inverse() - base.T @ base).diag().mean()
    rows = torch.cat([base, new])
    labels = F.one_hot(torch.cat([seen[1], SEEN + torch.arange(WAYS).repeat_interleave(SHOTS)]))
    weights = torch.linalg.solve(rows.T @ rows + ridge * torch.eye(40), rows.T @ labels.double())
    assert ridge > 0
    torch.testing.assert_close(scores(method, *task, "score_all"), asked @ weights)


def test_calibrated_ranpac_samples_the_borrowed_gaussian(seen, task):
    method = prepared("ranpac", seen, width=20, calibrated=True, samples=20_000, shift=0.3)
    shots, base = task[0], ops.class_means(*seen, SEEN)
    direction, weights = borrowed(shots.mean(1), base, 0.3)
    covariances = torch.stack([each.T.cov() for each in seen[0].split(12)])
    for place, drawn in enumerate(method._sampled(Support.of(shots[None])).features[0]):
        expected = 0.5 * (shots[place].T.cov() + torch.einsum("s,sij", weights[place], covariances))
        assert (drawn.T.cov() - expected).norm() < 0.05 * expected.norm()
        assert ops.cosine(drawn.mean(0)[None], direction)[0, place] > 0.9999
