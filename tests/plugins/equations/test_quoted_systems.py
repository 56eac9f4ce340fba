"""The defining step of each system that the papers only quote, against another calculation."""

import itertools
import math

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch.nn import functional as F

from fsl_core import Batch, Support, ops
from fsl_plugins.methods.map_dlm import augmented_ranking
from fsl_plugins.methods.mmn import written
from support import build_method, choose

same = torch.testing.assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def test_leo_descends_the_codes_and_then_the_weights():
    method = build_method("leo", latent=3, latent_steps=2, weight_steps=1).requires_grad_(False)
    method.latent_lr.uniform_(0.1, 1), method.weight_lr.uniform_(0.1, 1)
    shots = random(1, 3, 2, 4)
    x, y = 4 * ops.unit(shots.view(6, 4)), torch.eye(3).repeat_interleave(2, 0)
    codes, decoder = method.encoder(x), method.decoder.weight[:4]
    pairs = [[method.relation(torch.cat([a, b])) for b in codes] for a in codes]
    z = torch.stack([sum(row) / 6 for row in pairs]).view(3, 2, 6).mean(1)[:, :3]

    def slope(weights):
        return ((x @ weights.T).softmax(1) - y).T @ x / 2

    for _ in range(2):
        z = z - method.latent_lr * (slope(z @ decoder.T) @ decoder)
    expected = z @ decoder.T - method.weight_lr * slope(z @ decoder.T)
    same(method.adapt(Support.of(shots)).weights[0], expected)


