"""What would make a run fail, found before it starts."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import torch
from torch.nn import functional as F

from fsl_core.data.dataset import Splits
from fsl_core.data.quality.cross_dataset import NUMBERED
from fsl_core.data.readable_names import make_readable
from fsl_core.data.split import rank_in_class, small_classes
from fsl_core.errors import UserError, suggest
from fsl_core.evaluation.probes import check_features
from fsl_core.features.cut import is_among, is_within
from fsl_core.interfaces.method import PRETRAIN, Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.interfaces.text_method import TextMethod
from fsl_core.model.adapter import add_adapter
from fsl_core.model.handover import BACKBONE, find_lost_tensors
from fsl_core.model.published_weights import load_backbone_weights
from fsl_core.recipe.schema import Recipe
from fsl_core.training.assembly import list_random_parts, read_own_parts
from fsl_core.training.freezing import list_frozen_parts
from fsl_core.training.stage import Stage


def find_evaluation_problems(recipe: Recipe, tested: Splits) -> list[str]:
    """List why a recipe's evaluations can't be run on the tested splits."""
    if recipe.evaluate.split not in tested.named():
        return ["the data has no validation classes, which the evaluate section asks for."]
    if problems := list(_find_name_problems(recipe, tested)):
        return problems
    found = (each.problems(recipe.method.component, tested) or () for each in recipe.evaluations())
    return list(dict.fromkeys(problem for problems in found for problem in problems))


def _find_name_problems(recipe: Recipe, tested: Splits) -> Iterator[str]:
    method, split = recipe.method.component, tested.named()[recipe.evaluate.split]
    if not method.tags.uses_names and 0 in recipe.evaluate.shots:
        yield (
            f"evaluate.shots: {method.name} doesn't read class names, so it needs 1 shot or more. "
            "With 0, choose a method that does, such as zero_shot."
        )
    names = (tested.readable_names.get(name, name) for name in split.classes)
    if method.tags.uses_names and all(map(NUMBERED.fullmatch, names)):
        yield (
            f"{method.name} reads class names, but {split.origin} only numbers its classes. Give "
            f"dataset.names_file a file of lines such as `{split.classes[0]}: its name in words`."
        )


def find_training_problems(recipe: Recipe, splits: Splits, tested: Splits) -> list[str]:
    """Build each network once, which tries its input size, options and checkpoint."""
    novel = tested.named().get(recipe.evaluate.split) if recipe.trains_on_novel else None
    counts = ClassCounts(len(splits.train.classes), len(novel.classes) if novel else 0)
    stages, problems = recipe.active_stages, []
    if stages and not counts.seen:
        return [f"{recipe.dataset.name} has no seen classes to train on. Remove the stages."]
    choices = [*(stage.method_to_train(recipe.method) for stage in stages.values()), recipe.method]
    try:
        backbone = recipe.backbone.build(recipe.preprocess)
        if backbone.options.weights:
            load_backbone_weights(backbone, quiet=True)
            read_own_parts(recipe.architecture, backbone, counts, bool(stages), quiet=True)
        add_adapter(backbone)
        distinct = {repr(choice): choice for choice in choices}
        methods = {k: each.build(copy.deepcopy(backbone), counts) for k, each in distinct.items()}
        for method in methods.values():
            check_features(method)
            if isinstance(method, TextMethod):
                method.encode_names([make_readable(tested.test.classes[0])])
    except UserError as error:
        return list(error.problems)
    plain = backbone.state_dict(prefix=BACKBONE)
    handovers = pairwise(methods[repr(choice)] for choice in choices)
    for (name, stage), (method, later) in zip(stages.items(), handovers, strict=True):
        if later is not method and (lost := find_lost_tensors(method, later, plain)):
            problems.append(f"after stage {name}, {lost} Train the same method in both stages.")
        problems += _find_image_problems(f"stages.{name}", stage, splits)
        problems += (f"stages.{name}.{each}" for each in _find_part_problems(stage, method))
        problems += (f"stages.{name}.{each}" for each in _find_size_problems(stage, method))
        if stage.select and stage.select.metric and splits.val:
            metric = stage.select.metric
            problems += recipe.evaluate.task_problems(splits.val, 2, stage.validation_shots)
            if metric.component.needs_seen and not (method.tags.generalized and splits.seen_val):
                problems.append(
                    f"stages.{name}.select.metric: {metric.name} needs a generalized "
                    "method and held-out seen images. Leave it out for the default."
                )
    return problems


def list_untrained_caveats(recipe: Recipe, splits: Splits) -> list[str]:
    """Say so if the method will score with parts that no stage trains and no checkpoint gives."""
    files, stages = recipe.backbone.options.weights, recipe.active_stages.values()
    is_loaded = isinstance(files, tuple) or (files and not stages)
    is_trained = any(
        stage.objective != PRETRAIN or stage.method_to_train(recipe.method) == recipe.method
        for stage in stages
    )
    counts, choice = ClassCounts(len(splits.train.classes)), recipe.method
    if is_loaded or is_trained or not (parts := list_random_parts(recipe.architecture, counts)):
        return []
    if choice.build(recipe.backbone.build(recipe.preprocess), counts).works_untrained:
        return []
    return [
        f"{choice.name} scores with a random {', '.join(parts)}, which no stage trains. So the "
        "figures say nothing about the method."
    ]


def _find_image_problems(setting: str, stage: Stage, splits: Splits) -> list[str]:
    """Check that the images that a stage draws from are enough."""
    advice = f"Lower {setting}.held_out, or raise the first number of dataset.holdout."
    if (split := splits.named().get(stage.split)) is None:
        return [f"{setting}.held_out needs validation images of the seen classes. {advice}"]
    if stage.held_out:
        split = replace(split, origin="the seen classes' validation images")
        advice = f"{stage.held_out} are to be trained on, and one must be left. {advice}"
        if problems := small_classes(split, stage.held_out + 1, advice):
            return problems
    if (limit := stage.images_per_class) and limit < split.counts.max():
        option = "held_out" if limit == stage.held_out else "per_class"
        split = split.take(rank_in_class(split.labels) < limit)
        split = replace(split, origin=f"what {setting}.{option} keeps")
    return stage.sampler.component.problems(stage.sampler.options, split, f"{setting}.sampler")


def _find_size_problems(stage: Stage, method: Method) -> Iterator[str]:
    """Check that a method makes features of one shape from images of each of a stage's `sizes`."""
    if stage.sizes and (stage.views or stage.cache):
        yield "sizes can't go with views or cache, which keep the layers' output at one size."
    backbone = method.backbone
    for size in sorted({size for size in stage.sizes if size < backbone.preprocess.size}):
        try:
            with torch.no_grad():
                features = method.eval().encode(F.interpolate(backbone.blank_image(), size))
            fits = features.shape[1:] == backbone.output_shape(method.encode)
        except (RuntimeError, AssertionError, ValueError):
            fits = False
        if not fits:
            yield f"sizes: {method.name} on {backbone.name} can't take {size}×{size} images."


def _find_part_problems(stage: Stage, method: Method) -> Iterator[str]:
    """Check the parts of a method that a stage names, and its optimiser."""
    parameters = [name for name, _ in method.named_parameters()]
    parts = {name.partition(".")[0] for name in parameters}
    for option, named in (("freeze", stage.freeze), ("lr_scale", stage.lr_scale)):
        for part in named:
            if not any(is_within(name, part) for name in parameters):
                yield f'{option}: {method.name} has no part "{part}". {suggest(part, parts)}'
    try:
        stage.build_optimizer([("trial", torch.nn.Parameter(torch.zeros(2, 2)))])
    except UserError as error:
        yield f"optimizer: {error}"
    try:
        frozen = list_frozen_parts(stage, method)
    except UserError as error:
        yield str(error)
    else:
        if all(is_among(name, frozen) for name in parameters):
            yield f"freeze leaves {method.name} nothing to train."
