"""A recipe checked against its data, before any image is decoded."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fsl_core.data.dataset import Splits, small_classes
from fsl_core.data.resolution import with_room_for_crops
from fsl_core.data.split import rank_in_class
from fsl_core.errors import UserError, counted
from fsl_core.methods.method import PRETRAIN
from fsl_core.methods.task import ClassCounts
from fsl_core.model.weights import load_checkpoint
from fsl_core.plugins.choice import Choice
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.smoke import shrink
from fsl_core.runtime import Runtime
from fsl_core.training.stage import Stage
from fsl_core.training.trainer import stage_problems, trainee


@dataclass
class Plan:
    """A recipe that can be carried out as it stands."""

    recipe: Recipe
    splits: Splits
    runtime: Runtime
    smoke: bool = False
    caveats: list[str] = field(default_factory=list)
    """What readers of the results must know. They are shown, and kept in the provenance."""


def check(recipe: Recipe | str | Path, overrides: Overrides = (), *, smoke: bool = False) -> Plan:
    """Validate a recipe and its data, or raise a `UserError` with every problem found."""
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe, overrides)
    elif overrides:
        raise UserError("overrides go with a recipe's path or name: give them to load_recipe.")
    plan = plan_evaluation(recipe, smoke)
    stages = plan.recipe.stages
    plan.recipe = plan.recipe.changed(stages={n: _settle(n, s, plan) for n, s in stages.items()})
    areas = [s.augment.min_area for s in plan.recipe.active_stages.values() if s.augment]
    preprocess = with_room_for_crops(recipe.preprocess, min(areas, default=1), plan.splits.train)
    plan.recipe = plan.recipe.changed(preprocess=preprocess)
    evaluate = plan.recipe.evaluate
    if plan.recipe.trains_on_novel and len(evaluate.shots) > 1:
        plan.recipe = plan.recipe.changed(evaluate=evaluate.changed(shots=evaluate.shots[:1]))
        plan.caveats.append(
            f"Only {counted(evaluate.shots[0], 'shot')} can be tested, as those are trained on."
        )
    if held_out := plan.recipe.held_out:
        plan.caveats.append(
            f"{counted(held_out, 'validation image')} of each seen class are trained on, and left "
            "out of validation and calibration. The test images are untouched."
        )
    if problems := evaluation_problems(plan) + _training_problems(plan):
        raise UserError(*dict.fromkeys(problems))
    return plan


def plan_evaluation(recipe: Recipe, smoke: bool = False) -> Plan:
    """The data's splits and caveats, with nothing checked yet."""
    runtime = Runtime.choose(recipe.device, recipe.precision)
    caveats: list[str] = []
    if smoke:
        recipe, caveats = shrink(recipe)
    dataset, backbone = recipe.dataset.build(), recipe.backbone
    if dataset.caveat:
        caveats.append(dataset.caveat)
    if dataset.from_imagenet and backbone.component.is_pretrained(backbone.options):
        caveats.append(
            f"The pretrained {backbone.name} has most likely seen the unseen classes of "
            f"{dataset.name}, in ImageNet. The results aren't comparable with published ones."
        )
    return Plan(recipe, dataset.splits(), runtime, smoke, caveats)


def evaluation_problems(plan: Plan) -> list[str]:
    evaluate, splits, method = plan.recipe.evaluate, plan.splits.named(), plan.recipe.method
    tested = evaluate.split
    if tested not in splits or (evaluate.later_classes and "val" not in splits):
        return ["the data has no validation classes, which the evaluate section asks for."]
    problems = _task_problems(plan, tested, max(evaluate.ways), max(evaluate.shots))
    has_seen = method.component.is_generalized() and f"seen_{tested}" in splits
    metrics = [metric.component for metric in evaluate.metrics]
    if not has_seen and all(metric.needs_seen for metric in metrics):
        problems.append(
            f"evaluate.metrics all need seen classes, which {method.name} can't be tested on here."
        )
    if not has_seen:
        for option in evaluate.seen_class_tests:
            problems.append(f"evaluate.{option} needs held-out seen images. Raise dataset.holdout.")
    if evaluate.seen_from_shots:
        advice = "evaluate.seen_from_shots takes the shots from them. Lower evaluate.shots."
        problems += small_classes(plan.splits.train, max(evaluate.shots), advice)
    calibrates = has_seen and evaluate.calibration_tasks and any(m.calibratable for m in metrics)
    if calibrates and not {"val", "seen_val"} <= splits.keys():
        plan.caveats.append("There is no calibration, since the data has no validation images.")
    elif calibrates or evaluate.later_classes:
        problems += _task_problems(plan, "val", 2, max(evaluate.shots))
    return problems


