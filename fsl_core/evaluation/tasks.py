"""Test tasks, as indices."""

import zlib
from collections.abc import Iterator

import numpy as np

from fsl_core.components.choice import Choice
from fsl_core.data.split import Indices
from fsl_core.episodes.episodes import distinct
from fsl_core.episodes.sampler import PADDING, Draw, Sampler, check_draw
from fsl_core.errors import UserError
from fsl_core.evaluation.protocol import Protocol

BLOCK = 500
"""Tasks are drawn this many at a time, so task t is the same however many are asked for."""
UNSEEN, SEEN = range(2)


def draw_tasks(
    protocol: Protocol,
    sampler: Choice[Sampler],
    labels: Indices,
    n_seen: int,
    fixed: Indices | None,
) -> Iterator[Draw]:
    """Blocks of tasks on unseen images with `labels`, and `n_seen` seen images that follow them.

    With `fixed` shots [classes,K] those are every task's support, and never a query.
    """
    pool = np.arange(len(labels))
    pool = pool if fixed is None else np.setdiff1d(pool, fixed)
    seed = [protocol.seed, protocol.stream, protocol.ways, protocol.shots]
    episodes = sampler.changed(
        ways=protocol.ways,
        shots=protocol.shots if fixed is None else 0,
        queries=protocol.queries,
        seen_queries=0,
        tasks=BLOCK,
    ).build(labels[pool], [*seed, UNSEEN])
    images, who = np.append(pool, PADDING), f"the sampler {sampler.name}"
    for block, start in enumerate(range(0, protocol.tasks, BLOCK)):
        tasks = episodes.draw(block)
        check_draw(tasks, len(pool), labels.max() + 1, who)
        if len(tasks) != BLOCK:
            raise UserError(f"{who} drew {len(tasks)} tasks, where its options.tasks is {BLOCK}.")
        support = images[tasks.support] if fixed is None else fixed[tasks.classes]
        query = images[tasks.query]
        if n_seen:
            generator = np.random.default_rng([*seed, SEEN, block])
            seen = len(labels) + distinct(generator, np.full(BLOCK, n_seen), query.shape[1])
            query = np.concatenate([query, np.where(query == PADDING, PADDING, seen)], 1)
        yield Draw(tasks.classes, support, query)[: protocol.tasks - start]


def check_test_tasks(tasks: Draw, images: int, classes: int, needs_shots: bool) -> None:
    """Besides what holds for any draw: there is something to learn from, and it isn't asked."""
    check_draw(tasks, images, classes, "the evaluation")
    if not ((tasks.support.size or not needs_shots) and (tasks.query != PADDING).any(1).all()):
        raise UserError("a test task has no shots or no queries. Mend its sampler or evaluation.")
    # Shots get even numbers and queries odd ones, so an image that is both ends up in a pair.
    shots = tasks.support.reshape(len(tasks), tasks.support[:1].size)
    marked = np.sort(np.hstack([2 * shots, 2 * tasks.query + 1]))
    both = (marked[:, :-1] ^ marked[:, 1:] == 1) & (marked[:, :-1] >= 0)
    if both.any():
        raise UserError(
            f"a test task has image {marked[:, 1:][both][0] // 2} both as a shot and as a query, "
            "which would flatter every method. Mend its sampler or evaluation."
        )


def shuffle_order(query: Indices) -> Indices:
    """Draw an order for each task's queries [T,Q], so that a place says nothing of a class.

    It depends on the task alone, and not on the chunk or process that scores it.
    """
    generators = (np.random.default_rng(zlib.crc32(row.tobytes())) for row in query)
    return np.stack([each.permutation(query.shape[1]) for each in generators])


def evenly_long(tasks: Draw) -> Iterator[Draw]:
    """Runs of tasks with as many queries, so that no method or metric sees a padded one."""
    kept = tasks.query != PADDING
    if kept.all():
        yield tasks
        return
    ends = [*np.flatnonzero(np.diff(kept.sum(1))) + 1, len(tasks)]
    for start, end in zip([0, *ends], ends, strict=False):
        run = tasks[start:end]
        yield Draw(run.classes, run.support, run.query[kept[start:end]].reshape(len(run), -1))
