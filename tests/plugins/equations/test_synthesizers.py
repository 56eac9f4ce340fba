"""Each synthesizer against its equations, written out with loops."""

import math

import pytest
import torch

from fsl_core import Support
from fsl_plugins.methods.common.synthesizing import visible_classes
from fsl_plugins.synthesizers.sample_synthesis import SampleSynthesis, SynthesisOptions, mix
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
from support import build_method, choose


def synthesize(name, **options):
    """The module, a batch, the seen weights, and what it makes of them."""
    module = scrambled(choose("synthesizer", name, **options).build(DIM, SEEN).double().eval())
    batch, seen = episode(), torch.randn(SEEN, DIM).double()
    return module, batch, seen, module(batch.support, seen, visible_classes(batch.support, SEEN))


@pytest.mark.parametrize("average", ["pre", "post"])
def test_neural_dictionary(average):
    module, batch, _, made = synthesize("neural_dictionary", size=5, average=average)

    def compose(p):
        alpha = softmax(p @ (module.key.weight @ b) for b in module.bases)
        return p + weighted(alpha, (module.value.weight @ b for b in module.bases))

    def weight(shots):
        return compose(mean(shots)) if average == "pre" else mean(map(compose, shots))

    assert_equal(made.weights, [map(weight, support) for _, support, _ in tasks(batch)])


def test_a_dictionary_of_size_0_gives_prototypes_and_has_no_parameters():
    module, batch, _, made = synthesize("neural_dictionary", size=0)
    assert_equal(made.weights, [map(mean, support) for _, support, _ in tasks(batch)])
    assert not list(module.parameters())


@pytest.mark.parametrize("adapt_seen", [False, True])
def test_attention_form(adapt_seen):
    options = {"size": 5, "form": "attention", "adapt_seen": adapt_seen}
    module, batch, seen, made = synthesize("neural_dictionary", **options)
    for t, (classes, support, _) in enumerate(tasks(batch)):
        prototypes = [mean(shots) for shots in support]
        memory = [*prototypes, *module.bases]
        memory += [w for j, w in enumerate(seen) if adapt_seen and j not in classes]
        assert_equal(made.weights[t], [attend(module.attention, p, memory) for p in prototypes])
        if adapt_seen:
            assert_equal(made.seen[t], [attend(module.attention, w, memory) for w in seen])
    assert (made.seen is not None) == adapt_seen == module.adapts_seen


def test_weight_attention():
    module, batch, seen, made = synthesize("weight_attention")
    for t, (classes, support, _) in enumerate(tasks(batch)):
        others = [j for j in range(SEEN) if j not in classes]

        def recall(z, others=others):
            shares = softmax(
                module.sharpness * cos(module.query(z), module.keys[j]) for j in others
            )
            return weighted(shares, (unit(seen[j]) for j in others))

        for n, shots in enumerate(support):
            z = [unit(shot) for shot in shots]
            assert_equal(made.weights[t, n], module.a * mean(z) + module.b * mean(map(recall, z)))


def test_registration():
    module, batch, seen, made = synthesize("registration", augment=False, width=7)
    theta, phi, losses = module.registrar.theta, module.registrar.phi, []
    for t, (classes, support, _) in enumerate(tasks(batch)):
        means = [unit(mean(map(unit, shots))) for shots in support]
        vectors = means + [unit(w) for j, w in enumerate(seen) if j not in classes]
        for n, r in enumerate(means):
            closeness = [-(theta(r[None]) - phi(g[None])).norm() for g in vectors]
            assert_equal(made.weights[t, n], weighted(softmax(closeness), vectors))
            losses.append(nll(closeness, n))
    assert_equal(made.loss, mean(losses))


def test_hallucination_starts_as_a_copy_and_then_follows_its_network():
    module, support = SampleSynthesis(SynthesisOptions(hallucinations=2), DIM), episode().support
    module = module.double().eval()
    assert_equal(module(support), support.mean())
    samples = scrambled(module).enlarge(support).features[1, 2]
    shots = support.features[1, 2]
    imagined = [
        f + module.hallucinator(torch.cat([f, z])) for f in shots for z in module.fixed_noise
    ]
    assert_equal(samples, [*shots, *imagined])


@pytest.mark.parametrize(("most", "k_t"), [(None, 4), (2, 2)])
def test_mixing_takes_a_uniform_number_of_real_samples_with_convex_weights(most, k_t):
    # With one-hot features a mixture shows its own weights. The fifth sample is padding.
    features = torch.eye(5).expand(4000, 1, 5, 5)
    mask = (torch.arange(5) < 4).expand(4000, 1, 5)
    weights = mix(Support(features, mask, torch.zeros(4000, 1)), most)[:, 0]
    torch.testing.assert_close(weights.sum(1), torch.ones(4000))
    assert weights.min() == 0
    assert weights.mean(0).tolist() == pytest.approx([0.25] * 4 + [0], abs=0.02)
    shares = (weights > 0).sum(1).bincount() / 4000
    assert shares.tolist() == pytest.approx([0] + [1 / k_t] * k_t, abs=0.03)


@torch.no_grad()
def test_the_dictionary_notices_new_weights_between_evaluations():
    first, second = (build_method("castle", synthesizer={"deviation": 1}) for _ in range(2))
    support = Support.of(torch.randn(1, 2, 1, 4, dtype=torch.float64))
    before = first.adapt(support).weights
    first.load_state_dict(second.state_dict())
    assert first.adapt(support).weights.equal(second.adapt(support).weights)
    assert not first.adapt(support).weights.allclose(before)


@torch.no_grad()
def test_castles_balance_scales_all_scores_and_shifts_the_few_shot_ones():
    method, query = build_method("castle", balance=True), torch.randn(1, 3, 4, dtype=torch.float64)
    state = method.adapt(Support.of(torch.randn(1, 2, 1, 4, dtype=torch.float64)))
    expected = 2 * method.score_all(state, query) + torch.tensor([0] * 6 + [5] * 2)
    method.balance[0], method.balance[1] = math.log(2), 5
    torch.testing.assert_close(method.score_all(state, query), expected)
