"""A classifier from features that a user already has, with no backbone."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from fsl_core.components.choice import Choice
from fsl_core.data.preprocess import Preprocess
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.folds import HEAD, NAMED_HEAD
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.model import Model
from fsl_core.model.names import complete_names
from fsl_core.model.parts import Architecture
from fsl_core.runtime import Runtime


class Features(Backbone):
    """Stands for whatever made a table of features."""

    name = "features"

    def forward(self, images: Tensor) -> Tensor:
        raise ValueError("this model was fitted on features, and can't take images.")


def fit_features(
    features: Tensor, labels: Sequence[str], groups: Sequence[str] | None = None
) -> Model:
    """Fit a model as `fit` does, on features [M,D] with their labels and their groups, if any."""
    backbone = Features(Features.Options(), Preprocess.model_validate({}))
    backbone.dim = features.shape[1]
    photos = Gallery.of_rows(features, labels)
    photos = photos if groups is None else photos.with_groups(groups)
    return fit_gallery(make_model(backbone, Runtime(features.device), photos))


def make_model(
    backbone: Backbone, runtime: Runtime, examples: Gallery, names: Mapping[str, str] | None = None
) -> Model:
    """Make a model that is yet to be fitted, on a backbone that is already loaded.

    Unless `names` is None, a backbone with a text side reads those, and the photos' labels too.
    """
    head = NAMED_HEAD if names is not None and backbone.has_text else HEAD
    choice = Choice(type(backbone), backbone.options)
    parts = {"backbone": choice, "method": head, "preprocess": backbone.preprocess}
    architecture = Architecture.model_validate(parts)
    method = architecture.method.build(backbone, ClassCounts(1)).to(runtime.device).eval()
    examples = complete_names(method, examples, names or {}, Role.TRAINING)
    return Model(architecture, method, runtime, (), examples=examples)
