"""Each method's loss against its equations, written out with loops."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from fsl_core import Support
from loops import (
    DIM,
    SEEN,
    assert_equal,
    attend,
    cos,
    episode,
    mean,
    nll,
    scrambled,
    softmax,
    tasks,
    unit,
    weighted,
)
from support import build_method


def method_for(name, **options):
    return scrambled(build_method(name, SEEN, dim=DIM, **options))


def prototype_loss(batch, temperature, adapt=lambda prototypes: prototypes):
    losses = []
    for classes, support, queries in tasks(batch):
        centres = adapt([mean(shots) for shots in support])
        for x, y in queries:
            scores = [-(x - centre).square().sum() / temperature for centre in centres]
            losses += [nll(scores, classes.index(y))] if y in classes else []
    return mean(losses)


def joint_losses(method, classes, support, queries, score):
    """Eq. 7, with the joint classifier built by copying weights."""
    made = method.adapt(Support.of(support[None], torch.tensor([classes])))
    weights = list(method.head.weight if made.seen is None else made.seen[0])
    for label, weight in zip(classes, made.weights[0], strict=True):
        weights[label] = weight
    return [nll([score(x, w) for w in weights], y) for x, y in queries]


@pytest.mark.parametrize("name", ["castle", "acastle"])
def test_multi_classifier_learning(name):
    method = method_for(name, classifiers=5, ways=2)
    batch = episode([(4, 1, 2, 0)], seen_queries=3)
    ((classes, support, queries),) = tasks(batch)
    torch.manual_seed(1)
    subsets = torch.rand(5, 4).argsort(1)[:, :2].tolist()
    assert len({frozenset(subset) for subset in subsets}) > 1
    losses = []
    for subset in subsets:
        chosen = [classes[n] for n in subset]
        losses += joint_losses(method, chosen, support[subset], queries, lambda x, w: x @ unit(w))
    torch.manual_seed(1)
    assert_equal(method.loss(batch), mean(losses))


def test_castles_fake_novel_queries_can_have_a_share_of_the_loss():
    method = method_for("castle", classifiers=1, ways=2, novel_share=0.7)
    batch = episode([(4, 1)], seen_queries=9)
    ((classes, support, queries),) = tasks(batch)
    of_seen, of_novel = (
        mean(joint_losses(method, classes, support, group, lambda x, w: x @ unit(w)))
        for group in ([q for q in queries if (q[1] in classes) == novel] for novel in (False, True))
    )
    assert_equal(method.loss(batch), 0.3 * of_seen + 0.7 * of_novel)


def test_dfsl_in_both_stages():
    method, batch = method_for("dfsl"), episode(seen_queries=3)

    def score(x, w):
        return method.scale * cos(x, w)

    pairs = [pair for _, _, queries in tasks(batch) for pair in queries]
    first = mean(nll([score(x, w) for w in method.head.weight], y) for x, y in pairs)
    assert_equal(method.loss(replace(batch, objective="pretrain")), first)
    second = mean(loss for task in tasks(batch) for loss in joint_losses(method, *task, score))
    assert_equal(method.loss(batch), second)


def test_protonet():
    batch = episode(seen_queries=3)
    assert_equal(method_for("protonet", temperature=3).loss(batch), prototype_loss(batch, 3))


def test_protonets_seen_prototypes_are_class_means():
    method, features = method_for("protonet", temperature=1), torch.randn(2 * SEEN, DIM).double()
    method.prepare(lambda per_class: (features, torch.arange(SEEN).repeat(2)))
    x = torch.randn(DIM).double()
    expected = [-(x - mean(features[label::SEEN])).square().sum() for label in range(SEEN)]
    assert_equal(method.score_seen(None, x[None, None])[0, 0], expected)


def test_mc_knn_and_mc_protonet():
    knn, batch = method_for("mc_knn"), episode()
    both = method_for("mc_protonet", temperature=3, few_shot_weight=0.5)
    both.load_state_dict(knn.state_dict())
    pairs = [pair for _, _, queries in tasks(batch) for pair in queries]
    many_shot = mean(nll([x @ w for w in knn.head.weight], y) for x, y in pairs)
    assert_equal(knn.loss(batch), many_shot)
    assert_equal(both.loss(batch), many_shot + 0.5 * prototype_loss(batch, 3))


def test_l2ml():
    method, batch = method_for("l2ml", depth=2, classification_weight=0.3), episode()
    many_shot, errors, losses = method.head.weight, [], []

    def mapped(shots):
        w = unit(mean(shots)) * mean(row.norm() for row in many_shot)
        for block in method.blocks:
            w = w + block(w[None])[0]
        return w

    for classes, support, queries in tasks(batch):
        weights = [mapped(shots) for shots in support]
        errors += [(w - many_shot[y]).square().sum() for w, y in zip(weights, classes, strict=True)]
        losses += [nll([x @ w for w in weights], classes.index(y)) for x, y in queries]
    assert_equal(method.loss(batch), mean(errors) + 0.3 * mean(losses))


def test_matchingnet():
    method, batch, losses = method_for("matchingnet"), episode(), []
    for classes, support, queries in tasks(batch):
        for x, y in queries:
            attention = softmax(method.scale * cos(x, shot) for shots in support for shot in shots)
            first = 2 * classes.index(y)
            losses.append(-sum(attention[first : first + 2]).log())
    assert_equal(method.loss(batch), mean(losses))


def test_relationnet_equals_a_convolution_of_concatenated_maps():
    method = build_method("relationnet", SEEN, dim=DIM, width=5)
    batch, errors = episode(shape=(DIM, 3, 3)), []
    kernel = torch.cat([method.from_class.weight, method.from_query.weight], 1)
    for classes, support, queries in tasks(batch):
        for x, y in queries:
            for label, shots in zip(classes, support, strict=True):
                pair = F.conv2d(torch.cat([mean(shots), x])[None], kernel, padding=1)
                errors.append((method.relation(pair)[0, 0].sigmoid() - (label == y) * 1.0) ** 2)
    assert_equal(method.loss(batch), mean(errors))


def test_relationnet_can_train_by_cross_entropy():
    method = build_method("relationnet", SEEN, dim=DIM, width=5, loss="cross_entropy")
    batch, losses = episode(shape=(DIM, 3, 3)), []
    for classes, support, queries in tasks(batch):
        for x, y in queries:
            scores = method.score(support.mean(1)[None], x[None, None])[0, 0]
            losses.append(nll(list(scores), classes.index(y)))
    assert_equal(method.loss(batch), mean(losses))


def test_feat():
    method, batch, losses = method_for("feat", temperature=3, auxiliary_weight=0.2), episode(), []

    def adapt(vectors):
        return [method.norm(attend(method.attention, vector, vectors)) for vector in vectors]

    for classes, support, queries in tasks(batch):
        members = [[*support[n], *(x for x, y in queries if y == c)] for n, c in enumerate(classes)]
        centres = [mean(adapt(group)) for group in members]
        for n, group in enumerate(members):
            losses += [nll([-(x - c).square().sum() / 3 for c in centres], n) for x in group]
    assert_equal(method.loss(batch), prototype_loss(batch, 3, adapt) + 0.2 * mean(losses))


@pytest.mark.parametrize("solver", ["ridge", "svm"])
def test_metaoptnets_weights_minimise_the_primal_objective(solver):
    method = method_for("metaoptnet", solver=solver, ridge=2, cost=0.5, svm_steps=3000)
    batch, losses = episode([(4, 1, 2)]), []
    ((classes, support, queries),) = tasks(batch)

    def primal(weights):
        total = weights.square().sum() * (2 if solver == "ridge" else 0.5)
        for n, shots in enumerate(support):
            for x in shots:
                if solver == "ridge":
                    total += sum((x @ w - (k == n) * 1.0) ** 2 for k, w in enumerate(weights))
                else:
                    total += 0.5 * max(
                        (k != n) + x @ (w - weights[n]) for k, w in enumerate(weights)
                    )
        return total

    best = method.adapt(batch.support)[0]
    assert all(primal(best + 0.003 * torch.randn_like(best)) > primal(best) for _ in range(200))
    losses = [nll([method.scale * x @ w for w in best], classes.index(y)) for x, y in queries]
    assert_equal(method.loss(batch), mean(losses))


@pytest.mark.parametrize("registration", ["soft", "argmax"])
@pytest.mark.parametrize("squared", [False, True])
def test_gcr_algorithm_1(registration, squared):
    options = {"registration": registration, "squared": squared, "reduction": "sum", "width": 7}
    method, batch, total = method_for("gcr", novel=2, **options), episode([(7, 1, 2)]), 0
    ((classes, support, queries),) = tasks(batch)
    theta, phi, centres = method.registrar.theta, method.registrar.phi, []

    def closeness(a, b):
        return -((a - b).norm() ** (2 if squared else 1))

    enlarged = method.synthesis.enlarge(batch.support).features[0]
    for n, label in enumerate(classes):
        r = mean(enlarged[n] if label >= SEEN else support[n])
        d = [closeness(theta(r[None]), phi(g[None])) for g in method.vectors]
        total += nll(d, label)
        soft = weighted(softmax(d), method.vectors)
        centres.append(soft if registration == "soft" else method.vectors[d.index(max(d))])
    total += sum(nll([closeness(x, xi) for xi in centres], classes.index(y)) for x, y in queries)
    assert_equal(method.loss(batch), total)


def test_gcrs_hallucinator_learns_from_the_episodes_it_enlarges():
    method, batch = method_for("gcr", squared=True), episode()
    for parameter in method.synthesis.parameters():
        parameter.data *= 0.1
    enlarged = replace(batch, support=method.synthesis.enlarge(batch.support))
    assert_equal(method.loss(replace(batch, objective="hallucinator")), prototype_loss(enlarged, 1))


def test_gcr_adds_a_class_by_descending_its_registration_loss():
    method = method_for("gcr", augment=False, width=7, later_steps=2, later_lr=0.3)
    support = episode([(-1, -1)]).support
    theta, phi, new = method.registrar.theta, method.registrar.phi, support.mean()[0]
    for _ in range(2):
        new = new.detach().requires_grad_()
        keys = [phi(g[None]) for g in (*method.vectors, *new)]
        loss = sum(
            mean(nll([-(theta(f[None]) - key).norm() for key in keys], SEEN + n) for f in shots)
            for n, shots in enumerate(support.features[0])
        )
        new = new - 0.3 * torch.autograd.grad(loss, new)[0]
    assert_equal(method.adapt(support).vectors[0], new)
    assert not torch.allclose(new, support.mean()[0], atol=1e-3)


@pytest.mark.parametrize("whiten", [False, True])
def test_centred_cosine(whiten):
    method, batch = method_for("centred_cosine", whiten=whiten, shrinkage=0.25), episode()
    features, labels = torch.randn(5 * SEEN, DIM).double(), torch.arange(SEEN).repeat(5)
    method.float().prepare(lambda per_class: (features.float(), labels))
    method.double()

    def centred(x):
        return unit(unit(x) - mean(map(unit, features)))

    residuals = [
        centred(x) - mean(map(centred, features[i % SEEN :: SEEN])) for i, x in enumerate(features)
    ]
    covariance = mean(torch.outer(r, r) for r in residuals)
    shrunk = 0.75 * covariance + 0.25 * covariance.trace() / DIM * torch.eye(DIM)
    root = torch.linalg.cholesky(shrunk.inverse()) if whiten else torch.eye(DIM).double()

    def final(x):
        return unit(centred(x) @ root)

    expected = [
        [[cos(final(x), mean(map(final, shots))) for shots in support] for x, _ in queries]
        for _, support, queries in tasks(batch)
    ]
    assert_equal(method.score(method.adapt(batch.support), batch.query), expected)


def test_centred_cosine_refines_seen_means_down_a_class_balanced_cross_entropy():
    method, start = method_for("centred_cosine", refine_steps=1), method_for("centred_cosine")
    labels = torch.tensor([*range(SEEN), *range(SEEN), 0, 0, 0])
    features = torch.randn(len(labels), DIM).double()
    for each in (method, start):
        each.prepare(lambda per_class: (features, labels))
    weights = torch.stack([unit(w) for w in start.seen_means]).requires_grad_()
    loss = mean(
        mean(
            nll([20 * cos(x, w) for w in weights], y)
            for x in start.transform(features[labels == y])
        )
        for y in range(SEEN)
    )
    assert_equal(method.seen_means, weights - 0.005 * SEEN * torch.autograd.grad(loss, weights)[0])
