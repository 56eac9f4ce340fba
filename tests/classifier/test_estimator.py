import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fsl_core import FewShotClassifier
from shapes import SHAPES, TINY, draw, write_shapes


@parametrize_with_checks([FewShotClassifier()])
@pytest.mark.slow
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", ["arrays", "paths"])
def test_images_can_be_cross_validated(form):
    shapes = SHAPES[3:]
    images = np.stack([draw(shape, number) for shape in shapes for number in range(6)])
    images = images if form == "arrays" else sorted(write_shapes("in", 6, shapes).glob("*/*"))
    scores = cross_val_score(FewShotClassifier(**TINY), images, np.repeat([10, 2, 7], 6), cv=2)
    assert scores.mean() > 0.8


def test_one_on_a_timm_backbone_can_be_pickled(monkeypatch):
    monkeypatch.setattr(
        "fsl_plugins.backbones.timm_model.TimmModel.load_pretrained", lambda _: None
    )
    images = [draw(shape, number) for shape in SHAPES[:2] for number in range(3)]
    fitted = FewShotClassifier("test_resnet", 32).fit(images, list("aaabbb"))
    again = pickle.loads(pickle.dumps(fitted))
    assert again.predict_proba(images) == pytest.approx(fitted.predict_proba(images))
