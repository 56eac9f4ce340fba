"""A fold's tasks at a fraction of the cost, for a method that makes each class on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.split import Indices
from fsl_core.fitting.fold import QUERIES, SHOTS, WAYS, Fold, Trials, members, seen_scores
from fsl_core.model.classifier import uneven_support

MOST_CLASSES, MOST_QUERIES = 40, 20
TASKS_A_CLASSIFIER = 4
"""How many tasks each is used in, on average."""


@dataclass(frozen=True)
class Bank:
    """V classifiers of each of C new classes, from different shots. B = C·V."""

    classes: Indices
    """[C]"""
    shots: Tensor
    """[B]"""
    queries: Tensor
    """[B,MOST_QUERIES]: rows of `scores` that each may be asked, which repeat if they are few."""
    scores: Tensor
    """[M,B] for images of the new classes, and then for the fold's old ones."""
    seen: Tensor
    """[M,S]"""


class BankedFold(Fold):
    """Every image is scored once by a bank of classifiers, and a task only picks among those."""

    def with_old(
        self, tasks: int, seen_scale: float, shots: Sequence[int] = SHOTS
    ) -> Iterator[Trials]:
        assert self.old
        n_seen, random = self.method.counts.seen, np.random.default_rng(0)
        ways = min(WAYS, n_seen // 2) if self.pretend else WAYS
        if not (bank := self._bank(tasks, shots, random)):
            return
        columns, rows, targets = _tasks(bank, tasks, ways, random)
        ways, labels = columns.shape[1], torch.from_numpy(self.old.labels)
        hidden = torch.from_numpy(bank.classes)[columns // (len(bank.shots) // len(bank.classes))]
        hidden = hidden if self.pretend else hidden[:, :0]
        allowed = (labels[None, :, None] != hidden[:, None]).all(2)
        if not (usable := allowed.any(1)).any():
            return
        columns, rows, hidden = columns[usable], rows[usable], hidden[usable]
        generator = torch.Generator().manual_seed(0)
        old = allowed[usable].float().multinomial(rows.shape[1], True, generator=generator)
        rows = torch.cat([rows, old + len(bank.scores) - len(labels)], 1)
        logits = bank.seen[rows] * seen_scale
        logits.scatter_(2, hidden[:, None].expand(-1, rows.shape[1], -1), -torch.inf)
        best, places = logits.max(2)
        right = places == torch.cat([torch.full_like(old, -1), labels[old]], 1)
        targets = torch.cat([targets, torch.full_like(targets, ways)]).repeat(len(rows))
        scores, counts = _picked(bank, columns, rows)
        total, best, right = (each.flatten() for each in (logits.logsumexp(2), best, right))
        yield Trials(scores, counts, targets, total, best, right, n_seen - hidden.shape[1])

    def alone(self, tasks: int) -> Iterator[Trials]:
        random = np.random.default_rng(0)
        if (bank := self._bank(tasks, SHOTS, random)) and len(bank.classes) > 1:
            columns, rows, targets = _tasks(bank, tasks, WAYS, random)
            none = torch.full([rows.numel()], -torch.inf)
            scores, counts = _picked(bank, columns, rows)
            yield Trials(scores, counts, targets.repeat(tasks), none, none, none > 0, 0)

    @torch.no_grad()
    def _bank(self, tasks: int, shots: Sequence[int], random: np.random.Generator) -> Bank | None:
        own = members(self.new.labels)
        usable = [label for label, images in enumerate(own) if len(images) > min(shots)]
        if not len(classes := random.permutation(usable)[:MOST_CLASSES]):
            return None
        versions = max(tasks * WAYS // (TASKS_A_CLASSIFIER * len(classes)), 2)
        given, asked = [], []
        for label in classes:
            for _ in range(versions):
                images = random.permutation(own[label])
                count = min(shots[int(random.integers(len(shots)))], len(images) - 1)
                support, queries = self.apart(images, count)
                given.append(self.new.features[torch.from_numpy(support)])
                asked.append(np.resize(queries, MOST_QUERIES))
        used, rows = np.unique(np.concatenate(asked), return_inverse=True)
        new = self.new.take(used).features
        pool, seen = [new], [seen_scores(self.method, new)]
        if self.old:
            pool, seen = [new, self.old.features], [*seen, self.old_scores]
        state = self.method.adapt(uneven_support(given))
        return Bank(
            classes,
            torch.tensor([len(each) for each in given]),
            torch.from_numpy(rows).view(len(given), -1),
            self.method.score(state, torch.cat(pool)[None])[0].cpu(),
            torch.cat(seen),
        )


def _tasks(
    bank: Bank, tasks: int, ways: int, random: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Each task's classifiers [T,N] and queries [T,NQ], and the queries' places [NQ]."""
    versions = len(bank.shots) // len(bank.classes)
    classes = random.random((tasks, len(bank.classes))).argsort(1)[:, :ways]
    columns = torch.from_numpy(classes * versions + random.integers(versions, size=classes.shape))
    picks = torch.from_numpy(random.integers(MOST_QUERIES, size=(*classes.shape, QUERIES)))
    targets = torch.arange(classes.shape[1]).repeat_interleave(QUERIES)
    return columns, bank.queries[columns[..., None], picks].flatten(1), targets


def _picked(bank: Bank, columns: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The scores [TR,N] of `rows` [T,R], and their classifiers' shot counts [TR,N]."""
    scores = bank.scores[rows[..., None], columns[:, None]]
    return scores.flatten(0, 1), bank.shots[columns][:, None].expand_as(scores).flatten(0, 1)
