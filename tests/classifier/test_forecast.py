"""The forecast, on made-up features whose true accuracy can be measured."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from fsl_core.classifier.accuracy_range import wilson
from fsl_core.classifier.effects import old_accuracy
from fsl_core.classifier.fit_features import fit_features
from fsl_core.classifier.setup import Setup
from fsl_core.evaluation.fold import Labelled
from shapes import FLAGS, write_shapes

CLASSES = 30
NAMES = [str(label) for label in range(CLASSES)]


def photos(seed, bursts, length):
    """Each burst is a point of its class's cloud, with a little noise for each photo."""
    centres = torch.randn(CLASSES, 1, 1, 64, generator=torch.Generator().manual_seed(0))
    generator = torch.Generator().manual_seed(seed)
    scenes, noise = (torch.randn(CLASSES, bursts, n, 64, generator=generator) for n in (1, length))
    features = centres + 2 * scenes + 0.7 * noise
    return Labelled(features.flatten(0, 2), np.arange(CLASSES).repeat(bursts * length))


def truth(model):
    fresh = photos(9, 100, 1)
    confidence, answers = model.classifier.probabilities(fresh.features).max(1)
    return 100 * np.mean(answers.numpy() == fresh.labels), 100 * float(confidence.mean())


@pytest.mark.parametrize(("bursts", "length"), [(24, 1), (12, 2), (6, 4)])
@pytest.mark.warns("come in bursts")
@pytest.mark.slow
def test_the_forecast_and_the_probabilities_hold_on_new_photos(bursts, length, capsys):
    found = fit_features(Setup.of("conv4", size=16), photos(1, bursts, length), NAMES)
    accuracy, confidence = truth(found.model)
    assert found.accuracy == pytest.approx(accuracy, abs=4 if length == 1 else 8)
    assert found.accuracy_range[0] <= accuracy <= found.accuracy_range[1]
    assert confidence == pytest.approx(accuracy, abs=10)
    assert ("come in bursts" in capsys.readouterr().err) == (length > 1)


@pytest.mark.warns("come in bursts")
def test_what_the_old_classes_lose_is_measured_on_photos_that_were_held_out():
    data, fresh = photos(1, 10, 3), photos(9, 100, 1).take(np.arange(2000))
    model = fit_features(Setup.of("conv4", size=16), data.take(np.arange(600)), NAMES[:20]).model
    shots = {NAMES[label]: data.features[data.labels == label][:9:3] for label in range(20, 30)}
    larger = model.add_features(shots, favour=20)
    answers = (each.classifier.probabilities(fresh.features).argmax(1) for each in (model, larger))
    before, after = (100 * np.mean(each.numpy() == fresh.labels) for each in answers)
    told = old_accuracy(replace(model, probes=None), replace(larger, probes=None))
    assert before - after > 6
    assert told.before == pytest.approx(before, abs=6)
    assert told.before - told.after == pytest.approx(before - after, abs=5)


def test_validation_photos_give_the_forecast_and_the_calibration():
    val = photos(2, 20, 1)
    val = Labelled(val.features + 2 * photos(3, 20, 1).features.roll(1, 1), val.labels)  # harder
    found = fit_features(Setup.of("conv4", size=16), photos(1, 20, 1), NAMES, val)
    confidence, answers = found.model.classifier.probabilities(val.features).max(1)
    assert found.accuracy == pytest.approx(100 * np.mean(answers.numpy() == val.labels))
    assert 100 * float(confidence.mean()) == pytest.approx(found.accuracy, abs=5)


@pytest.mark.warns("near duplicates: 3 images")
def test_fit_prints_one_json_object(fsl):
    write_shapes("in", 6)
    write_shapes("later", 2, start=50)
    found = json.loads(fsl("fit", "in", "--val", "later", "--json", "--out", "m", *FLAGS).out)
    assert found["accuracy_range"][0] <= found["accuracy"] <= found["accuracy_range"][1]
    assert "validation photos" in found["basis"] and [f["shots"] for f in found["forecasts"]] == [
        1,
        3,
        5,
    ]


def test_wilsons_interval():
    assert wilson(80, 100) == pytest.approx((71.1, 86.7), abs=0.05)
