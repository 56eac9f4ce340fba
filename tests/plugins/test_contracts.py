"""Every built-in method, and its variants, under the suite that plugin authors use."""

import pytest
import torch

from fsl_core import Support
from fsl_core.components.registry import installed
from fsl_core.testing import MethodContract
from support import build_method

SMALL_CASTLE = {"name": "castle", "ways": 2, "classifiers": 4}
VARIANTS = {
    "castle": SMALL_CASTLE,
    "acastle": SMALL_CASTLE | {"name": "acastle"},
    "castle-size-0": SMALL_CASTLE | {"synthesizer": {"size": 0}},
    "castle-post": SMALL_CASTLE | {"synthesizer": {"average": "post"}},
    "castle-attention": SMALL_CASTLE | {"synthesizer": {"form": "attention", "average": "post"}},
    "castle-weight_attention": SMALL_CASTLE | {"synthesizer": "weight_attention"},
    "castle-registration": SMALL_CASTLE | {"synthesizer": "registration"},
    "centred_cosine-whitened": {"name": "centred_cosine", "whiten": True},
    "whitened_views-zoomed": {"name": "whitened_views", "flip": False, "zooms": [1, 1.25]},
    "whitened_views-covariance": {"name": "whitened_views", "covariance": 0.5, "boost": 1.1},
    "apl": {"name": "apl", "width": 32, "depth": 2},
    "meta_lstm": {"name": "meta_lstm", "inner_steps": 2, "hidden": 4, "forget_bias": 8},
    "metagan": {"name": "metagan", "generator_width": 8, "fakes": 4},
    "mmn": {"name": "mmn", "width": 32},
    "fecam-calibrated": {"name": "fecam", "calibrated": True},
    "ranpac": {"name": "ranpac", "width": 200},
    "ranpac-calibrated": {"name": "ranpac", "width": 200, "calibrated": True, "samples": 20},
    "gcr-argmax": {"name": "gcr", "registration": "argmax", "squared": True},
    "gcr-unregistered": {"name": "gcr", "registration": "none"},
    "maml": {"name": "maml", "inner_steps": 2},
    "maml-first-order": {"name": "maml", "inner_steps": 2, "first_order": True},
    "matchingnet-context": {"name": "matchingnet", "context_steps": 2},
    "metaoptnet": {"name": "metaoptnet", "svm_steps": 30},
    "metaoptnet-ridge": {"name": "metaoptnet", "solver": "ridge"},
}
BUILT_IN = [e.component.name for e in installed().entries("method") if e.provider == "fsl-core"]
METHODS = {name: name for name in BUILT_IN} | VARIANTS


class TestBuiltIn(MethodContract):
    steps = 20

    @pytest.fixture(autouse=True, params=METHODS)
    def each_method(self, request):
        self.method = METHODS[request.param]
        if request.param == "moment_pretraining":  # it pools the places, so channels must tell them
            self.backbone = self.backbone | {"width": 32}


def test_apl_leaves_its_encoder_as_pre_training_left_it():
    contract = MethodContract()
    contract.method = "apl"
    *_, meta = contract.loops(contract.recipe(steps=1))
    assert not any(each.requires_grad for each in meta.method.backbone.parameters())


@pytest.mark.parametrize("name", ["protonet", "castle", "mc_knn", "centred_cosine"])
def test_score_all_is_the_seen_scores_and_then_the_tasks(name):
    method, query = build_method(name), torch.randn(2, 5, 4, dtype=torch.float64)
    state = method.adapt(Support.of(torch.randn(2, 3, 1, 4, dtype=torch.float64)))
    seen, unseen = method.score_all(state, query).split([6, 3], -1)
    assert seen.equal(method.score_seen(state, query)) and unseen.equal(method.score(state, query))


def test_gcr_scores_all_classes_by_registration_or_by_the_nearest_vector():
    for kind in ("registration", "nearest"):
        method = build_method("gcr", novel=2, generalized=kind, width=8).requires_grad_(False)
        vectors, query = method.vectors.normal_(), torch.randn(1, 5, 4, dtype=torch.float64)
        state = method.adapt(Support.of(query[:, :2, None], torch.tensor([[6, 7]])))
        if kind == "registration":
            query_points, vectors = method.registrar.theta(query[0]), method.registrar.phi(vectors)
        expected = -torch.cdist(query_points if kind == "registration" else query[0], vectors)
        torch.testing.assert_close(method.score_all(state, query)[0], expected, atol=2e-3, rtol=0)
