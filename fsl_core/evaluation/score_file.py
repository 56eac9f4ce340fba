"""Writes the raw scores of a protocol, for other tools."""

import tempfile
from pathlib import Path

import numpy as np

from fsl_core import distributed
from fsl_core.components.hooks import hookimpl
from fsl_core.errors import UserError
from fsl_core.evaluation.protocol import Protocol
from fsl_core.evaluation.scored import Scored
from fsl_core.files import atomic, refuse_existing


class ScoreFile:
    """Saves the first protocol's `scores` [T,Q,S+N], `labels` [T,Q] and `n_seen` as .npz.

    Scores go through a temporary file, since 10,000 tasks' worth may not fit in memory.
    """

    def __init__(self, path: Path) -> None:
        if distributed.is_launched():
            raise UserError(
                "--save-scores needs all tasks in one process. Run it without torchrun."
            )
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a new file, such as {path / 'scores.npz'}.")
        refuse_existing(path)
        self.path = path
        self._labels: list[np.ndarray] = []
        self._done = False

    @hookimpl
    def fsl_eval_chunk(self, protocol: Protocol, scored: Scored) -> None:
        if self._done:
            return
        scores = scored.scores.cpu().numpy()
        if not self._labels:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.path.parent) as file:
                shape = (protocol.tasks, *scores.shape[1:])
                self._scores = np.memmap(file, np.float32, "w+", shape=shape)
            self._n_seen, self._filled = scored.n_seen, 0
        if scores.shape[1:] != self._scores.shape[1:]:
            raise UserError("--save-scores needs tasks that all have as many queries and classes.")
        self._scores[self._filled : self._filled + len(scores)] = scores
        self._filled += len(scores)
        self._labels.append(scored.labels.cpu().numpy())

    @hookimpl
    def fsl_eval_end(self) -> None:
        if self._done:
            return
        refuse_existing(self.path)
        with atomic(self.path) as partial, partial.open("wb") as file:
            labels = np.concatenate(self._labels)
            np.savez(file, scores=self._scores, labels=labels, n_seen=self._n_seen)
        del self._scores
        self._done = True
