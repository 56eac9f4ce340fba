"""The methods that optimise inside a task: their solutions, and their gradients through them."""

import copy

import pytest
import torch

from loops import (
    DIM,
    SEEN,
    assert_equal,
    cos,
    episode,
    mean,
    nll,
    scrambled,
    softmax,
    tasks,
    weighted,
)
from support import build_method


def slopes(method, batch, parameter, length):
    """The loss's slope along a random direction: from autograd, and by finite differences."""
    direction, start, losses = torch.randn_like(parameter), parameter.detach().clone(), []
    (gradient,) = torch.autograd.grad(method.loss(batch), parameter)
    for step in (length, -length):
        parameter.data = start + step * direction
        losses.append(method.loss(batch).item())
    parameter.data = start
    return float((gradient * direction).sum()), (losses[0] - losses[1]) / (2 * length)


@pytest.fixture
def ifsl():
    return scrambled(build_method("ifsl", SEEN, dim=DIM))


def test_ifsls_weights_are_the_optimum_of_the_inner_objective(ifsl):
    batch, seen, losses = episode(seen_queries=3), ifsl.head.weight, []
    for (classes, support, queries), found in zip(
        tasks(batch), ifsl.adapt(batch.support), strict=True
    ):
        others, novel = (
            [w for j, w in enumerate(seen) if j not in classes],
            found.detach().requires_grad_(),
        )
        inner = mean(
            nll([x @ w for w in (*novel, *others)], n) for n in range(3) for x in support[n]
        )
        for w, shots in zip(novel, support, strict=True):
            attention = softmax(ifsl.tau * cos(mean(shots), other) for other in others)
            u = ifsl.u0 + weighted(attention, map(ifsl.memory, others))
            inner = inner + (w - u) @ (ifsl.gamma.exp() * (w - u)) / 3
        assert torch.autograd.grad(inner, novel)[0].abs().max() < 1e-6
        joint = [novel[classes.index(j)] if j in classes else w for j, w in enumerate(seen)]
        losses += [nll([x @ w for w in joint], y) for x, y in queries]
    assert_equal(ifsl.loss(batch), mean(losses))


@pytest.mark.parametrize("name", ["u0", "tau", "gamma", "memory.0.weight", "memory.2.weight"])
def test_ifsls_implicit_gradient_matches_finite_differences(ifsl, name):
    exact, measured = slopes(ifsl, episode(seen_queries=3), ifsl.get_parameter(name), 1e-4)
    assert abs(exact) > 1e-4 and exact == pytest.approx(measured, rel=1e-3)


def maml_and_batch(**options):
    method = build_method("maml", SEEN, dim=DIM, inner_steps=3, inner_lr=0.5, **options)
    for parameter in method.parameters():
        parameter.data *= 1.5
    return method.train(), episode(shape=(3, 16, 16))


def test_maml_is_gradient_descent_on_a_copy_of_the_network():
    (method, batch), losses = maml_and_batch(statistics="running"), []
    for classes, support, queries in tasks(batch):
        head = torch.nn.Linear(DIM, 3).double()
        head.weight.data.zero_(), head.bias.data.zero_()
        network = torch.nn.Sequential(copy.deepcopy(method.backbone), head)
        optimizer = torch.optim.SGD(network.parameters(), 0.5)
        for _ in range(3):
            optimizer.zero_grad()
            mean(nll(network(x[None])[0], n) for n in range(3) for x in support[n]).backward()
            optimizer.step()
        losses += [nll(network(x[None])[0], classes.index(y)) for x, y in queries]
    assert_equal(method.loss(batch), mean(losses))


@pytest.mark.parametrize("name", ["blocks.0.0.weight", "blocks.3.1.weight"])
@pytest.mark.parametrize("first_order", [False, True])
def test_only_mamls_second_order_gradient_matches_finite_differences(name, first_order):
    method, batch = maml_and_batch(first_order=first_order)
    # A longer step would cross the kinks of ReLU and max-pooling.
    exact, measured = slopes(method, batch, method.backbone.net.get_parameter(name), 1e-7)
    assert (exact == pytest.approx(measured, rel=1e-3)) != first_order
