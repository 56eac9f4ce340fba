"""Planning: a recipe is completed from its data and checked, once, before any image is decoded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from fsl_core.components.choice import Choice
from fsl_core.data.dataset import Dataset, Splits
from fsl_core.data.quality.cross_dataset import with_unseen_of
from fsl_core.data.quality.survey import crop_warnings, value_range, with_room_for_crops
from fsl_core.errors import UserError, counted
from fsl_core.interfaces.method import PRETRAIN
from fsl_core.recipe.load import RecipeSource, read_recipe, validate
from fsl_core.recipe.reading import Overrides
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.problems import (
    find_evaluation_problems,
    find_training_problems,
    list_untrained_caveats,
)
from fsl_core.runs.smoke import shrink
from fsl_core.runtime import Runtime, isolated
from fsl_core.training.stage import Stage


@dataclass
class Plan:
    """A recipe with its data's splits, and what readers of its results must be told."""

    recipe: Recipe
    smoke: bool = False
    caveats: list[str] = field(default_factory=list)
    tracks_live: bool = True
    """If not, a tracker that can record the run's folder afterwards doesn't listen to the run."""
    is_trial: bool = False
    """A trial of a search saves its results, but no model or report."""

    @cached_property
    def runtime(self) -> Runtime:
        return Runtime.choose(self.recipe.device, self.recipe.precision)

    @cached_property
    def splits(self) -> Splits:
        return self.recipe.dataset.build().splits()

    @cached_property
    def tested(self) -> Splits:
        """`splits`, with the unseen classes of any `evaluate.dataset` in place of its own."""
        return self.with_tested_classes(self.splits)

    def with_tested_classes(self, own: Splits) -> Splits:
        """Return `tested`, for the recipe's own splits before or after they are screened."""
        settings = self.recipe.evaluate
        if not settings.dataset:
            return own
        first, second = self.recipe.dataset.component, settings.dataset.component
        same_origin = first is not second and first.from_imagenet and second.from_imagenet
        return with_unseen_of(own, self._other_splits, settings.keep_shared, same_origin)

    @cached_property
    def _other_splits(self) -> Splits:
        assert self.recipe.evaluate.dataset
        # None of its seen classes is used.
        return self.recipe.evaluate.dataset.changed(holdout=(0, 0)).build().splits()

    def check_evaluation(self) -> list[str]:
        """Add the caveats of the data and the evaluations, and return the evaluations' problems."""
        recipe, problems = self.recipe, find_evaluation_problems(self.recipe, self.tested)
        self.caveats += _list_data_caveats(recipe)
        for evaluation in () if problems else recipe.evaluations():
            self.caveats += evaluation.caveats(recipe.method.component, self.tested)
        return problems


class Listings:
    """Lists a data set once for many plans. It keeps the latest, as rows with one come together."""

    def __init__(self) -> None:
        self._latest: tuple[Choice[Dataset], Splits] | None = None

    def __call__(self, dataset: Choice[Dataset]) -> Splits:
        if not (self._latest and self._latest[0] == dataset):
            self._latest = dataset, dataset.build().splits()
        return self._latest[1]


def check(
    recipe: Recipe | RecipeSource,
    overrides: Overrides = (),
    *,
    smoke: bool = False,
    trust_code: bool = False,
) -> Plan:
    """Validate a recipe and its data, or raise a `UserError` with every problem found.

    Args:
        recipe: A path, a built-in's name, a mapping, or what `load_recipe` returned.
        overrides: Settings to change, as `["a.b=1"]` or `{"a.b": 1}`.
        smoke: Cut it to a few steps and tasks of every stage.
        trust_code: Run the plugin files of a stored run's recipe, though this user never has.

    Returns:
        The plan of the run: its complete `recipe`, its `splits` and its `caveats`.

    Example:
        >>> len(check("quickstart").splits.test.classes)
        20
    """
    given = read_recipe(recipe, overrides)
    valid = recipe if isinstance(recipe, Recipe) else validate(given, trust_code)
    runtime = Plan(valid).runtime  # so that a missing GPU is reported before the data is listed
    plan = plan_run(valid, smoke)
    plan.runtime = runtime
    return plan


