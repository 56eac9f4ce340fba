"""Test tasks and fixed shots, as indices."""

from collections.abc import Iterator

import numpy as np

from fsl_core.data.images import Images
from fsl_core.data.split import Indices, rank_in_class
from fsl_core.episodes.episodes import distinct
from fsl_core.episodes.sampler import Draw, Sampler
from fsl_core.evaluation.protocol import Protocol
from fsl_core.plugins.choice import Choice

BLOCK = 500
"""Tasks are drawn this many at a time, so task t is the same however many are asked for."""
UNSEEN, SEEN, FIXED = range(3)


def fixed_shots(images: Images, shots: int, seed: int, draw: int) -> Indices:
    """[classes, shots]: one draw of the images that stand for each class."""
    order = np.random.default_rng([seed, FIXED, draw]).permutation(len(images))
    chosen = order[rank_in_class(images.labels[order]) < shots]
    return chosen[np.argsort(images.labels[chosen], kind="stable")].reshape(-1, shots)


def draw_tasks(
    protocol: Protocol,
    sampler: Choice[Sampler],
    labels: Indices,
    n_seen: int,
    fixed: Indices | None,
) -> Iterator[Draw]:
    """Blocks of tasks on unseen images with `labels`, and `n_seen` seen images that follow them.

    With `fixed` shots those are every task's support, and never a query.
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
    for block, start in enumerate(range(0, protocol.tasks, BLOCK)):
        tasks = episodes.draw(block)
        support = pool[tasks.support] if fixed is None else fixed[tasks.classes]
        query = pool[tasks.query]
        if n_seen:
            generator = np.random.default_rng([*seed, SEEN, block])
            seen = distinct(generator, np.full(BLOCK, n_seen), query.shape[1])
            query = np.concatenate([query, len(labels) + seen], 1)
        yield Draw(tasks.classes, support, query)[: protocol.tasks - start]
