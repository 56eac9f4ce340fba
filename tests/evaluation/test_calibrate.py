"""Whatever a method's scores mean, the probabilities must mean what they say."""

import numpy as np
import pytest
import torch

from fsl_core import Model
from fsl_core.evaluation.calibrate import fit_calibration
from fsl_core.evaluation.fold import Fold, Labelled
from fsl_core.runtime import Runtime
from support import build_method

SEEN, DIM = 10, 16


def labelled(features):
    return Labelled(features.flatten(0, 1), np.arange(len(features)).repeat(features.shape[1]))


@pytest.mark.parametrize(
    ("name", "options"),
    [("centred_cosine", {}), ("centred_cosine", {"prior": 10}), ("protonet", {"temperature": 1e3})],
)
@pytest.mark.parametrize("alone", [False, True])
def test_probabilities_are_calibrated_for_each_count_of_images(name, options, alone):
    torch.manual_seed(0)
    features = torch.randn(600, 1, DIM) + 1.3 * torch.randn(600, 100, DIM)
    method = build_method(name, seen=SEEN, dim=DIM, **options).float()
    train = labelled(features[:SEEN, :50])
    method.prepare(lambda _: (train.features, torch.from_numpy(train.labels)))
    fold = Fold(method, labelled(features[SEEN:100]), labelled(features[:SEEN, 50:]))
    seen = tuple(map(str, range(SEEN)))
    model = Model(None, method, Runtime.choose("cpu"), seen, calibration=fit_calibration(fold, 200))

    counts, claimed, right = [1, 1, 3, 3, 15], [], []
    for group in np.arange(100, 600).reshape(-1, 5):
        shots = {str(c): features[c, :count] for c, count in zip(group, counts, strict=True)}
        larger = model.add_features(shots, favour=1)
        larger = larger.remove_classes(seen) if alone else larger
        queries = labelled(features[[int(each) for each in larger.classes], 50:])
        confidence, answers = larger.classifier.probabilities(queries.features).max(1)
        chosen = answers[:, None] == torch.arange(len(larger.classes))[-5:]
        claimed.append((chosen * confidence[:, None]).sum(0))
        right.append((chosen & (answers == torch.from_numpy(queries.labels))[:, None]).sum(0))
    overconfidence = (sum(claimed) / sum(right)).tolist()
    # No scale and bias make distances to one image match those to seen means: a third too high.
    one_shot = 1.35 if name == "protonet" and not alone else 1
    assert overconfidence == pytest.approx([one_shot, one_shot, 1, 1, 1], abs=0.11)
