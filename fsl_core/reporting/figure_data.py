"""Gathers what a report's figures need and results.json lacks."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fsl_core import distributed
from fsl_core.data.decoded import Data
from fsl_core.data.split import Indices, rank_in_class
from fsl_core.evaluation.margins import Margins
from fsl_core.evaluation.protocol import Protocol
from fsl_core.evaluation.scored import Scored
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.pretraining import Pretraining
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.model import Model
from fsl_core.ops import unit
from fsl_core.reporting.formats import encode_jpeg

MAX_TASKS, CURVE_POINTS = 500, 60
PAIRS, EXAMPLES, THUMBNAIL = 6, 3, 64
UNSEEN_PLOTTED, SEEN_PLOTTED, IMAGES_PLOTTED = 5, 3, 20


class FigureData:
    """Keeps a summary of the first tasks of each protocol. It scores nothing of its own."""

    def __init__(self, data: Data, split: str, public: bool) -> None:
        self.split, self.unseen, self.seen = split, data[split], data.get(f"seen_{split}")
        self.images = self.unseen.joined(self.seen) if self.seen else self.unseen
        self.public = public
        """Whether the images are a public benchmark's. No others get into a report."""
        self._tasks: dict[str, int] = defaultdict(int)
        self._margins: dict[str, Margins] = defaultdict(Margins)
        self._answers: list[Indices] = []

    def add(self, protocol: Protocol, scored: Scored) -> None:
        key, room = protocol.key, MAX_TASKS - self._tasks[protocol.key]
        if protocol.stream or protocol.split != self.split or room <= 0:
            return
        self._tasks[key] += min(len(scored.labels), room)
        if scored.n_seen:
            self._margins[key].add(scored, room)
        if key == next(iter(self._tasks)) and scored.tasks is not None:
            # Both as labels of `self.images`, which has the unseen classes first.
            seen = len(self.unseen.classes) + np.arange(scored.n_seen)
            offered = np.hstack([np.tile(seen, (len(scored.labels), 1)), scored.tasks.classes])
            predicted = np.take_along_axis(offered, scored.predictions.cpu().numpy(), 1)
            self._answers.append(np.stack([scored.tasks.query, predicted])[:, :room].reshape(2, -1))

    def summary(self, model: Model) -> dict[str, Any]:
        """Plain values, for figures.json."""
        return {
            "seen_unseen": {key: self._curve(key) for key in self._margins},
            "confusions": self._confusions() if self._answers else None,
            "embedding": self._embedding(model),
        }

    def _curve(self, key: str) -> dict[str, list[float]]:
        """S→S∪U and U→S∪U in percent, as the bias goes from below all margins to above them."""
        ranked = self._margins[key].values().sort().values
        biases = ranked[torch.arange(CURVE_POINTS) * len(ranked) // CURVE_POINTS]
        biases = torch.cat([biases, biases.new_tensor([torch.inf])])
        seen, unseen = self._margins[key].accuracies(biases)
        return {"seen": _rounded(100 * seen.mean(0)), "unseen": _rounded(100 * unseen.mean(0))}

    def _confusions(self) -> dict[str, Any]:
        query, predicted = np.hstack(self._answers)
        true, classes = self.images.labels[query], len(self.images.classes)
        mistakes = (true * classes + predicted)[true != predicted]
        codes, counts = np.unique(mistakes, return_counts=True)
        pairs = []
        for place in np.argsort(-counts, kind="stable")[:PAIRS]:
            label, other = divmod(int(codes[place]), classes)
            mistaken = np.unique(query[(true == label) & (predicted == other)])
            others = np.flatnonzero(self.images.labels == other)
            shown = {
                "true": self._examples(label, mistaken),
                "predicted": self._examples(other, others),
            }
            figures = {"mistakes": int(counts[place]), "queries": int((true == label).sum())}
            pairs.append(shown | figures)
        setting, tasks = next(iter(self._tasks.items()))
        return {"setting": setting, "tasks": tasks, "public": self.public, "pairs": pairs}

    def _examples(self, label: int, index: Indices) -> dict[str, Any]:
        shown = self.images.read(index[:EXAMPLES]) if self.public else ()
        return self._describe(label) | {"images": [_encode_thumbnail(each) for each in shown]}

    def _describe(self, label: int) -> dict[str, Any]:
        return {"name": self.images.classes[label], "seen": label >= len(self.unseen.classes)}

    @torch.no_grad()
    def _embedding(self, model: Model) -> list[dict[str, Any]]:
        """A few classes' unit features on their first two principal axes."""
        unseen, labels = len(self.unseen.classes), self.images.labels
        chosen = _spread(0, unseen, UNSEEN_PLOTTED)
        chosen += _spread(unseen, len(self.images.classes), SEEN_PLOTTED)
        index = np.flatnonzero(np.isin(labels, chosen) & (rank_in_class(labels) < IMAGES_PLOTTED))
        plain = Pretraining(Pretraining.Options(), model.method.backbone, ClassCounts(1))
        encoder = Encoder(plain.eval(), model.runtime, cache=True)  # a sweep's runs share them
        if distributed.size() > 1:  # only this process reports, and `features` waits for all
            features = encoder.encode(model.runtime.tensor(self.images.read(index)))
        else:
            features = encoder.features(self.images.take(index))
        features = unit(features).cpu()
        left, scale, _ = torch.linalg.svd(features - features.mean(0), full_matrices=False)
        x, y = torch.nn.functional.pad(left * scale, (0, 1))[:, :2].T
        members = {label: torch.from_numpy(labels[index] == label) for label in chosen}
        return [
            self._describe(label) | {"x": _rounded(x[member]), "y": _rounded(y[member])}
            for label, member in members.items()
        ]


def _spread(start: int, stop: int, most: int) -> list[int]:
    """Labels far apart, since neighbours may be rotations of one class."""
    return [int(label) for label in np.linspace(start, stop - 1, min(most, stop - start))]


def _rounded(values: Tensor) -> list[float]:
    return [round(value, 3) for value in values.tolist()]


def _encode_thumbnail(pixels: np.ndarray) -> str:
    image = Image.fromarray(pixels.squeeze())
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    return encode_jpeg(image, quality=90)
