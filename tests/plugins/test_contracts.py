"""Every built-in method, and its variants, under the suite that plugin authors use."""

import pytest
import torch

from fsl_core import Method, Support
from fsl_core.testing import MethodContract
from support import build_method, list_builtin_methods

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
METHODS = {name: name for name in list_builtin_methods()} | VARIANTS


class TestBuiltIn(MethodContract):
    @pytest.fixture(autouse=True, params=METHODS)
    def each_method(self, request):
        self.method = METHODS[request.param]
        if request.param == "moment_pretraining":  # it pools the places, so channels must tell them
            self.backbone = self.backbone | {"width": 32}

    @pytest.mark.slow
    def test_learns_a_tiny_problem(self):
        self.steps, self.lr = 20, 8e-3  # enough for most, and the others get further attempts
        super().test_learns_a_tiny_problem()

    @pytest.mark.slow
    def test_each_objective_can_be_minimised(self):
        if self.method in (VARIANTS["meta_lstm"], VARIANTS["maml-first-order"]):
            # Through the shots' statistics, a first-order gradient descends only over many tasks.
            self.method = self.method | {"statistics": "running"}
        super().test_each_objective_can_be_minimised()


class Forgetful(Method):
    """Keeps a task's state in an attribute, mixes tasks and padding, and shifts the queries."""

    name, stages = "forgetful", {}

    def adapt(self, support):
        self.means = support.features.mean((0, 2))

    def score(self, state, query):
        return query.roll(1, 1) @ self.means.T


@pytest.mark.parametrize(
    "check",
    [
        "test_a_task_scores_the_same_alone_and_in_a_batch",
        "test_a_query_does_not_depend_on_the_others",
        "test_padding_among_the_shots_changes_nothing",
        "test_adapting_leaves_the_method_as_it_was",
        "test_learns_a_tiny_problem",
    ],
)
def test_the_contract_fails_a_method_that_breaks_it(check):
    contract = MethodContract()
    contract.method, contract.steps = Forgetful, 5
    with pytest.raises(AssertionError, match=r"not close|accuracy went"):
        getattr(contract, check)()


def test_apl_leaves_its_encoder_as_pre_training_left_it():
    contract = MethodContract()
    contract.method = "apl"
    *_, meta = contract.loops(contract.recipe(steps=1))
    assert not any(each.requires_grad for each in meta.method.backbone.parameters())


def test_protonet_scores_seen_and_new_classes_by_one_distance():
    method = build_method("protonet", temperature=2)
    shots, query = torch.randn(3, 2, 4).double(), torch.randn(5, 4).double()
    centres = torch.cat([method.seen_means.normal_(), shots.mean(1)])
    scores = method.score_all(method.adapt(Support.of(shots[None])), query[None])[0]
    expected = -torch.cdist(query, centres).square() / 2
    torch.testing.assert_close(scores.log_softmax(1), expected.log_softmax(1))


def test_gcr_scores_all_classes_by_registration_or_by_the_nearest_vector():
    for kind in ("registration", "nearest"):
        method = build_method("gcr", novel=2, generalized=kind, width=8).requires_grad_(False)
        vectors, query = method.vectors.normal_(), torch.randn(1, 5, 4, dtype=torch.float64)
        state = method.adapt(Support.of(query[:, :2, None], torch.tensor([[6, 7]])))
        if kind == "registration":
            query_points, vectors = method.registrar.theta(query[0]), method.registrar.phi(vectors)
        expected = -torch.cdist(query_points if kind == "registration" else query[0], vectors)
        torch.testing.assert_close(method.score_all(state, query)[0], expected, atol=2e-3, rtol=0)
