"""A recipe checked against its data, before any image is decoded."""

import copy
from dataclasses import dataclass, field, replace
from itertools import pairwise

from fsl_core.data.dataset import Splits, small_classes
from fsl_core.data.resolution import with_room_for_crops
from fsl_core.data.split import rank_in_class
from fsl_core.data.survey import crop_warnings, value_range
from fsl_core.errors import UserError, counted
from fsl_core.evaluation.probes import check_features
from fsl_core.methods.method import PRETRAIN
from fsl_core.methods.task import ClassCounts
from fsl_core.model.checkpoint import load_checkpoint
from fsl_core.model.handover import BACKBONE, find_lost_tensors
from fsl_core.plugins.choice import Choice
from fsl_core.recipe.load import RecipeSource, read_recipe, validate
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.smoke import shrink
from fsl_core.runtime import Runtime, isolated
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
    other: Splits | None = None
    """Those of `evaluate.dataset`."""

    @property
    def tested(self) -> Splits:
        if not self.other:
            return self.splits
        caveats = self.splits.caveats + self.other.caveats
        unseen = {name: getattr(self.other, name) for name in ("val", "test", "test_shots")}
        return replace(self.splits, **unseen, caveats=caveats)


def check(
    recipe: Recipe | RecipeSource,
    overrides: Overrides = (),
    *,
    smoke: bool = False,
    trust_code: bool = False,
) -> Plan:
    """Validate a recipe and its data, or raise a `UserError` with every problem found.

    Args:
        recipe, overrides, smoke, trust_code: As for `run`.

    Returns:
        The plan of the run: its complete `recipe`, its `splits` and its `caveats`.
    """
    given = read_recipe(recipe, overrides)
    return plan_run(recipe if isinstance(recipe, Recipe) else validate(given, trust_code), smoke)


@isolated()
def plan_run(recipe: Recipe, smoke: bool, resumed: bool = False) -> Plan:
    """Plan a valid recipe. One that is `resumed` keeps the preprocessing that it has."""
    plan = plan_evaluation(recipe, smoke)
    plan.recipe = _settled(plan)
    if resumed:
        plan.recipe = plan.recipe.changed(preprocess=recipe.preprocess)
    plan.caveats += _late_pretraining(plan.recipe.active_stages)
    if problems := evaluation_problems(plan) + _training_problems(plan):
        raise UserError(*dict.fromkeys(problems))
    return plan


def plan_evaluation(
    recipe: Recipe,
    smoke: bool = False,
    runtime: Runtime | None = None,
    splits: Splits | None = None,
) -> Plan:
    """The data's splits and caveats, with nothing checked yet."""
    runtime = runtime or Runtime.choose(recipe.device, recipe.precision)
    recipe, caveats = shrink(recipe) if smoke else (recipe, [])
    backbone, other = recipe.backbone, recipe.evaluate.dataset
    # No seen class of the other data set is used, so none needs images to hold out.
    datasets = [recipe.dataset.build(), *([other.changed(holdout=(0, 0)).build()] if other else [])]
    caveats += dict.fromkeys(dataset.caveat for dataset in datasets if dataset.caveat)
    tested, pretrained = datasets[-1], backbone.component.is_pretrained(backbone.options)
    if tested.from_imagenet and pretrained:
        caveats.append(
            f"The pretrained {backbone.name} has most likely seen the unseen classes of "
            f"{tested.name}, in ImageNet. The results aren't comparable with published ones."
        )
    elif tested.known_elsewhere and (pretrained or backbone.options.weights):
        caveats.append(
            f"The weights of {backbone.name} may have seen the new classes of {tested.name}: "
            f"{tested.known_elsewhere} Don't compare with a backbone that was trained from scratch."
        )
    splits = splits or datasets[0].splits()
    return Plan(recipe, splits, runtime, smoke, caveats, datasets[1].splits() if other else None)


def evaluation_problems(plan: Plan) -> list[str]:
    """Also adds the evaluations' caveats to the plan."""
    method = plan.recipe.method.component
    problems: list[str] = []
    if plan.recipe.evaluate.split not in plan.tested.named():
        return ["the data has no validation classes, which the evaluate section asks for."]
    for evaluation in plan.recipe.evaluations():
        problems += evaluation.problems(method, plan.tested) or ()
        plan.caveats += evaluation.caveats(method, plan.tested)
    return list(dict.fromkeys(problems))


