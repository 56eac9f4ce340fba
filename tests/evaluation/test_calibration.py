import pytest
import torch

from fsl_core import Scored
from fsl_plugins.evaluations.calibration import choose_bias
from support import choose


def test_worked_by_hand():
    # The seen query has margin 5 and the unseen one 3: both are right only between the two.
    scored = Scored.of(torch.tensor([[[5.0, 0], [4, 1]]]), torch.tensor([[0, 1]]), 1)
    assert choose_bias([scored]) == 4


def test_no_bias_on_a_fine_grid_does_better():
    torch.manual_seed(0)
    labels = torch.cat([torch.randint(6, (20, 10)), torch.randint(6, 9, (20, 10))], 1)
    scores = torch.randn(20, 20, 9) + 2 * torch.nn.functional.one_hot(labels, 9)
    scores[..., :6] += 7
    chunks = [Scored.of(s, y, 6) for s, y in zip(scores.split(8), labels.split(8), strict=True)]
    hm = choose("metric", "hm").build()

    def quality(bias):
        return float(hm.measure(Scored.of(scores, labels, 6).calibrated(bias)).mean())

    bias = choose_bias(chunks)
    assert bias == pytest.approx(7, abs=1)
    assert quality(bias) >= max(map(quality, torch.linspace(0, 14, 300).tolist())) - 1e-6
