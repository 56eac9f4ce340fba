"""Each metric against a case worked by hand, and against loops."""

import itertools

import numpy as np
import pytest
import torch

from fsl_core import Scored
from fsl_core.evaluation.seen_scores import SeenTable, SharedSeenScores
from support import choose

METRICS = ["u_to_u", "s_to_s", "s_to_su", "u_to_su", "acc", "delta", "hm", "hm_map", "ausuc"]
METRICS += ["s_to_su_map", "u_to_su_map"]

# Two seen classes, then two unseen ones.
SCORES = [
    [5, 1, 2, 0],  # seen, right; margin 3
    [1, 3, 4, 0],  # seen, right in its group, rank 2; margin -1
    [4, 3, 1, 0],  # seen, wrong, rank 2
    [0, 2, 1, 0],  # seen, right; margin 1
    [0, 1, 3, 2],  # unseen, right; margin -2
    [4, 3, 1, 2],  # unseen, right in its group, rank 3; margin 2
    [3, 2, 1, 4],  # unseen, wrong, rank 4
    [1, 2, 0, 1.5],  # unseen, right in its group, rank 2; margin 0.5
]
LABELS = [0, 1, 1, 1, 2, 3, 2, 3]
SEEN_MAP, UNSEEN_MAP = 3 / 4, 25 / 48
BY_HAND = {
    "u_to_u": 3 / 4,
    "s_to_s": 3 / 4,
    "s_to_su": 1 / 2,
    "u_to_su": 1 / 4,
    "acc": 3 / 8,
    "delta": 3 / 8,
    "hm": 1 / 3,
    "s_to_su_map": SEEN_MAP,
    "u_to_su_map": UNSEEN_MAP,
    "hm_map": 2 * SEEN_MAP * UNSEEN_MAP / (SEEN_MAP + UNSEEN_MAP),
    "ausuc": (3 / 4 + 2 / 4 + 1 / 4) / 4,  # seen accuracy as the bias passes -2, 0.5 and 2
}


def slowly(scores, labels, n_seen):
    seen = [(list(row), y) for row, y in zip(scores, labels, strict=True) if y < n_seen]
    unseen = [(list(row), y) for row, y in zip(scores, labels, strict=True) if y >= n_seen]

    def joint(queries, bias=0.0):
        shifted = [([s - bias for s in row[:n_seen]] + row[n_seen:], y) for row, y in queries]
        return np.mean([np.argmax(row) == y for row, y in shifted])

    def reciprocal_rank(queries):
        return np.mean([1 / sum(s >= row[y] for s in row) for row, y in queries])

    def harmonic(a, b):
        return 2 * a * b / (a + b) if a + b else 0.0

    margins = sorted({max(row[:n_seen]) - max(row[n_seen:]) for row in scores})
    biases = [
        margins[0] - 1,
        *((a + b) / 2 for a, b in itertools.pairwise(margins)),
        margins[-1] + 1,
    ]
    curve = [(joint(unseen, bias), joint(seen, bias)) for bias in biases]
    s_to_s = np.mean([np.argmax(row[:n_seen]) == y for row, y in seen])
    u_to_u = np.mean([np.argmax(row[n_seen:]) + n_seen == y for row, y in unseen])
    return {
        "u_to_u": u_to_u,
        "s_to_s": s_to_s,
        "s_to_su": joint(seen),
        "u_to_su": joint(unseen),
        "acc": joint(seen + unseen),
        "delta": (s_to_s - joint(seen) + u_to_u - joint(unseen)) / 2,
        "hm": harmonic(joint(seen), joint(unseen)),
        "s_to_su_map": reciprocal_rank(seen),
        "u_to_su_map": reciprocal_rank(unseen),
        "hm_map": harmonic(reciprocal_rank(seen), reciprocal_rank(unseen)),
        "ausuc": sum((u - u0) * (s + s0) / 2 for (u0, s0), (u, s) in itertools.pairwise(curve)),
    }


def measure(name, scored):
    return choose("metric", name).build().measure(scored).tolist()


@pytest.mark.parametrize("name", METRICS)
def test_worked_by_hand(name):
    scored = Scored.of(torch.tensor([SCORES]), torch.tensor([LABELS]), n_seen=2)
    assert measure(name, scored) == pytest.approx([BY_HAND[name]])


@pytest.mark.parametrize("shared", [False, True], ids=["dense", "shared seen scores"])
@pytest.mark.parametrize("bias", [0.0, 1.5])
@pytest.mark.parametrize("ties", [False, True])
def test_against_loops(ties, bias, shared):
    torch.manual_seed(0)
    labels = torch.cat([torch.randint(7, (6, 11)), torch.randint(7, 10, (6, 9))], 1)
    scores = 2 * torch.randn(6, 20, 10) + 3 * torch.nn.functional.one_hot(labels, 10)
    scores = scores.round() if ties else scores
    scored = Scored.of(scores, labels, 7)
    if shared:
        table = SeenTable(scores[..., :7].flatten(0, 1).flip(0))
        scored.seen = SharedSeenScores(table, torch.arange(119, -1, -1).view(6, 20))
    measure("hm", scored)  # fills the caches, which calibration must not be misled by
    shifted = torch.cat([scores[..., :7] - bias, scores[..., 7:]], -1)
    expected = [slowly(s.tolist(), y.tolist(), 7) for s, y in zip(shifted, labels, strict=True)]
    assert torch.equal(scored.calibrated(bias).scores, shifted)
    for name in METRICS:
        actual = measure(name, scored.calibrated(bias))
        assert actual == pytest.approx([task[name] for task in expected], abs=1e-6), name


def test_harmonic_mean_is_zero_where_both_accuracies_are():
    scored = Scored.of(torch.tensor([[[0.0, 1], [1, 0]]]), torch.tensor([[0, 1]]), 1)
    assert measure("hm", scored) == [0]