def _settled(plan: Plan) -> Recipe:
    """The recipe with what depends on its method and data filled in."""
    recipe = plan.recipe.changed(
        stages={n: _settle(n, s, plan) for n, s in plan.recipe.stages.items()}
    )
    areas = [stage.augment.min_area for stage in recipe.active_stages.values() if stage.augment]
    preprocess = with_room_for_crops(recipe.preprocess, min(areas, default=1), plan.splits.train)
    if plan.splits.unvetted:
        plan.caveats += crop_warnings(plan.splits.train, preprocess, "preprocess.square=")
    if preprocess.value_range is None and (ends := value_range(plan.splits.train)):
        preprocess = preprocess.changed(value_range=ends)
    evaluate = recipe.evaluate
    if recipe.trains_on_novel and len(evaluate.shots) > 1:
        evaluate = evaluate.changed(shots=evaluate.shots[:1])
        plan.caveats.append(
            f"Only {counted(evaluate.shots[0], 'shot')} can be tested, as those are trained on."
        )
    if recipe.held_out:
        plan.caveats.append(
            f"{counted(recipe.held_out, 'validation image')} of each seen class are trained on, "
            "and left out of validation and calibration. The test images are untouched."
        )
    return recipe.changed(preprocess=preprocess, evaluate=evaluate)


def _late_pretraining(stages: dict[str, Stage]) -> list[str]:
    return [
        f"Stage {later} pre-trains after stage {earlier}. Stages run in the order in which the "
        "recipe names them."
        for earlier, later in pairwise(stages)
        if stages[later].objective == PRETRAIN != stages[earlier].objective
    ]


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
    joint = method.tags.generalized and plan.splits.seen_val and stage.objective != PRETRAIN
    metrics = (entry.component for entry in plan.recipe.registry().entries("metric"))
    metric = next(each for each in metrics if each.selects and each.needs_seen == bool(joint))
    return stage.changed(select=stage.select.changed(metric=Choice(metric, metric.Options())))


def _training_problems(plan: Plan) -> list[str]:
    """Builds each network once, which also tries its input size, options and checkpoint."""
    recipe, train, problems = plan.recipe, plan.splits.train, []
    novel = plan.tested.named().get(recipe.evaluate.split) if recipe.trains_on_novel else None
    counts = ClassCounts(len(train.classes), len(novel.classes) if novel else 0)
    try:
        backbone = recipe.backbone.build(recipe.preprocess)
        backbone.output_shape(backbone.forward)
        if path := backbone.options.weights:
            load_checkpoint(backbone.network(), path, backbone.adapted)
        choices = [
            *(trainee(s, recipe.method) for s in recipe.active_stages.values()),
            recipe.method,
        ]
        built = {repr(each): each for each in choices}
        methods = {key: each.build(copy.deepcopy(backbone), counts) for key, each in built.items()}
        for method in methods.values():
            check_features(method)
    except UserError as error:
        return list(error.problems)
    plain = backbone.state_dict(prefix=BACKBONE)
    handovers = pairwise(methods[repr(choice)] for choice in choices)
    for (name, stage), (method, later) in zip(recipe.active_stages.items(), handovers, strict=True):
        select = stage.select
        if later is not method and (lost := find_lost_tensors(method, later, plain)):
            problems.append(f"after stage {name}, {lost} Train the same method in both stages.")
        problems += _image_problems(name, stage, plan.splits)
        problems += stage_problems(name, stage, method)
        if select and select.metric and plan.splits.val:
            shots = stage.validation_shots
            problems += recipe.evaluate.task_problems(plan.splits.val, 2, shots)
            can_test_seen = method.tags.generalized and plan.splits.seen_val
            if select.metric.component.needs_seen and not can_test_seen:
                problems.append(
                    f"stages.{name}.select.metric: {select.metric.name} needs a generalized "
                    "method and held-out seen images. Leave it out for the default."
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
