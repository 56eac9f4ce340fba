"""The one scoring loop: tasks in batches, on features that are computed once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsl_core import distributed
from fsl_core.data.images import Images
from fsl_core.data.split import Indices
from fsl_core.episodes.sampler import PADDING, Draw
from fsl_core.errors import Diverged, RunError
from fsl_core.evaluation.probes import check_independence
from fsl_core.evaluation.scored import UNKNOWN, Scored
from fsl_core.evaluation.seen_scores import SeenScores, SeenTable, SharedSeenScores
from fsl_core.evaluation.tasks import check_test_tasks, evenly_long, shuffle_order
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import Support
from fsl_core.runtime import Runtime

CPU_CHUNK, GPU_CHUNK = 2**21, 2**27
"""Numbers in a chunk's features and scores. On a CPU, chunks that fit its cache are fastest."""
CPU_PIECES = 4
"""A task that overflows a chunk is cut this much finer, to keep its queries in a core's cache."""
PROBED_TASKS, PROBED_QUERIES = 2, 64


@dataclass
class Scorer:
    """Scores a method on tasks, from features and labels."""

    method: Method
    runtime: Runtime
    look_up: Callable[[Indices], Tensor]
    """Gives the features [n,...] of some of the M images."""
    labels: Indices
    """[M]. They count the unseen classes, and then any seen ones."""
    n_unseen: int
    """How many unseen classes there are."""
    names: Sequence[str]
    """Their readable names, if the method uses names."""
    needs_probe: bool = True
    """Whether the method is yet to be checked for scores that mix tasks or queries."""

    def __post_init__(self) -> None:
        self.n_seen = self.method.counts.seen if self.labels.max() >= self.n_unseen else 0
        self._table: SeenTable | None = None
        self._chunk = GPU_CHUNK if self.runtime.on_gpu else CPU_CHUNK
        self._feature_size = self.features(np.zeros(1, np.int64)).numel()

    @classmethod
    def of(cls, encoder: Encoder, unseen: Images, seen: Images | None = None) -> "Scorer":
        """Make a scorer whose indices count the `unseen` images, and then any `seen` ones."""
        images = unseen.joined(seen) if seen else unseen
        look_up = encoder.make_look_up(images)
        classes = len(unseen.classes), unseen.names
        return cls(encoder.method, encoder.runtime, look_up, images.labels, *classes)

    def score(
        self,
        blocks: Iterable[Draw],
        trained_as: Indices | None = None,
        jointly: bool = False,
        share_of: int | None = None,
    ) -> Iterator[Scored]:
        """Chunks of all tasks or, of `share_of` tasks, this process's share."""
        self.method.eval()
        done = 0
        for block in blocks:
            check_test_tasks(
                block, len(self.labels), self.n_unseen, not self.method.tags.uses_names
            )
            for even in evenly_long(block):
                ways, images = even.classes.shape[1], even.query.shape[1] + even.support[0].size
                step = max(self._images_in_chunk(ways + self.n_seen * jointly) // images, 1)
                for start in range(0, len(even), step):
                    tasks = even[start : start + step]
                    if share_of is None or distributed.owns(done + start, share_of):
                        yield from self._score_within_memory(tasks, trained_as, jointly)
                done += len(even)

    def features(self, index: Indices) -> Tensor:
        """Images [...] → features [...,D]."""
        flat = self.look_up(index.ravel())
        return flat.view(*index.shape, *flat.shape[1:])

    def _score_within_memory(
        self, tasks: Draw, trained_as: Indices | None, jointly: bool
    ) -> Iterator[Scored]:
        """A method's working memory is unknown, so chunks are halved when a GPU's runs out."""
        try:
            scored = self._score(tasks, trained_as, jointly)
        except torch.OutOfMemoryError:
            if len(tasks) == 1 and self._chunk <= CPU_CHUNK:
                raise
        else:
            self._probe(tasks, trained_as)
            yield scored
            return
        self._chunk, half = max(self._chunk // 2, CPU_CHUNK), len(tasks) // 2
        for part in filter(len, (tasks[:half], tasks[half:])):
            yield from self._score_within_memory(part, trained_as, jointly)

    def _probe(self, tasks: Draw, trained_as: Indices | None) -> None:
        if self.needs_probe:
            self.needs_probe, tasks = False, tasks[:PROBED_TASKS]
            query = tasks.query[:, : None if self.method.tags.transductive else PROBED_QUERIES]
            check_independence(self.method, self._support(tasks, trained_as), self.features(query))

    @torch.no_grad()
    def _score(self, tasks: Draw, trained_as: Indices | None, jointly: bool) -> Scored:
        method, support = self.method, self._support(tasks, trained_as)
        state, labels = method.adapt(support), self.runtime.tensor(self._labels(tasks))

        def ask(score: Callable[[Any, Tensor], Tensor], width: int) -> Tensor:
            return self._in_pieces(partial(score, state), tasks.query, width)

        if jointly and self.n_seen:
            scores = ask(method.score_all, self.n_seen + support.ways)
            scored = Scored.of(scores, labels, self.n_seen)
        else:
            scored = Scored(ask(method.score, support.ways), None, labels)
            if self.n_seen and self._seen_scores_vary:
                scored.seen = SeenScores(ask(method.score_seen, self.n_seen))
            elif self.n_seen:
                rows = self.runtime.tensor(tasks.query)
                scored.seen = SharedSeenScores(self._seen_table(tasks), rows)
        if method.tags.scores_unknowns:
            scored.unknown_scores = ask(lambda *a: method.score_unknown(*a)[..., None], 1)[..., 0]
        scored.tasks, scored.diagnostics = tasks, method.diagnose(state, support)
        return scored

    def _support(self, tasks: Draw, trained_as: Indices | None) -> Support:
        classes = None if trained_as is None else self.runtime.tensor(trained_as[tasks.classes])
        if tasks.support.min(initial=0) > PADDING:
            support = Support.of(self.features(tasks.support), classes)
        else:
            mask = self.runtime.tensor(tasks.support != PADDING)
            support = Support.padded(self.features(tasks.support.clip(0)), mask, classes)
        if not self.method.tags.uses_names:
            return support
        return self.method.with_names(support, np.array(self.names)[tasks.classes])

    def _in_pieces(self, score: Callable[[Tensor], Tensor], query: Indices, width: int) -> Tensor:
        """`score` of queries [T,Q] → [T,Q,width], taking no more queries at once than fit."""
        if self.method.tags.transductive:
            # All at once, and shuffled, since samplers list the queries class by class.
            order = shuffle_order(query)
            scores = self._checked(score, np.take_along_axis(query, order, 1), width)
            scores = scores.take_along_dim(self.runtime.tensor(order.argsort())[..., None], 1)
        elif (step := self._images_in_chunk(width) // len(query)) >= query.shape[1]:
            scores = self._checked(score, query, width)
        else:
            finer = self.method.tags.cacheable and not self.runtime.on_gpu
            step = max(step // CPU_PIECES if finer else step, 1)
            for start in range(0, query.shape[1], step):
                piece = self._checked(score, query[:, start : start + step], width)
                if start == 0:
                    scores = piece.new_empty(*query.shape, width)
                scores[:, start : start + step] = piece
        if not scores.sum().isfinite() and scores.isnan().any():
            raise Diverged(f"{self.method.name} gave scores that are not numbers (NaN).")
        return scores

    def _checked(self, score: Callable[[Tensor], Tensor], query: Indices, width: int) -> Tensor:
        scores = score(self.features(query))
        if scores.shape != (*query.shape, width):
            raise RunError(
                f"{self.method.name} gave scores of shape {list(scores.shape)}, "
                f"not {[*query.shape, width]}."
            )
        return scores

    @property
    def _seen_scores_vary(self) -> bool:
        return self.method.seen_scores_depend_on_task or self.method.tags.transductive

    def _seen_table(self, tasks: Draw) -> SeenTable:
        if self._table is None:
            one_task = self.method.adapt(self._support(tasks[:1], None))
            score, every = partial(self.method.score_seen, one_task), np.arange(len(self.labels))
            self._table = SeenTable(self._in_pieces(score, every[None], self.n_seen)[0])
        return self._table

    def _labels(self, tasks: Draw) -> Indices:
        """[T,Q]: a seen query's class, S plus an unseen query's place in its task, or `UNKNOWN`."""
        count, ways = tasks.classes.shape
        relabel = np.tile(np.arange(-self.n_unseen, self.n_seen).clip(UNKNOWN), (count, 1))
        np.put_along_axis(relabel, tasks.classes, self.n_seen + np.arange(ways), 1)
        return np.take_along_axis(relabel, self.labels[tasks.query], 1)

    def _images_in_chunk(self, width: int) -> int:
        width += self.n_seen if self._seen_scores_vary else 0
        return self._chunk // (self._feature_size + width)