@isolated()
def plan_run(
    recipe: Recipe, smoke: bool, resumed: bool = False, listings: Listings | None = None
) -> Plan:
    """Complete and check a valid recipe. One that is `resumed` keeps its preprocessing."""
    recipe, notes = shrink(recipe) if smoke else (recipe, [])
    plan = Plan(recipe, smoke, notes)
    if listings:
        plan.splits = listings(recipe.dataset)
    stages = {name: _complete_stage(name, stage, plan) for name, stage in recipe.stages.items()}
    plan.recipe = recipe = recipe.changed(stages=stages)
    if not resumed:
        plan.recipe = recipe = _complete_preprocess(plan)
    if recipe.trains_on_novel and len(shots := recipe.evaluate.shots) > 1:
        plan.recipe = recipe = recipe.changed(evaluate=recipe.evaluate.changed(shots=shots[:1]))
        plan.caveats.append(
            f"Only {counted(shots[0], 'shot')} can be tested, as those are trained on."
        )
    plan.caveats += _list_training_caveats(recipe)
    problems = plan.check_evaluation() + find_training_problems(recipe, plan.splits, plan.tested)
    if problems:
        raise UserError(*dict.fromkeys(problems))
    plan.caveats += list_untrained_caveats(recipe, plan.splits)
    return plan


def _complete_stage(name: str, stage: Stage, plan: Plan) -> Stage:
    """Skip a stage that has no work, and choose the metric by which it selects its weights."""
    choice = stage.method_to_train(plan.recipe.method)
    method = choice.component
    if stage.skip_if_loaded and plan.recipe.backbone.options.weights:
        return stage.changed(steps=0)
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
    metrics = plan.recipe.registry().components("metric")
    metric = next(each for each in metrics if each.selects and each.needs_seen == bool(joint))
    return stage.changed(select=stage.select.changed(metric=Choice(metric, metric.Options())))


def _complete_preprocess(plan: Plan) -> Recipe:
    """Fill in the stored size and the range of values, which depend on the training images."""
    recipe, train = plan.recipe, plan.splits.train or plan.splits.test_shots or plan.splits.test
    areas = [stage.augment.min_area for stage in recipe.active_stages.values() if stage.augment]
    preprocess = with_room_for_crops(recipe.preprocess, min(areas, default=1), train)
    if recipe.dataset.component.own_photos:
        plan.caveats += crop_warnings(train, preprocess, "preprocess.square=")
    if preprocess.value_range is None and (ends := value_range(train, preprocess.jpeg2000)):
        preprocess = preprocess.changed(value_range=ends)
    return recipe.changed(preprocess=preprocess)


def _list_training_caveats(recipe: Recipe) -> Iterator[str]:
    is_fixed = all("backbone" in stage.freeze for stage in recipe.active_stages.values())
    if recipe.backbone.options.lora and is_fixed:
        yield "No stage trains the adapter: there is none, or each freezes the backbone."
    if recipe.held_out:
        yield (
            f"{counted(recipe.held_out, 'validation image')} of each seen class are trained on, "
            "and left out of validation and calibration. The test images are untouched."
        )
    for (earlier, first), (later, second) in pairwise(recipe.active_stages.items()):
        if second.objective == PRETRAIN != first.objective:
            yield f"Stage {later} pre-trains after stage {earlier}, as the recipe names it later."


def _list_data_caveats(recipe: Recipe) -> Iterator[str]:
    datasets = recipe.datasets
    yield from dict.fromkeys(dataset.caveat for dataset in datasets if dataset.caveat)
    backbone, tested = recipe.backbone, datasets[-1]
    pretrained = backbone.component.is_pretrained(backbone.options)
    if tested.from_imagenet and pretrained:
        yield (
            f"The pretrained {backbone.name} has most likely seen the unseen classes of "
            f"{tested.name}, in ImageNet. The results aren't comparable with published ones."
        )
    elif tested.known_elsewhere and (pretrained or backbone.options.weights):
        yield (
            f"The weights of {backbone.name} may have seen the new classes of {tested.name}: "
            f"{tested.known_elsewhere} Don't compare with a backbone that was trained from scratch."
        )
