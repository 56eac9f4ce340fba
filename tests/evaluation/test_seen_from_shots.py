import numpy as np
import pytest
import torch

from fsl_core import UserError, check, evaluate, fixed_shots, run
from fsl_core.features.encoder import Encoder

pytestmark = pytest.mark.warns("tested at 2")
TASKS = ["evaluate.evaluations={name: seen_from_shots, tasks: 3}", "evaluate.shots=2"]


def test_against_nearest_means_by_hand(tiny_recipe):
    finished = run(tiny_recipe, ["method=protonet", *TASKS])
    encode = Encoder(finished.model.method, finished.model.runtime).features
    train, held_out = finished.data["train"], finished.data["seen_test"]
    expected = []
    for draw in range(3):
        means = encode(train)[fixed_shots(train, 2, 0, draw)].mean(1)
        nearest = torch.cdist(encode(held_out), means).argmin(1).numpy()
        expected.append(100 * np.mean(nearest == held_out.labels))
    assert finished.results.values["test/seen2s/from_shots"][0] == pytest.approx(expected)


def test_a_synthesizer_sees_no_many_shot_weight(tiny_recipe, monkeypatch):
    folder = run(tiny_recipe, ["method.synthesizer=weight_attention"]).folder
    synthesizer, shown = type(evaluate(folder).model.method.synthesizer), []
    forward = synthesizer.forward

    def spy(self, support, seen, visible):
        shown.extend([bool(visible.any())] if support.ways == len(seen) else [])
        return forward(self, support, seen, visible)

    monkeypatch.setattr(synthesizer, "forward", spy)
    evaluate(folder, TASKS)
    assert len(shown) >= 3 and not any(shown)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method=feat", "needs a classifier for the seen classes"),
        ("dataset.holdout=[0,0]", "seen_from_shots needs held-out seen images"),
        ("dataset.holdout=[5,6]", "seen_from_shots takes the shots from them"),
    ],
)
def test_what_it_lacks_is_named(tiny_recipe, override, message):
    with pytest.raises(UserError, match=message):
        check(tiny_recipe, [*TASKS, override])
