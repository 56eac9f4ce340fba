"""Scores tasks in batches, on features that are computed once."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsl_core import distributed
from fsl_core.data.images import Images
from fsl_core.data.split import Indices
from fsl_core.episodes.sampler import Draw, Sampler
from fsl_core.errors import RunError
from fsl_core.evaluation.protocol import Protocol
from fsl_core.evaluation.scored import Scored
from fsl_core.evaluation.seen_scores import SeenScores, SeenTable, SharedSeenScores
from fsl_core.evaluation.tasks import draw_tasks
from fsl_core.methods.task import Support
from fsl_core.model.encoder import Encoder
from fsl_core.plugins.choice import Choice

CPU_CHUNK, GPU_CHUNK = 2**21, 2**27
"""Numbers in a chunk's features and scores. On a CPU, chunks that fit its cache are fastest."""
CPU_PIECES = 4
"""A task that overflows a chunk is cut this much finer, to keep its queries in a core's cache."""


class Scorer:
    """A method on one split of unseen images and, for generalized tasks, one of seen images.

    Image indices count the unseen images, then the seen ones.
    """

    def __init__(self, encoder: Encoder, unseen: Images, seen: Images | None = None) -> None:
        self.encoder, self.unseen, self.seen = encoder, unseen, seen
        self.method, self.runtime = encoder.method, encoder.runtime
        self.images = unseen.joined(seen) if seen else unseen
        self.n_seen = self.method.counts.seen if seen else 0
        self._table: SeenTable | None = None
        if self.method.cacheable:
            self._features = torch.cat([encoder.features(part) for part in (unseen, seen) if part])
        self._feature_size = self.features(np.zeros(1, np.int64)).numel()

    def tasks(
        self, protocol: Protocol, sampler: Choice[Sampler], fixed: Indices | None = None
    ) -> Iterator[Scored]:
        """This process's share of a protocol's tasks, in chunks.

        `fixed` gives the shots that the method was trained on, if it was.
        """
        self.method.eval()
        n_seen_images = len(self.seen or ())
        done = 0
        for block in draw_tasks(protocol, sampler, self.unseen.labels, n_seen_images, fixed):
            images = block.query.shape[1] + block.support[0].size
            step = max(self._images_in_chunk(protocol.ways) // images, 1)
            for start in range(0, len(block), step):
                if distributed.owns(done + start, protocol.tasks):
                    yield self._score(block[start : start + step], trained=fixed is not None)
            done += len(block)

    def features(self, index: Indices) -> Tensor:
        """Images [...] → features [...,D]."""
        if self.method.cacheable:
            flat = self._features.index_select(0, self.runtime.tensor(index.ravel()))
        else:
            flat = self.encoder.encode(self.images.gather(index.ravel()))
        return flat.view(*index.shape, *flat.shape[1:])

    def in_pieces(self, score: Callable[[Tensor], Tensor], query: Indices, width: int) -> Tensor:
        """`score` of queries [T,Q] → [T,Q,width], taking no more queries at once than fit."""
        step = self._images_in_chunk(width) // len(query)
        finer = step < query.shape[1] and not self.runtime.on_gpu and self.method.cacheable
        step = max(step // CPU_PIECES if finer else step, 1)
        for start in range(0, query.shape[1], step):
            index = query[:, start : start + step]
            piece = score(self.features(index))
            if piece.shape != (*index.shape, width):
                raise RunError(
                    f"{self.method.name} gave scores of shape {list(piece.shape)}, "
                    f"not {[*index.shape, width]}."
                )
            if start == 0:
                scores = piece.new_empty(*query.shape, width)
            scores[:, start : start + step] = piece
        if not scores.sum().isfinite() and scores.isnan().any():
            raise RunError(f"{self.method.name} gave scores that are not numbers (NaN).")
        return scores

    @torch.no_grad()
    def _score(self, tasks: Draw, trained: bool) -> Scored:
        classes = self.runtime.tensor(tasks.classes + self.method.counts.seen) if trained else None
        support = Support.of(self.features(tasks.support), classes)
        state = self.method.adapt(support)
        return Scored(
            self.in_pieces(partial(self.method.score, state), tasks.query, support.ways),
            self._score_seen(state, tasks) if self.seen else None,
            self.runtime.tensor(self._labels(tasks)),
            tasks,
            self.method.diagnose(state, support),
        )

    def _score_seen(self, state: Any, tasks: Draw) -> SeenScores:
        if self.method.seen_scores_depend_on_task:
            score = partial(self.method.score_seen, state)
            return SeenScores(self.in_pieces(score, tasks.query, self.n_seen))
        if self._table is None:
            one_task = self.method.adapt(Support.of(self.features(tasks.support[:1])))
            score, every = partial(self.method.score_seen, one_task), np.arange(len(self.images))
            self._table = SeenTable(self.in_pieces(score, every[None], self.n_seen)[0])
        return SharedSeenScores(self._table, self.runtime.tensor(tasks.query))

    def _labels(self, tasks: Draw) -> Indices:
        """[T,Q]: a seen query's class, or S plus an unseen query's place in its task."""
        count, ways = tasks.classes.shape
        n_unseen = len(self.unseen.classes)
        relabel = np.tile(np.arange(-n_unseen, self.n_seen), (count, 1))
        np.put_along_axis(relabel, tasks.classes, self.n_seen + np.arange(ways), 1)
        return np.take_along_axis(relabel, self.images.labels[tasks.query], 1)

    def _images_in_chunk(self, width: int) -> int:
        width += self.n_seen if self.method.seen_scores_depend_on_task else 0
        return (GPU_CHUNK if self.runtime.on_gpu else CPU_CHUNK) // (self._feature_size + width)
