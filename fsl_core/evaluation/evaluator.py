"""Runs a recipe's protocols on a model, calibrated on validation classes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fsl_core import distributed
from fsl_core.console import progress
from fsl_core.data.images import Data
from fsl_core.data.split import Indices
from fsl_core.evaluation.all_classes import score_all_classes
from fsl_core.evaluation.calibration import choose_bias
from fsl_core.evaluation.metric import Metric
from fsl_core.evaluation.protocol import CALIBRATION_STREAM, Evaluate, Protocol
from fsl_core.evaluation.results import Values
from fsl_core.evaluation.scored import Scored
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.seen_from_shots import score_seen_from_shots
from fsl_core.evaluation.tasks import fixed_shots
from fsl_core.model.encoder import Encoder
from fsl_core.plugins.hooks import Emit, emit_nothing
from fsl_core.tensor_buffer import TensorBuffer


def measure(
    chunks: Iterable[Scored], metrics: Sequence[Metric], bias: float | None = None
) -> dict[str, Values]:
    """Each metric's percentage for each task, and with a `bias` its calibrated one too."""
    values: dict[str, TensorBuffer] = defaultdict(TensorBuffer)
    for scored in chunks:
        for metric in metrics:
            values[metric.name].append(metric.measure(scored))
        for name, diagnostic in scored.diagnostics.items():
            values[name].append(diagnostic)
        if bias is not None:
            calibrated = scored.calibrated(bias)
            for metric in metrics:
                if metric.calibratable:
                    values[f"{metric.name}_calibrated"].append(metric.measure(calibrated))
    mine = {name: (100 * rows.tensor().float()).cpu().numpy() for name, rows in values.items()}
    shares = [share for share in distributed.gather(mine) if share]
    return {name: np.concatenate([share[name] for share in shares]) for name in shares[0]}


@dataclass
class Evaluator:
    encoder: Encoder
    data: Data
    settings: Evaluate
    emit: Emit = emit_nothing
    biases: dict[str, float] = field(default_factory=dict)
    """The calibration chosen so far, by setting."""
    _scorers: dict[tuple[str, bool], Scorer] = field(default_factory=dict)

    def episodic(self, draw: int = 0) -> dict[str, Values]:
        """Per-task values by key, for every way and shot count."""
        split, trained = self.settings.split, self.encoder.method.counts.novel > 0
        metrics = [choice.build() for choice in self.settings.metrics]
        if not self.has_seen(split):
            metrics = [metric for metric in metrics if not metric.needs_seen]
        scorer = self._scorer(split, any(metric.needs_seen for metric in metrics))
        results: dict[str, Values] = {}
        for protocol in self.settings.protocols():
            protocol = replace(protocol, stream=draw)
            fixed = self._fixed(split, protocol.shots, draw) if trained else None
            # A bias from classes that weren't trained on says nothing about classes that were.
            calibrate = not trained and any(metric.calibratable for metric in metrics)
            bias = self._calibrate(protocol) if calibrate else None
            self.emit("fsl_eval_start", protocol=protocol)
            values = measure(self._announced(scorer, protocol, fixed), metrics, bias)
            means = {name: float(each.mean()) for name, each in values.items()}
            self.emit("fsl_eval_end", protocol=protocol, metrics=means)
            results |= {f"{protocol.key}/{name}": each for name, each in values.items()}
        return results

    def all_classes(self, draw: int = 0) -> dict[str, Values]:
        """Values by key, for the protocols that test all classes at once."""
        settings, split = self.settings, self.settings.split
        trained = self.encoder.method.counts.novel
        results: dict[str, Values] = {}
        for shots in settings.shots if self.has_seen(split) else ():
            fixed, found = self._fixed(split, shots, draw), {}
            if settings.all_classes:
                found["all"] = score_all_classes(self._scorer(split, True), fixed, trained, 0)
            if settings.later_classes:
                unseen, later = self.data[split], self._fixed("val", shots, draw)
                both = unseen.joined(self.data["val"])
                scorer = Scorer(self.encoder, both, self.data[f"seen_{split}"])
                fixed = np.concatenate([fixed, len(unseen) + later])
                found["later"] = score_all_classes(scorer, fixed, trained, len(later))
            if tasks := settings.seen_from_shots:
                train, held_out = self.data["train"], self.data[f"seen_{split}"]
                draws = range(draw * tasks, (draw + 1) * tasks)
                found["seen"] = score_seen_from_shots(
                    self.encoder, train, held_out, shots, settings.seed, draws
                )
            for label, values in found.items():
                results |= {f"{split}/{label}{shots}s/{name}": v for name, v in values.items()}
        return results

    def has_seen(self, split: str) -> bool:
        return self.encoder.method.is_generalized() and f"seen_{split}" in self.data

    def _scorer(self, split: str, with_seen: bool) -> Scorer:
        if (split, with_seen) not in self._scorers:
            seen = self.data[f"seen_{split}"] if with_seen else None
            self._scorers[split, with_seen] = Scorer(self.encoder, self.data[split], seen)
        return self._scorers[split, with_seen]

    def _fixed(self, split: str, shots: int, draw: int) -> Indices:
        return fixed_shots(self.data[split], shots, self.settings.seed, draw)

    def _calibrate(self, protocol: Protocol) -> float | None:
        tasks = self.settings.calibration_tasks
        if not (tasks and "val" in self.data and self.has_seen("val")):
            return None
        ways = min(protocol.ways, len(self.data["val"].classes))
        on_val = replace(protocol, split="val", ways=ways, tasks=tasks, stream=CALIBRATION_STREAM)
        bias = choose_bias(self._scorer("val", True).tasks(on_val, self.settings.sampler))
        self.biases[protocol.setting] = bias
        return bias

    def _announced(
        self, scorer: Scorer, protocol: Protocol, fixed: Indices | None
    ) -> Iterable[Scored]:
        with progress(protocol.key, protocol.tasks // distributed.size()) as advance:
            for scored in scorer.tasks(protocol, self.settings.sampler, fixed):
                self.emit("fsl_eval_chunk", protocol=protocol, scored=scored)
                yield scored
                advance(len(scored.labels))