@pytest.mark.parametrize("scale", [1, 2])
def test_meta_lstm_with_fixed_gates_is_gradient_descent(scale):
    gates = {"forget_bias": 50, "input_bias": 0}
    method = build_method("meta_lstm", inner_steps=3, scale=scale, statistics="running", **gates)
    method.gates.weight.data.zero_()
    shots, query = random(2, 3, 2, 3, 16, 16), random(2, 4, 3, 16, 16)
    found = method.score(method.adapt(Support.of(shots)), query)
    start = {name: each.clone() for name, each in method.backbone.state_dict().items()}
    for task in range(2):
        method.backbone.load_state_dict(start)
        head = torch.nn.Linear(4, 3).double()
        head.weight.data.zero_(), head.bias.data.zero_()
        head.register_forward_pre_hook(lambda _, inputs: scale * inputs[0])
        network = torch.nn.Sequential(method.backbone, head)
        optimizer = torch.optim.SGD(network.parameters(), lr=0.5)
        for _ in range(3):
            optimizer.zero_grad()
            F.cross_entropy(network(shots[task].flatten(0, 1)), torch.arange(6) // 2).backward()
            optimizer.step()
        same(found[task], network(query[task]))


@pytest.mark.parametrize("name", ["maml", "meta_lstm"])
def test_batch_norm_takes_the_shots_statistics_and_applies_them_to_the_queries(name):
    options = {"inner_lr": 0.5} if name == "maml" else {"forget_bias": 50, "input_bias": 0}
    method = build_method(name, inner_steps=3, **options)
    if name == "meta_lstm":
        method.gates.weight.data.zero_()
    shots, query = random(6, 3, 16, 16), random(4, 3, 16, 16)
    found = method.score(method.adapt(Support.of(shots.view(1, 3, 2, 3, 16, 16))), query[None])
    head = torch.nn.Linear(4, 3).double()
    head.weight.data.zero_(), head.bias.data.zero_()
    network = torch.nn.Sequential(method.backbone, head).train()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.5)
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(network(shots), torch.arange(6) // 2).backward()
        optimizer.step()

    def keep(norm, inputs, _):
        norm.running_var, norm.running_mean = torch.var_mean(inputs[0].detach(), (0, 2, 3), False)

    hooks = [block[1].register_forward_hook(keep) for block in method.backbone.net.blocks]
    network(shots)
    for hook in hooks:
        hook.remove()
    same(found[0], network.eval()(query))


@pytest.mark.parametrize(("masked", "answer"), [(True, 1), (False, 2)])
def test_apl_is_tested_among_the_classes_that_it_recalled(masked, answer):
    method = build_method("apl", width=8, depth=1, neighbours=2, mask_unrecalled=masked)
    method.answer.bias.data[2] = 9  # it has learnt to answer "none of these"
    keys = torch.tensor([1.0, 0, 9]).double()[None, :, None, None].expand(1, 3, 1, 4)
    memory, query = method.adapt(Support.of(keys)), torch.zeros(1, 1, 4).double()
    assert method.score(memory, query).argmax() == answer
    assert method.train().score(memory, query).argmax() == 2


def test_apl_writes_only_what_surprised_it():
    method = build_method("apl", width=8, depth=1, arrivals=1)
    method.answer.bias.data[0] = 9  # it trusts its nearest memory
    targets = torch.tensor([[0, 0, 1, 1, 0, 2, 2, 1]])
    keys = 5 * torch.eye(4).double()[targets] + 0.1 * random(1, 8, 4)
    scores, memory = method.stream(method.adapt(Support.of(random(1, 3, 0, 4))), keys, targets)
    kept = memory.labels[0].any(1)
    same(memory.keys[0, kept], keys[0, [0, 2, 5]])
    assert memory.labels[0, kept].argmax(1).tolist() == [0, 1, 2]
    same(scores[0, 0].softmax(0), torch.full([3], 1 / 3).double())
    assert (scores.argmax(2) == targets)[0, [1, 3, 4, 6, 7]].all()


def best_ranking(positives, negatives, epsilon):
    """The largest F(y) + ε(1 − AP), and its y, over every order of all the images."""
    count, found = len(positives), []
    for order in itertools.permutations(range(count + len(negatives))):
        places = torch.tensor(order)
        y = (places[None, count:] - places[:count, None]).sign()
        precisions = torch.arange(1, count + 1) / (places[:count].sort().values + 1)
        value = (y * (positives[:, None] - negatives)).mean() + epsilon * (1 - precisions.mean())
        found.append((float(value), y))
    return max(found, key=lambda each: each[0])[1]


@pytest.mark.parametrize(("positives", "negatives"), [(1, 3), (2, 3), (3, 2)])
@pytest.mark.parametrize("epsilon", [0.3, 1, 3])
def test_map_dlms_dynamic_programme_is_brute_force(positives, negatives, epsilon):
    for _ in range(6):
        p, n = (0.3 * random(size).sort(descending=True).values for size in (positives, negatives))
        gaps = F.pad((p[:, None] - n) / (positives * negatives), (0, 2, 0, 1))
        found = augmented_ranking(gaps, gaps != 0, epsilon)[:positives, :negatives]
        assert found.equal(best_ranking(p, n, epsilon))


def test_map_dlms_loss_is_the_gap_between_two_rankings():
    method, features, labels = build_method("map_dlm"), random(6, 4), torch.arange(6) % 2
    support = Support.of(features[None, :2, None], torch.tensor([[0, 1]]))
    expected = []
    for index, cosines in enumerate(ops.cosine(features, features)):
        others = torch.arange(6) != index
        p, n = cosines[others & (labels == labels[index])], cosines[labels != labels[index]]
        gaps = p[:, None] - n
        expected.append(10 * (best_ranking(p, n, 1) * gaps).mean() - gaps.abs().mean())
    found = method.loss(Batch("meta", support, features[None, 2:], labels[None, 2:]))
    same(found, torch.stack(expected).mean(), atol=1e-6, rtol=0)


def test_map_dlm_scores_a_class_by_its_average_precision():
    shots, query = random(1, 3, 4, 4), random(1, 5, 4)
    scores = build_method("map_dlm").score(Support.of(shots), query)[0]
    for found, cosines in zip(scores, ops.cosine(query[0], shots.view(12, 4)), strict=True):
        expected = [average_precision_score(np.arange(12) // 4 == c, cosines) for c in range(3)]
        assert found.tolist() == pytest.approx(expected)


def test_mmn_merges_a_key_only_into_a_nearest_slot_of_its_own_class():
    keys, labels = random(4, 12, 3), torch.randint(2, (4, 12))
    memory, used = written(keys, labels, torch.ones(4, 12, dtype=torch.bool))
    for task in range(4):
        slots = []
        for key, label in zip(keys[task], labels[task], strict=True):
            nearest = max(slots, key=lambda slot: float(slot[0] @ key), default=None)
            if nearest and nearest[1] == label:
                nearest[0] = ops.unit(nearest[0] + key)
            else:
                slots.append([ops.unit(key), label])
        same(memory[task, used[task]], torch.stack([key for key, _ in slots]))
        assert 2 < len(slots) < 12


class Images:
    def __init__(self, method):
        self.encode, self.images = (
            method.encode,
            (random(1, 2, 1, 3, 16, 16), random(1, 4, 3, 16, 16)),
        )

    def drawn(self):
        return self.images


def test_metagans_players_each_descend_their_own_loss_over_one_more_class():
    method = build_method("metagan", width=4, generator_width=4, fakes=3)
    method.backbone.preprocess = method.backbone.preprocess.changed(mean=[0.5] * 3, std=[0.5] * 3)
    views, targets = Images(method), torch.tensor([0, 1, 1, 0])
    shots, query = (method.encode(each.flatten(0, -4)) for each in views.images)
    support = Support.of(shots[None, :, None], torch.tensor([[0, 1]]))
    torch.manual_seed(1)
    losses = method.loss(Batch("meta", support, query[None], targets[None], views=views))

    torch.manual_seed(1)
    fakes = method.encode(2 * method.generator(views.images[0][:, :, 0], support.mask, 3)[0] - 1)
    real, fake = (F.pad(method.score(shots[None], x[None])[0], (0, 1)) for x in (query, fakes))
    p_fake = fake.softmax(1)[:, 2]
    expected = {
        "classifier": F.cross_entropy(real, targets) - p_fake.log().mean(),
        "generator": -(1 - p_fake).log().mean(),
    }
    same(losses, expected)
    sum(losses.values()).backward(retain_graph=True)
    for name, parameter in method.named_parameters():
        own = expected["generator" if name.startswith("generator") else "classifier"]
        same(parameter.grad, torch.autograd.grad(own, parameter, retain_graph=True)[0])


def test_metagans_fakes_leave_batch_norm_alone():
    method = build_method("metagan", width=4, generator_width=4).train()
    views, support = Images(method), Support.of(random(1, 2, 1, 4, 1, 1), torch.tensor([[0, 1]]))
    method.loss(Batch("meta", support, random(1, 2, 4, 1, 1), torch.tensor([[0, 1]]), views=views))
    counts = {n: int(c) for n, c in method.named_buffers() if n.endswith("num_batches_tracked")}
    assert {(n.startswith("backbone"), c) for n, c in counts.items()} == {(True, 0), (False, 1)}
    assert all(module.training for module in method.modules())


def test_a_stream_has_each_class_equally_often_in_random_order():
    labels = np.arange(60) % 6
    draw = choose("sampler", "streams", ways=3, queries=4, tasks=50).build(labels, [0]).draw(0)
    assert draw.support.shape == (50, 3, 0) and all(len(set(row)) == 12 for row in draw.query)
    assert (np.sort(labels[draw.query]) == np.sort(draw.classes).repeat(4, 1)).all()
    repeats = (np.diff(labels[draw.query]) == 0).mean()
    assert math.isclose(repeats, 3 / 11, abs_tol=0.06)


def test_mixed_episodes_have_every_size_within_their_limits():
    sampler = choose("sampler", "mixed_episodes", ways=4, least_ways=3, shots=2)
    sizes = {sampler.build(np.arange(60) % 6, [0]).draw(n).support.shape[1:] for n in range(40)}
    assert sizes == {(3, 1), (3, 2), (4, 1), (4, 2)}
