"""What an evaluation works with: a model, its data, and the one scoring loop."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsl_core import distributed
from fsl_core.components.hooks import Emit, emit_nothing
from fsl_core.console import progress
from fsl_core.data.decoded import Data
from fsl_core.data.images import Images
from fsl_core.data.split import Indices
from fsl_core.episodes.sampler import Draw
from fsl_core.errors import UserError, suggest
from fsl_core.evaluation.measurement import Measurement
from fsl_core.evaluation.metric import Metric
from fsl_core.evaluation.protocol import Protocol, TaskSettings
from fsl_core.evaluation.scored import Scored
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.tasks import draw_tasks
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.method import Method
from fsl_core.model.model import Model
from fsl_core.tensor_buffer import TensorBuffer


@dataclass
class Bench:
    """What an evaluation is given: a calibrated model, its data, and the one scoring loop."""

    model: Model
    encoder: Encoder
    data: Data
    """The splits by name: `train`, `val`, `test`, `seen_val` and `seen_test`, where they exist."""
    settings: TaskSettings
    draw: int = 0
    """Which of `evaluate.draws` this is."""
    emit: Emit = emit_nothing

    def __post_init__(self) -> None:
        # The latest two are kept, as calibration and testing take turns.
        self._make_scorer = lru_cache(2)(partial(Scorer.of, self.encoder))

    @property
    def method(self) -> Method:
        """The model's method."""
        return self.model.method

    @property
    def seed(self) -> int:
        """The recipe's `evaluate.seed`, which decides the tasks."""
        return self.settings.seed

    def features(self, images: str | Images) -> Tensor:
        """Embed images, or take their features from the cache.

        Args:
            images: A split's name, or some of a split's images.

        Returns:
            Features [M,...] of every image.
        """
        return self.encoder.features(self._images(images))

    def tests_seen(self, split: str) -> bool:
        """Tell whether tasks can have queries of the seen classes.

        Args:
            split: `val` or `test`.

        Returns:
            Whether the method is generalized, and the data has held-out seen images for it.
        """
        return bool(self.method.tags.generalized) and f"seen_{split}" in self.data

    def score(
        self,
        tasks: Draw | Iterable[Draw],
        images: str | Images,
        seen: str | Images | None = None,
        *,
        trained_as: Indices | None = None,
        jointly: bool = False,
    ) -> Iterator[Scored]:
        """Score any tasks.

        Args:
            tasks: One draw or several. Their indices count `images`, and then `seen`.
            images: A split's name, or some of a split's images.
            seen: Images of the seen classes, which then compete too.
            trained_as: [classes]: each class's label in training, or -1 for one that wasn't trained
                on.
            jointly: Score all classes at once, through the method's `score_all`.

        Returns:
            The scored tasks, in chunks and in order.
        """
        blocks = [tasks] if isinstance(tasks, Draw) else tasks
        return self._scorer(images, seen).score(blocks, trained_as, jointly)

    def episodes(
        self, protocol: Protocol, with_seen: bool, shots: Indices | None = None
    ) -> Iterator[Draw]:
        """Draw the standard tasks of a protocol.

        Args:
            protocol: The split, ways, shots, queries and number of the tasks.
            with_seen: Add as many queries of the seen classes.
            shots: [classes,K]: fixed images that are every task's support.

        Returns:
            The tasks, in blocks.
        """
        n_seen = len(self._images(f"seen_{protocol.split}")) if with_seen else 0
        labels = self._images(protocol.split).labels
        return draw_tasks(protocol, self.settings.sampler, labels, n_seen, shots)

    def measure(
        self,
        protocol: Protocol,
        metrics: Sequence[Metric],
        *,
        bias: float | None = None,
        shots: Indices | None = None,
        trained_as: Indices | None = None,
    ) -> list[Measurement]:
        """Measure the standard tasks of a protocol. Listeners hear of them; processes share them.

        Args:
            protocol: The split, ways, shots, queries and number of the tasks.
            metrics: What to measure.
            bias: If given, each calibratable metric is also measured with this taken off the seen
                scores.
            shots: [classes,K]: fixed images that are every task's support.
            trained_as: [classes]: each class's label in training, or -1 for one that wasn't trained
                on.

        Returns:
            A measurement for each metric and diagnostic.
        """
        with_seen = any(metric.needs_seen for metric in metrics)
        scorer = self._scorer(protocol.split, f"seen_{protocol.split}" if with_seen else None)
        tasks = self.episodes(protocol, with_seen, shots)

        def announced() -> Iterator[Scored]:
            with progress(protocol.key, protocol.tasks // distributed.size()) as advance:
                for scored in scorer.score(tasks, trained_as, share_of=protocol.tasks):
                    self.emit("fsl_eval_chunk", protocol=protocol, scored=scored)
                    yield scored
                    advance(len(scored.labels))

        self.emit("fsl_eval_start", protocol=protocol)
        found = measure(announced(), protocol, metrics, bias)
        means = {each.describe().name: float(each.values.mean()) for each in found}
        self.emit("fsl_eval_end", protocol=protocol, metrics=means)
        return found

    def _images(self, images: str | Images) -> Images:
        if isinstance(images, str) and images not in self.data:
            raise UserError(f'the data has no split "{images}". {suggest(images, self.data)}')
        return self.data[images] if isinstance(images, str) else images

    def _scorer(self, images: str | Images, seen: str | Images | None) -> Scorer:
        return self._make_scorer(self._images(images), None if seen is None else self._images(seen))


def measure(
    chunks: Iterable[Scored],
    protocol: Protocol,
    metrics: Sequence[Metric],
    bias: float | None = None,
) -> list[Measurement]:
    """Measure each metric and diagnostic on every process's chunks."""
    values: dict[tuple[str, bool], TensorBuffer] = defaultdict(TensorBuffer)
    for scored in chunks:
        names = [*(metric.name for metric in metrics), *scored.diagnostics]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UserError(f'two metrics or diagnostics are called "{repeated[0]}". Rename one.')
        found = {(metric.name, False): metric.measure(scored) for metric in metrics}
        found |= {(name, False): each for name, each in scored.diagnostics.items()}
        if bias is not None:
            calibrated = scored.calibrated(bias)
            found |= {(m.name, True): m.measure(calibrated) for m in metrics if m.calibratable}
        for key, each in found.items():
            if not torch.is_tensor(each) or each.shape != (len(scored.labels),):
                raise UserError(f"{key[0]} must give a tensor [T], with one value for each task.")
            values[key].append(each)
    mine = {key: (100 * each.tensor().float()).cpu().numpy() for key, each in values.items()}
    shares = [share for share in distributed.gather(mine) if share]
    named: dict[str, Any] = {metric.name: metric for metric in metrics}
    return [
        Measurement(
            protocol.split,
            {"ways": protocol.ways, "shots": protocol.shots},
            named.get(name, name),
            np.concatenate([share[name, calibrated] for share in shares]),
            calibrated=calibrated,
            bias=bias if calibrated else None,
        )
        for name, calibrated in shares[0]
    ]
