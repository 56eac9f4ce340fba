import pytest
import torch

from fsl_core import ClassCounts, Preprocess, Support
from fsl_core.classifier.fit_features import Features
from fsl_plugins.methods.centred_cosine import CentredCosine

WIDTH, LABELS = 520, torch.arange(24) % 4
FEATURES = torch.randn(24, WIDTH, generator=torch.Generator().manual_seed(0)) + LABELS[:, None] / 9


def unfitted():
    backbone = Features(Features.Options(), Preprocess.model_validate({}))
    backbone.dim = WIDTH
    options = CentredCosine.Options(whiten=True, prior=10, power=0.75, shrinkage=0.3)
    return CentredCosine(options, backbone, ClassCounts(4))


def fitted():
    method = unfitted()
    method.prepare(lambda _: (FEATURES, LABELS))
    return method


def scores(method):
    images = FEATURES.roll(1, 1) + FEATURES
    return method.score_all(method.adapt(Support.of(images[:6].view(1, 2, 3, -1))), images[None])


def test_few_wide_features_need_no_square_matrix_and_score_the_same(monkeypatch):
    narrow = fitted()
    assert narrow.whitening.shape == (20, WIDTH) and narrow.axes.shape == (WIDTH, 4)
    monkeypatch.setattr(CentredCosine, "_is_low_rank", lambda *_: False)
    square = fitted()
    assert square.whitening.shape == square.axes.shape == (WIDTH, WIDTH)
    torch.testing.assert_close(scores(narrow), scores(square))
    for method in (narrow, square):
        loaded = unfitted()
        loaded.load_state_dict(method.state_dict())
        assert scores(loaded).equal(scores(method))


def test_tensors_of_another_width_are_refused():
    with pytest.raises(RuntimeError, match="size mismatch for whitening"):
        unfitted().load_state_dict(fitted().state_dict() | {"whitening": torch.eye(8)})
