"""Every built-in method, and its variants, under the suite that plugin authors use."""

import pytest

from fsl_core.plugins.registry import installed
from fsl_core.testing import MethodContract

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
    @pytest.fixture(autouse=True, params=METHODS)
    def each_method(self, request):
        self.method = METHODS[request.param]
