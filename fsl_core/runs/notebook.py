"""Making and testing a model in a few lines, with no recipe, plugin file or run folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from torch import nn

from fsl_core.data.dataset import Splits
from fsl_core.errors import UserError
from fsl_core.evaluation.results import Results
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.model import Model
from fsl_core.recipe.load import load_recipe, load_sections
from fsl_core.runs.calibrate import calibrate
from fsl_core.runs.context import data_caveats, decoded_run
from fsl_core.runs.measure import measure
from fsl_core.runs.plan import Plan
from fsl_core.runtime import Device, Runtime, isolated
from fsl_core.training.assembly import HEAD, Handover, assemble, load_starting_weights
from fsl_core.training.splits import TrainingData
from fsl_core.weights import snapshot

UNTRAINED = "No stage has trained this model: it has only the weights that its backbone came with."


@dataclass
class BuiltModel(Model):
    """From `build`. It has no seen classes yet, and data supplies what `preprocess` leaves open."""

    preprocess: dict[str, Any] = field(default_factory=dict)


@isolated()
def build(
    method: Any, backbone: Any = "conv4", *, device: Device = "auto", **preprocess: Any
) -> Model:
    """Make a model that no stage has trained, to `benchmark` or to add classes to.

    Args:
        method: As in a recipe, or its class.
        backbone: As in a recipe, its class, or any `nn.Module`. A timm name with a tag, such as
            `resnet18.a1_in1k`, is pretrained.
        device: `auto` is a CUDA GPU if one works.
        preprocess: A recipe's settings of that name. A module that can't take 84×84 images needs
            `size`.

    Returns:
        The model, with no classes yet.
    """
    runtime, supplied = Runtime.choose(device), {}
    if isinstance(backbone, nn.Module):  # which says nothing of its input
        supplied = {"mean": 0, "std": 1}
    sections = {"method": method, "backbone": backbone, "preprocess": supplied | preprocess}
    architecture = load_sections(sections).architecture
    not_given = set(supplied) - set(preprocess)
    given = architecture.preprocess.model_dump(exclude_unset=True, exclude=not_given)
    runtime.seed(0)
    weights = load_starting_weights(architecture, None)
    network = architecture.build(ClassCounts(0), weights, own=False)
    return BuiltModel(architecture, runtime.place(network).eval(), runtime, (), preprocess=given)


@isolated()
def benchmark(model: Model, data: Any, **settings: Any) -> Results:
    """Test a model on few-shot tasks, and write nothing.

    Args:
        model: From `build`, `fit` or a run.
        data: A torch data set or `(images, labels)`, whose classes are all unseen ones. Data with
            splits, as a recipe's `dataset` takes it, gives generalized results too.
        settings: Those of a recipe's `evaluate`, such as `ways` and `shots`.

    Returns:
        The results.

    Example:
        >>> import torch
        >>> data = torch.rand(20, 3, 16, 16), torch.arange(20) % 4
        >>> model = build("protonet", "conv4", size=16)
        >>> list(benchmark(model, data, ways=3, shots=1, queries=2, tasks=10).metrics)
        ['test/3w1s/u_to_u']
    """
    if model.novel_classes:
        raise UserError("this model was trained on its test shots. Use `evaluate` on its run.")
    is_built = isinstance(model, BuiltModel)
    plan = _plan(model, data, settings)
    if not is_built and model.seen_classes != plan.splits.train.classes:
        plan.splits = replace(plan.splits, seen_val=None, seen_test=None)
    if problems := plan.check_evaluation():
        raise UserError(*problems)
    run = decoded_run(plan)
    run.add_caveats([*plan.caveats, *data_caveats(run.tested), *[UNTRAINED] * is_built])
    if is_built:
        weights = {name: each for name, each in snapshot(model.method).items() if name != HEAD}
        start, data = Handover(weights, model.method.name), TrainingData(run.data)
        model = assemble(plan.recipe.architecture, start, data, None, 0)
        if model.method.tags.generalized and "seen_val" in run.data:
            model = calibrate(run, model, 0)
    return measure(run, [model])


def _plan(model: Model, data: Any, settings: dict[str, Any]) -> Plan:
    if not isinstance(data, str | Mapping):
        data = {"test": data}
    architecture = model.architecture
    stored = architecture.preprocess.plain()
    preprocess = model.preprocess if isinstance(model, BuiltModel) else stored
    sections = dict(architecture) | {
        "preprocess": preprocess,
        "dataset": data,
        "evaluate": settings,
    }
    recipe = load_recipe(sections | {"name": architecture.method.name, "tracker": "none"})
    plan = Plan(recipe)
    plan.runtime = model.runtime
    if isinstance(data, Mapping) and data.keys() == {"test"}:
        test = recipe.dataset.build().unchecked()["test"]
        plan.splits = Splits(test.with_classes([]), None, test)
    return plan
