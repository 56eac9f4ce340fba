"""Choosing among a stage's weights on validation tasks."""

from dataclasses import dataclass

from fsl_core.data.images import Data, Images
from fsl_core.evaluation.evaluator import measure
from fsl_core.evaluation.metric import Metric
from fsl_core.evaluation.protocol import VALIDATION_STREAM, Evaluate, Protocol
from fsl_core.evaluation.scorer import Scorer
from fsl_core.methods.method import Method
from fsl_core.model.encoder import Encoder
from fsl_core.model.trunk import Trunk
from fsl_core.training.stage import Stage


@dataclass(frozen=True)
class Validator:
    metric: Metric
    protocol: Protocol
    settings: Evaluate
    data: Data
    train: Images
    """What a method is prepared on."""
    cache: bool
    """Whether the backbone is frozen, so that one validation's features serve the next."""

    @classmethod
    def of(cls, stage: Stage, settings: Evaluate, data: Data, train: Images) -> "Validator | None":
        if stage.select is None or stage.select.metric is None:
            return None
        select = stage.select
        ways, shots = min(select.ways, len(data["val"].classes)), select.shots or stage.shots or 1
        protocol = Protocol(
            "val", ways, shots, settings.queries, select.tasks, 0, VALIDATION_STREAM
        )
        metric = stage.select.metric.build()
        return cls(metric, protocol, settings, data, train, "backbone" in stage.freeze)

    def measure(self, method: Method, trunk: Trunk | None) -> float:
        encoder, seen = Encoder(method.eval(), self.train.runtime, self.cache, trunk), None
        if self.metric.needs_seen:
            method.prepare(encoder.examples(self.train))
            seen = self.data["seen_val"]
        chunks = Scorer(encoder, self.data["val"], seen).tasks(self.protocol, self.settings.sampler)
        return float(measure(chunks, [self.metric])[self.metric.name].mean())