def _task_problems(plan: Plan, split: str, ways: int, shots: int) -> list[str]:
    evaluate = plan.recipe.evaluate
    sampler = evaluate.sampler.changed(ways=ways, shots=shots, queries=evaluate.queries)
    return sampler.component.problems(sampler.options, plan.splits.named()[split], "evaluate")


def _settle(name: str, stage: Stage, plan: Plan) -> Stage:
    """Fill in what depends on the method and the data."""
    choice = trainee(stage, plan.recipe.method)
    method = choice.component
    if stage.steps and not method.trains(stage.objective, choice.options):
        lacks = "no use for it" if stage.objective in method.stages else "no meta-training"
        plan.caveats.append(f"Stage {name} is skipped: {method.name} has {lacks}.")
        return stage.changed(steps=0)
    if not (stage.steps and stage.select):
        return stage
    if plan.splits.val is None:
        plan.caveats.append(
            f"Stage {name} keeps its last weights: there are no validation classes."
        )
        return stage.changed(select=None)
    if stage.select.metric:
        return stage
    joint = method.is_generalized() and plan.splits.seen_val and stage.objective != PRETRAIN
    metric = plan.recipe.registry().find("metric", "hm" if joint else "u_to_u")
    return stage.changed(select=stage.select.changed(metric=Choice(metric, metric.Options())))


def _training_problems(plan: Plan) -> list[str]:
    """Builds each network once, which also tries its input size, options and checkpoint."""
    recipe, train, problems = plan.recipe, plan.splits.train, []
    novel = plan.splits.named().get(recipe.evaluate.split) if recipe.trains_on_novel else None
    counts = ClassCounts(len(train.classes), len(novel.classes) if novel else 0)
    try:
        backbone = recipe.architecture.build(counts).backbone
        backbone.output_shape(backbone.forward)
        if path := backbone.options.weights:
            load_checkpoint(backbone.network(), path)
    except UserError as error:
        return list(error.problems)
    for name, stage in recipe.active_stages.items():
        select = stage.select
        method = trainee(stage, recipe.method).build(backbone, counts)
        problems += _image_problems(name, stage, plan.splits)
        problems += stage_problems(name, stage, method)
        if select and select.metric:
            problems += _task_problems(plan, "val", 2, select.shots or stage.shots or 1)
            can_test_seen = method.is_generalized() and plan.splits.seen_val
            if select.metric.component.needs_seen and not can_test_seen:
                problems.append(
                    f"stages.{name}.select.metric: {select.metric.name} needs a generalized "
                    "method and held-out seen images. Use u_to_u."
                )
    return problems


def _image_problems(name: str, stage: Stage, splits: Splits) -> list[str]:
    """Whether the images that a stage draws from are enough."""
    split, setting = splits.train, f"stages.{name}"
    if stage.held_out:
        advice = f"Lower {setting}.held_out, or raise the first number of dataset.holdout."
        if splits.seen_val is None:
            return [f"{setting}.held_out needs validation images of the seen classes. {advice}"]
        split = replace(splits.seen_val, origin="the seen classes' validation images")
        advice = f"{stage.held_out} are to be trained on, and one must be left. {advice}"
        if problems := small_classes(split, stage.held_out + 1, advice):
            return problems
    for option, most in (("held_out", stage.held_out), ("per_class", stage.per_class)):
        if most and most < split.counts.max():
            split = split.take(rank_in_class(split.labels) < most)
            split = replace(split, origin=f"what {setting}.{option} keeps")
    return stage.sampler.component.problems(stage.sampler.options, split, f"{setting}.sampler")
