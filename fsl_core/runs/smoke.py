"""A recipe cut down to a few steps and tasks of every stage."""

from dataclasses import replace

from fsl_core.data.dataset import Splits
from fsl_core.data.split import rank_in_class
from fsl_core.errors import UserError
from fsl_core.recipe.schema import Recipe
from fsl_core.training.stage import Stage

STEPS, TASKS, QUERIES, DRAWS = 2, 4, 2, 2
MIN_HELD_OUT = 2
"""A shot and a query. With fewer to spare, a stage takes the training images."""


def shrink(recipe: Recipe) -> tuple[Recipe, list[str]]:
    """The small recipe, and sentences that say how its protocol differs."""
    notes = ["This is a smoke run of a few steps and tasks: its figures mean nothing."]
    try:
        splits = recipe.dataset.build().splits()
    except UserError:  # perhaps too few images to hold out; any other problem comes up again
        holdout, recipe = recipe.dataset.options.holdout, _with_dataset(recipe, holdout=(1, 1))
        splits = recipe.dataset.build().splits()
        notes.append(f"--smoke lowered dataset.holdout from {list(holdout or ())} to [1, 1].")

    evaluate = recipe.evaluate
    if evaluate.dataset:
        other = evaluate.dataset.changed(holdout=(0, 0)).build().splits()
        splits = replace(splits, val=other.val, test=other.test)
    images = min(int(split.counts.min()) for split in (splits.val, splits.test) if split)
    classes = len((splits.named().get(evaluate.split) or splits.test).classes)
    shots = list(dict.fromkeys(min(count, max(images - 1, 1)) for count in evaluate.shots))
    protocol = {
        "ways": list(dict.fromkeys(min(count, max(classes, 2)) for count in evaluate.ways)),
        "shots": shots,
        "queries": max(min(evaluate.queries, QUERIES, images - max(shots)), 1),
    }
    notes += [
        f"--smoke lowered evaluate.{name} from {getattr(evaluate, name)} to {value}."
        for name, value in protocol.items()
        if value != getattr(evaluate, name)
    ]
    evaluate = evaluate.changed(
        **protocol,
        tasks=min(evaluate.tasks, TASKS),
        calibration_tasks=min(evaluate.calibration_tasks, TASKS),
        draws=min(evaluate.draws, DRAWS),
    )
    limit, chosen = max(shots) + evaluate.queries, evaluate.evaluations
    evaluate = evaluate.changed(
        dataset=evaluate.dataset and evaluate.dataset.changed(limit=limit),
        evaluations=[e.changed(**e.component.smoke_options(e.options)) for e in chosen],
    )
    recipe = _with_dataset(recipe, limit=limit)
    splits = recipe.dataset.build().splits()
    stages = {name: _shrink(stage, splits, max(shots)) for name, stage in recipe.stages.items()}
    return recipe.changed(stages=stages, evaluate=evaluate), notes


def _with_dataset(recipe: Recipe, **options: object) -> Recipe:
    return recipe.changed(dataset=recipe.dataset.changed(**options))


def _shrink(stage: Stage, splits: Splits, most_shots: int) -> Stage:
    sampler, select = stage.sampler, stage.select
    if stage.held_out and splits.seen_val:
        held_out = min(stage.held_out, int(splits.seen_val.counts.min()) - 1)
        stage = stage.changed(held_out=held_out if held_out >= MIN_HELD_OUT else 0)
    split = splits.named().get(stage.split, splits.train)
    split = split.take(rank_in_class(split.labels) < (stage.images_per_class or len(split)))
    sampler = sampler.changed(**sampler.component.smoke_options(sampler.options, split))
    if select:
        shots = min(stage.validation_shots, most_shots)
        select = select.changed(every=STEPS, tasks=min(select.tasks, TASKS), shots=shots)
    steps = min(stage.steps, STEPS)
    return stage.changed(steps=steps, sampler=sampler, select=select, accumulate=1)
