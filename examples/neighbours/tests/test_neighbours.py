import torch
from fsl_neighbours import Neighbours, WorstClass

from fsl_core import Scored, Support
from fsl_core.testing import MethodContract


class TestInsideCastle(MethodContract):
    method = {"name": "castle", "synthesizer": "neighbours", "ways": 2, "classifiers": 4}


def test_hidden_seen_weights_are_not_used():
    synthesizer = Neighbours(Neighbours.Options(), dim=4, n_seen=3)
    torch.nn.init.ones_(synthesizer.gate)
    support, seen = Support.of(torch.randn(1, 2, 1, 4)), torch.randn(3, 4)
    visible = torch.tensor([[True, False, True]])

    def with_flipped(row):
        changed = seen.index_copy(0, torch.tensor([row]), -seen[row, None])
        return synthesizer(support, changed, visible).weights

    assert torch.equal(with_flipped(1), synthesizer(support, seen, visible).weights)
    assert not torch.equal(with_flipped(0), with_flipped(1))


def test_the_worst_class_is_among_the_unseen():
    labels, predictions = torch.tensor([[0, 1, 1, 2, 2]]), torch.tensor([[1, 1, 1, 1, 2]])
    scored = Scored.of(torch.eye(3)[predictions], labels, n_seen=1)
    assert WorstClass(WorstClass.Options()).measure(scored).tolist() == [0.5]
